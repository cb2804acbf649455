"""The adaptation node."""
