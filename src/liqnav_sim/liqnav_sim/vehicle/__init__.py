"""The multirotor: its airframe, physics and control loops."""
