<?xml version="1.0"?>
<package format="3">
  <name>liqnav</name>
  <version>0.1.0</version>
  <description>The liqnav command, and the workflows that join the other packages.</description>
  <maintainer email="maintainers@liqnav.example">liqnav maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>liqnav_adapt</exec_depend>
  <exec_depend>liqnav_core</exec_depend>
  <exec_depend>liqnav_firmware</exec_depend>
  <exec_depend>liqnav_msgs</exec_depend>
  <exec_depend>liqnav_policy</exec_depend>
  <exec_depend>liqnav_sim</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-gymnasium-pip</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pymavlink-pip</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-rosbags-pip</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <!-- rosdep has no key for viser or mcap. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
