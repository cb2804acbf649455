# The simulator's defaults, for the node and for the liqnav command alike.
simulator:
  ros__parameters:
    scene: hall              # hall, outdoor, a seeded one such as hall:7, a scene.yaml or a splat file
    up: ""                   # a splat file's vertical axis, such as -y or +z; empty aligns the file by estimate
    task: hike               # single, corner, pair or hike
    targets: 100             # length of a hike
    starts: full             # where the first target lies: at the edge of the full window or the half, or uniform
    task_file: ""            # Python that brings its own expert and judge
    seed: 0                  # of the course
    rate: 3.0                # camera frames per second
    irregular: false         # draw each frame interval from the paper's distribution instead
    lockstep: false          # wait for each frame's command: repeatable, and as fast as the CPU allows
    airframe: crazyflie      # a name from airframes/, or a file
    mount: gimbal            # gimbal keeps the camera level; body tilts it with the vehicle
    target_shape: ball       # or disc
    red: [0.9, 0.08, 0.08]   # the targets' RGB
    blue: [0.08, 0.15, 0.9]
    wind: 0.0                # m/s from a random side, with gusts of 15% of it
    latency: 0.0             # s before a command takes effect
    dropped_frames: 0.0      # the share that never arrive
    blur: 0.0                # px, the deviation of a Gaussian
    exposure: 0.0            # stops; it swings this far up and down every 20 s
    colour_cast: 0.0         # each channel's gain differs from 1 by up to this
    clutter: 0               # red and blue boxes, bars and panels behind each target
    next_in_sight: 0         # how many further targets already stand in their places
    renderer: auto           # cuda if it works, else cpu; or pybullet, which draws only objects on a chequered floor
    threads: 0               # for rendering; 0 takes one for each core, up to four
    rate_loop: pid           # or firmware: the C flight controller, at 720 Hz. The keys below are for that
    gap: none                # how the vehicle differs from its airframe: none, default, or a file like gap.yaml
    port: ""                 # the node makes this path, which opens like a serial port
    key: ""                  # the key file; empty takes yours, and makes it if need be
    baud: 115200
    loss: 0.0                # the share of bytes that are dropped, flipped or repeated
