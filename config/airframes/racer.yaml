# The racing quadrotor of the anchored-learning paper. Radius, drag, rotor inertia and efficiency are estimates.
version: 1
name: Racer
mass: 0.391                             # kg
inertia: [7.69e-4, 10.43e-4, 15.52e-4]  # kg m²
radius: 0.17                            # m to the rotor tips
drag: [0.08, 0.08, 0.1]                 # N per m/s along the body axes
rotors:                                 # m forward and left; spin seen from above
  - {position: [0.0805, -0.070], spin: ccw}
  - {position: [-0.0805, -0.070], spin: cw}
  - {position: [-0.0805, 0.070], spin: ccw}
  - {position: [0.0805, 0.070], spin: cw}
motor:
  thrust_coefficient: 9.375e-7          # N per (rad/s)²
  torque_per_thrust: 0.0086             # m
  max_speed: 2616.2                     # rad/s
  lag: 0.042                            # s
  speed_curve: [86.67, 39125.59, -14229.32]  # speed is proportional to a + b·u + c·u² for a command u in [0, 1]
  rotor_inertia: 3.0e-6                 # kg m², of one propeller and its bell
  efficiency: 0.75                      # shaft power over electrical power
gyro_noise_deg: [1.34, 1.00, 1.45]      # °/s, one standard deviation
gains:
  velocity: 2.8
  velocity_integral: 0.1
  max_tilt_deg: 25
  attitude: 9.0
  rate: [28.0, 28.0, 12.0]
  rate_integral: 2.0
  rate_derivative: 0.7
