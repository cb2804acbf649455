# A racer with most of the effects that a gap can hold.
version: 1
delay: 0.004                       # s from a command to its motor
inertia_scale: [0.8, 0.85, 0.9]
motor_lag: 0.035                   # s, in speeding up
braking: 1.6                       # the lag in slowing down, over that
yaw_lead: 0.15                     # s; a rotor that speeds up kicks the body at once
motor_gains: [1, 0.92, 1.05, 1]    # multiply each rotor's thrust and torque
battery_sag: 0.12                  # the share of speed lost from no thrust to full thrust
damping: [1, 1, 0.5]               # of each rate, per second
turbulence_deg: [200, 160, 60]     # °/s², one σ
turbulence_memory: 0.1             # s
gyro_filter: 0.002                 # s, a lag behind which noise and vibration pass too
gyro_noise_deg: [2, 2, 2]          # °/s, one σ
rotor_vibration_deg: 4             # °/s, the amplitude of a sine from each rotor, at its speed
