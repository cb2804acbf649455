# The recipe of `liqnav train`. Disturbances are drawn up to these.
# `make generate` writes this from the declarations in the source.
seed: 0                     # of everything that is drawn
scenes: ["hall:1", "hall:2", "hall:3", "hall:4", "hall:5", "hall:6", "outdoor:1", "outdoor:2", "outdoor:3"]  # in which views are rendered
views_per_scene: 200        # each with and without a target
lod: false                  # render those with level of detail
perception_steps: 5500      # of the encoder
perception_batch: 48        # frames in each
dagger_rounds: 4            # the expert flies the first, and the learner the rest
episodes_per_round: 192     # flown side by side
episode_frames: 128         # in each
decision_steps: 500         # of the head, in each round
decision_batch: 64          # flights in each
target_shape: both          # ball, disc or both: of the targets that it learns
airframes: ["crazyflie", "heavy"]  # practice vehicles range from the quickest to the slowest
task_file: ""               # Python that sets RULES; `liqnav examples` writes gates.py
wind: 3.0                   # m/s from a random side, with gusts of 15% of it
latency: 0.25               # seconds before a command takes effect
dropped_frames: 0.15        # the share of frames that never arrive
blur: 2.0                   # the deviation of a Gaussian blur, in pixels
exposure: 1.5               # stops by which it swings up and down every 20 s
colour_cast: 0.2            # each channel's gain differs from 1 by up to this
clutter: 6                  # red and blue boxes, bars and panels behind each target
next_in_sight: 2            # further targets that already stand in their places
