std_msgs/Header header  # of the image
float64 dt              # s since the previous image, as given to the network; 0 after a state reset
float64 compute_time    # s
string provider         # ONNX Runtime's active execution provider
