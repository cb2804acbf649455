# What onboard.launch.py changes in guard.yaml. Your params_file changes these in turn.
guard:
  ros__parameters:
    engaged: false
    stream: true
    hand_over_after: 3.0
    max_acceleration: 1.0
    max_yaw_acceleration: 2.0
    fence: true
