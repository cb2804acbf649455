# How `liqnav adapt` adapts a rate controller. Each step flies, learns, and puts one candidate forward.
version: 1
steps: 15
transitions: 1000           # flown in each step, under gentle sticks
exploration: 0.1            # σ of the noise on the vehicle's actions, which lie in [-1, 1]

refinements: 80             # exact gradient steps through plausible plants, in each step
refinement_rate: 8.0e-3
motor_threshold: 1.2        # the roughness of the motors' commands that halves a flight's merit; lower is smoother
power_weight: 0.16          # the merit is divided by the power, raised to this
trim: true                  # offset the fitted plant's unequal motors
gate: true                  # test each candidate before it flies
aggressive_slack: 0.1       # the share by which its aggressive MAE may pass the best so far
source_floor: 0             # the share of the original's source reward that it must keep
anchor_weight: 0            # of the source, in refinement and as w in Q_target · Q_source^w

updates: 0                  # of DDPG× in each step; the keys below act only with some
warm_up_steps: 0            # in which the critics learn and the actor waits
actor_rate: 1.0e-4
critic_rate: 3.0e-3
final_rate_share: 0.01      # the actor's rate falls to this share by the last step
smoothness_threshold: 30    # DDPG×'s temporal and spatial thresholds; lower is smoother
imagined_flights: 64        # on the fitted plant in each step, for the target's critic
refreshed_flights: 32       # on the source in each step, for the anchor
