# Bitcraze Crazyflie 2.x. Motor lag and drag are estimates, and the gains are tuned for this simulator.
version: 1
name: Crazyflie 2.x
mass: 0.027                         # kg
inertia: [1.4e-5, 1.4e-5, 2.17e-5]  # kg m²
radius: 0.065                       # m to the rotor tips; anything solid within it is a crash
drag: [0.0056, 0.0056, 0.0063]      # N per m/s along the body axes
rotors:                             # m forward and left; spin seen from above
  - {position: [0.028, -0.028], spin: ccw}
  - {position: [-0.028, -0.028], spin: cw}
  - {position: [-0.028, 0.028], spin: ccw}
  - {position: [0.028, 0.028], spin: cw}
motor:
  thrust_coefficient: 2.8816e-8     # N per (rad/s)², which is 3.16e-10 per RPM²
  torque_per_thrust: 0.02513        # m
  max_speed: 2274                   # rad/s, for a thrust-to-weight of 2.25
  lag: 0.05                         # s
gains:
  velocity: 2.8                     # m/s² per m/s of error
  velocity_integral: 0.1
  max_tilt_deg: 25
  attitude: 9.0                     # rad/s per rad of error
  rate: [28.0, 28.0, 12.0]          # rad/s² per rad/s of error: roll, pitch, yaw
  rate_integral: 2.0
  rate_derivative: 0.7
