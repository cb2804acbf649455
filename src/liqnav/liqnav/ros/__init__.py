"""Flying through ROS 2 where `ros2 launch` is absent."""
