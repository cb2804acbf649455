# What a flight under PX4's or ArduPilot's own code changes in guard.yaml. All else is an aircraft's.
guard:
  ros__parameters:
    fence_radius: 30.0
    max_climb: 3.0
    max_descent: 3.0
    obstacle_stop: ""
    keep_clear: ""
