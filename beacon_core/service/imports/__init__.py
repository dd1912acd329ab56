"""Bring messages into the workspace.

`importing` runs an import, with `tables` to check undated tables and `early_checks` to start the 3D checks. `rereading`
reads the stored messages again after an upgrade.
"""
