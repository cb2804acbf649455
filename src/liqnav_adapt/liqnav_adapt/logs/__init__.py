"""Flight logs of several autopilots, read into one form."""
