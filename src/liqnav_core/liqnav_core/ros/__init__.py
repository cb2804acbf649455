"""What the ROS nodes of all packages share."""
