"""Getting messages into the workspace, and reading them again when the reader has changed."""
