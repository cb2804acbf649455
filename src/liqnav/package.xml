<?xml version="1.0"?>
<package format="3">
  <name>liqnav</name>
  <version>0.1.0</version>
  <description>The liqnav command, and the workflows that join the other packages.</description>
  <maintainer email="maintainers@liqnav.example">liqnav maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>liqnav_adapt</exec_depend>
  <exec_depend>liqnav_core</exec_depend>
  <exec_depend>liqnav_msgs</exec_depend>
  <exec_depend>liqnav_policy</exec_depend>
  <exec_depend>liqnav_sim</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>rclpy</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
