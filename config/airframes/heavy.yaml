# An invented 1.5 kg quadrotor that takes about a second to follow a command, to test policies on a slow vehicle.
version: 1
name: Heavy quadrotor
mass: 1.5
inertia: [0.015, 0.015, 0.027]
radius: 0.2
drag: [0.2, 0.2, 0.3]
rotors:
  - {position: [0.1, -0.1], spin: ccw}
  - {position: [-0.1, -0.1], spin: cw}
  - {position: [-0.1, 0.1], spin: ccw}
  - {position: [0.1, 0.1], spin: cw}
motor:
  thrust_coefficient: 2.0e-6
  torque_per_thrust: 0.012
  max_speed: 2000
  lag: 0.08
gains:
  velocity: 1.0
  velocity_integral: 0.02
  max_tilt_deg: 20
  attitude: 4.0
  rate: [12.0, 12.0, 2.0]
  rate_integral: 0.1
  rate_derivative: 0.5
