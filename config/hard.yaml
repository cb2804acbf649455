# Every disturbance at once, as `--hard` sets them. config/sim.yaml says what each key does.
wind: 2.0             # a light breeze
latency: 0.15         # a USB camera, a small computer and a serial link
dropped_frames: 0.1
blur: 1.5             # a point spreads over 3.5 px of the picture's 256
exposure: 1.0
colour_cast: 0.15
clutter: 6
next_in_sight: 2
target_shape: disc
airframe: heavy
