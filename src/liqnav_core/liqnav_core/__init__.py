"""What the liqnav packages share: settings, the airframe schema and the camera model."""
