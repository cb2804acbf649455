<?xml version="1.0"?>
<package format="3">
  <name>liqnav_sim</name>
  <version>0.1.0</version>
  <description>A Gaussian-splat flight simulator that needs no GPU.</description>
  <maintainer email="maintainers@liqnav.example">liqnav maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>liqnav_core</exec_depend>
  <exec_depend>liqnav_firmware</exec_depend>
  <exec_depend>liqnav_msgs</exec_depend>
  <exec_depend>liqnav_policy</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-gymnasium-pip</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pybullet-pip</exec_depend>
  <exec_depend>python3-pymavlink-pip</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-trimesh-pip</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <!-- rosdep has no keys for pi-heif, pycolmap, pymediainfo and zstandard. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
