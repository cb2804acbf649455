"""The vision policy and its guard. Flying needs neither torch nor the simulator."""
