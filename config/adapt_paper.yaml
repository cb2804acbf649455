# The anchored-learning paper's plain method, as changes to adapt.yaml. Every candidate flies untested.
anchor_weight: 1
updates: 600
warm_up_steps: 0
actor_rate: 1.0e-5
critic_rate: 1.0e-5
final_rate_share: 1
imagined_flights: 0
refreshed_flights: 0
refinements: 0
trim: false
gate: false
