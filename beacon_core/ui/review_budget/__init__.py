"""The two tabs of the Review budget page."""
