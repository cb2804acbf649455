"""Anchored reinforcement learning, and a rate controller that adapts from telemetry."""
