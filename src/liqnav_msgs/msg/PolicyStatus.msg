std_msgs/Header header  # of the image
float64 dt              # s since the previous image; 0 after a state reset
float64 compute_time    # s
string provider         # ONNX Runtime's active execution provider

# What a replay needs, even of a recording that began in mid-flight.
string policy_sha256
float32[] state         # the network's, before this image
bool calibrated         # whether a CameraInfo was in use
float64 target_size
float64 velocity_scale
