# A place that differs from its scan, as `--changed` sets it. config/sim.yaml says what each key does.
exposure: 1.0
colour_cast: 0.15
blur: 1.0
light: 1.0
tilt_deg: 6
camera_drop: 0.15
miscalibration: 0.04
occlusion: 0.1
objects: 6
