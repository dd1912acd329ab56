"""Bytes to messages, and no more."""
