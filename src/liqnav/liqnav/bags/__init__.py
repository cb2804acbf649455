"""rosbag2 files: reading, writing, replaying and converting them, all without ROS."""
