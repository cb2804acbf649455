# The policy node's defaults.
# `make generate` writes this from the declarations in the source.
policy:
  ros__parameters:
    map: ""                     # a file from `liqnav scene map` to plan routes in; empty flies straight for goals
    start: ""                   # where in the map the vehicle is at launch; empty waits for initialpose
    radius: 0.25                # m from the vehicle's centre to its farthest tip, for planning
    start_marker: ""            # a file made when `start` is used, so that a restarted node does not use it again
    simulated_map: false        # take the map and the radius from the simulator's scene/map
    lockstep: false             # a frame waits for its plan, because a lockstep simulator waits for the frame
    policy: ""                  # an ONNX policy file, or Python that sets POLICY; empty takes the shipped one
    provider: auto              # auto, tensorrt, cuda or cpu: auto takes the first of the others that starts
    threads: 1                  # for ONNX Runtime
    camera: camera/image_raw    # the image topic
    camera_info: ""             # its CameraInfo; empty takes camera_info beside it
    depth: camera/depth         # the depth topic, in 32FC1 metres or 16UC1 millimetres
    depth_info: ""              # its CameraInfo; empty takes camera_info under or beside it
    odom: odom                  # the Odometry topic, for a policy's velocity and goal, and the fence
    imu: imu                    # the Imu topic
    imu_frame: base_link        # the IMU's frame, whose axes must be the body's
    fov: 0.0                    # degrees across, of a camera with no calibration; 0 needs its CameraInfo
    needs_colour: true          # false accepts a real camera's grey images, for a policy trained on such
    channel_order: unknown      # unknown, bgr or rgb: of an encoding that names none, such as 8UC3
    compressed: false           # the camera sends CompressedImage; a name that ends in /compressed says so too
    reliable: true              # have lost fragments sent again, if the camera offers that
    blind_rate: 10.0            # steps a second of a policy that takes no picture
    target_size: 0.2            # m across; speeds and distances grow with it
    velocity_scale: 1.0         # flies the same path this many times as fast
