# The simulator's defaults, for the node and the liqnav command.
# `make generate` writes this from the declarations in the source.
simulator:
  ros__parameters:
    scene: hall                 # hall, outdoor, apartment, forest or warehouse, with any seed as in hall:7; a scene.yaml, its folder or a scan
    up: ""                      # take a splat file as it is, with this axis up, such as -y; empty aligns it
    task: hike                  # single, corner, pair, hike, free, goto or places: balls: one, one in a corner of the frame, two, or a hike; no aim; a goal; or a named place
    task_file: ""               # Python that sets TASK or RULES; `liqnav examples` writes some
    seed: 0                     # of the starts, the targets, the weather and the sensors' noise
    run: 0                      # which of the seed's runs to fly, as eval numbers them
    start: ""                   # where to start; empty draws a place
    yaw_deg: ""                 # the heading to start with; empty draws one
    goal: ""                    # where to fly; empty leaves that to the task
    to: ""                      # fly to this of the scene's places; empty takes them in turn
    map: false                  # for goto and free: plan in the scene, and give the policy a point ahead
    seconds: 0.0                # end a run after this long; 0 leaves that to the task
    movers: 0                   # solid figures that walk across the way
    targets: 100                # length of a hike
    starts: full                # full, half, uniform or corner: where in the frame the first target lies
    target_shape: ball          # ball or disc: a disc is flat, and faces the approach
    red: [0.9, 0.08, 0.08]      # the red targets' colour
    blue: [0.08, 0.15, 0.9]     # the blue targets' colour
    rig: ""                     # the sensors: d435, picam, aideck or a rig file; empty takes one ideal camera
    camera: ""                  # that ideal camera, such as 128x72@90; empty takes the policy's
    mount: gimbal               # gimbal or body: keep cameras level or tilt them with the vehicle, where the rig does not say
    rate: ""                    # frames a second; empty is 3 for balls, else 10
    irregular: false            # draw each frame's interval from the paper's distribution instead
    renderer: auto              # auto, cpu, cuda or pybullet: auto takes cuda if it works; pybullet draws only objects and a floor
    lod: false                  # level of detail: quicker, anti-aliased pictures that are not exact
    threads: 0                  # for rendering; 0 takes one for each core, up to four
    airframe: crazyflie         # crazyflie, heavy, racer or an airframe file
    lag: 0.0                    # s that its speed takes to follow a command; 0 keeps the airframe's
    rate_loop: pid              # pid or firmware: the simulator's own, or the C flight controller
    gap: none                   # with the firmware or an autopilot, how it differs from its airframe: none, default or a file
    autopilot: none             # none, px4, ardupilot or betaflight: fly under its own code, in place of the simulator's loops
    sitl: ""                    # your software-in-the-loop build of that autopilot
    sitl_params: ""             # changes to its parameters, or commands for Betaflight's CLI
    positioning: odometry       # odometry or gps: what PX4 or ArduPilot finds its position by
    lockstep: false             # wait for each frame's command: repeatable, and as fast as can be
    needs: ""                   # a policy's inputs, which the rig and the task must give
    port: ""                    # with the firmware or Betaflight, a path to make that opens like its serial port
    key: ""                     # its key file; empty takes yours, and makes it if need be
    baud: 115200                # of its serial line
    loss: 0.0                   # the share of bytes that the line drops, flips or repeats
    light: 0.0                  # stops by which the light differs from one spot to another
    tilt_deg: 0.0               # by which a camera is rolled and pitched, unknown to the policy
    camera_drop: 0.0            # metres by which a camera hangs low, likewise
    miscalibration: 0.0         # the error of its focal length and centre, as a share
    occlusion: 0.0              # the share of an image that something on the camera hides
    objects: 0                  # solid furniture and people that stand beside the way
    wind: 0.0                   # m/s from a random side, with gusts of 15% of it
    latency: 0.0                # seconds before a command takes effect
    dropped_frames: 0.0         # the share of frames that never arrive
    blur: 0.0                   # the deviation of a Gaussian blur, in pixels
    exposure: 0.0               # stops by which it swings up and down every 20 s
    colour_cast: 0.0            # each channel's gain differs from 1 by up to this
    clutter: 0                  # red and blue boxes, bars and panels behind each target
    next_in_sight: 0            # further targets that already stand in their places
