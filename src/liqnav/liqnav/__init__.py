"""The liqnav command, and the workflows that join the simulator to the policy."""

__version__ = "0.1.0"
