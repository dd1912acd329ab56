"""The `beacon` command: arguments in, one core call, output."""
