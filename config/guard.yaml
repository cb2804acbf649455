# The guard's defaults, for the node and for the liqnav command alike.
guard:
  ros__parameters:
    max_horizontal_speed: 0.5  # m/s
    max_vertical_speed: 0.4    # m/s
    max_yaw_rate: 0.6          # rad/s
    rate: 3.0                  # commands per second to expect until their real rate has been measured
    timeout_periods: 1.4       # hover after this many frame periods with no command...
    min_timeout: 0.15          # ...but wait at least this many seconds
    max_timeout: 3.0           # ...and at most this many
    max_delay: 0.5             # s; a command stamped longer ago than this and than the time-out is refused
    lockstep: false            # turns the time-outs off, because a lockstep simulator waits for every command
