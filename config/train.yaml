# The recipe of `liqnav train`. A file given with --config changes any of these keys.
seed: 0
scenes: ["hall:1", "hall:2", "hall:3", "hall:4", "hall:5", "hall:6", "outdoor:1", "outdoor:2", "outdoor:3"]
views_per_scene: 200      # each is rendered with and without a target
perception_steps: 5500
perception_batch: 64
dagger_rounds: 4          # the expert flies the first; the learner takes over in the rest
episodes_per_round: 192
episode_frames: 128
decision_steps: 180       # in each round
decision_batch: 96
