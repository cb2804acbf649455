# The vehicle node's defaults.
vehicle:
  ros__parameters:
    backend: px4                  # px4, ardupilot, mavros, dji or crazyflie
    connection: ""                # a MAVLink address or a driver's ROS name; empty takes the back end's, on this machine
    setpoint_rate: 20.0           # setpoints per second
    command_timeout: 0.3          # s; hover within this time of the last cmd_vel. Keep it above the gap between two
    hover_time: 0.5               # s of hovering before the setpoints stop and the autopilot's failsafe takes over
    heartbeat_timeout: 3.0        # s; the link is lost after this long without the autopilot's mode...
    telemetry_timeout: 0.4        # ...or this long without its attitude or pose, once those have begun to arrive
    publish_odom: true            # turn it off if something else publishes odom
    system_id: 1                  # px4 and ardupilot: the autopilot's MAVLink system
    crazyflie_reverse_yaw: false  # true for Crazyswarm2's cflib server with a current cflib
    crazyflie_floor: 0.0          # m; the height of the floor, to land on
