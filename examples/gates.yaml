# A third of the default recipe, in a calm world, which is enough for gates.py.
scenes: ["hall:1", "hall:2", "hall:3", "outdoor:1"]
views_per_scene: 100
perception_steps: 1800
perception_batch: 32
dagger_rounds: 3
episodes_per_round: 96
decision_steps: 400
decision_batch: 48
wind: 0
next_in_sight: 0
airframes: [crazyflie]
