"""The C firmware, built for this machine."""
