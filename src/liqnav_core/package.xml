<?xml version="1.0"?>
<package format="3">
  <name>liqnav_core</name>
  <version>0.1.0</version>
  <description>Settings, the airframe schema and the camera model.</description>
  <maintainer email="maintainers@liqnav.example">liqnav maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
