# The recipe of `liqnav train`. A file given with --config changes any of these keys.
seed: 0
scenes: ["hall:1", "hall:2", "hall:3", "hall:4", "hall:5", "hall:6", "outdoor:1", "outdoor:2", "outdoor:3"]
views_per_scene: 200      # each is rendered with and without a target
perception_steps: 5500
perception_batch: 48
dagger_rounds: 4          # the expert flies the first; the learner takes over in the rest
episodes_per_round: 192
episode_frames: 128
decision_steps: 500       # in each round
decision_batch: 64
task_file: ""             # Python that brings its own expert and judge
# Each flight or frame draws its disturbances up to these. config/sim.yaml says what they are.
wind: 3.0
latency: 0.25
dropped_frames: 0.15
blur: 2.0
exposure: 1.5
colour_cast: 0.2
clutter: 6
next_in_sight: 2
target_shape: both        # or ball, or disc
airframes: [crazyflie, heavy]  # practice vehicles range from the quickest of these to the slowest
