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
    engaged: true              # at the start; false waits for the engage service
    stream: false              # publish at 50 Hz, and not only once a frame
    hand_over_after: 0.0       # s of hovering, after which it falls silent for the autopilot's failsafe; 0 never does
    max_acceleration: 0.0      # m/s², of the command; 0 is no limit. Stopping for a fault is never slowed
    max_yaw_acceleration: 0.0  # rad/s²
    fence: false               # keep within the limits below, by odom
    fence_radius: 5.0          # m from where it was engaged
    min_height: 0.3            # m of odom's z
    max_height: 3.0
    odometry_timeout: 0.4      # s; the fence hovers when odometry is older
