# The vehicle node's defaults.
vehicle:
  ros__parameters:
    backend: px4
