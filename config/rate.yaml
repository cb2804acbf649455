# How `liqnav train-rate` trains a rate controller. Any key of liqnav_adapt.learn.Hyperparameters may be added.
version: 1
steps: 300000               # ticks of flight, over all vehicles
vehicles: 32
kept_transitions: 8000      # of the source buffer, in the finished file

algorithm: ddpgx
actor_layers: [32, 32]
critic_layers: [64, 64]
odd_actor: true             # a vehicle is symmetric, and so is its best controller
squash_inputs: true
action_scale: 2

discount: 0.97
lookahead: 6                # a motor takes many ticks to show what an action did
actor_rate: 3.0e-4
critic_rate: 3.0e-3
batch: 128
updates_per_step: 0.05
warm_up: 3000
exploration: 0.5            # the motors smooth most of it away

temporal_threshold: 200
spatial_threshold: 200
activation_threshold: 500
