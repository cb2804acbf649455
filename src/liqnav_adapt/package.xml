<?xml version="1.0"?>
<package format="3">
  <name>liqnav_adapt</name>
  <version>0.1.0</version>
  <description>Anchored reinforcement learning, and a rate controller that adapts from telemetry.</description>
  <maintainer email="maintainers@liqnav.example">liqnav maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>liqnav_core</exec_depend>
  <exec_depend>liqnav_firmware</exec_depend>
  <exec_depend>liqnav_msgs</exec_depend>
  <exec_depend>liqnav_policy</exec_depend>
  <exec_depend>liqnav_sim</exec_depend>
  <exec_depend>python3-flatbuffers</exec_depend>
  <exec_depend>python3-gymnasium-pip</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pymavlink-pip</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-serial</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <!-- rosdep has no keys for jax, pyulog, tflite and threadpoolctl. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
