"""The checks behind `liqnav doctor --onboard`. They listen and ask, and never send a setpoint."""
