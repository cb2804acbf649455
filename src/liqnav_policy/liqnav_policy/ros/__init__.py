"""The policy and guard nodes."""
