"""Our simulator as the physics of an autopilot's own software-in-the-loop build. Nothing else in liqnav arms."""
