# The recipe of `liqnav train --task places`. `--minutes` plans its sizes.
# `make generate` writes this from the declarations in the source.
seed: 0                     # of everything that is drawn
head: cfc                   # cfc, gru or none: the memory; the others are baselines
picture: true               # false blanks it, for a baseline
airframes: ["crazyflie"]    # it keeps room for the widest
fov: 90.0                   # degrees across; no wider than your camera's
change: 1.0                 # how far the real place and camera may differ from the scan
views: 120000               # rendered for the encoder, of 9 kB each
seeing_steps: 6000          # of the encoder
batch: 256                  # views in each
rounds: 30                  # of flying, and then learning from those flights
vehicles: 64                # flown side by side
frames: 128                 # of each vehicle, in a round
flying_steps: 60            # of the head, in each round
speed: 0.8                  # m/s in the open
lag: 1.2                    # s; the slowest vehicle's time constant
latency: 0.2                # s before a command takes effect, at most
wind: 2.0                   # m/s, at most
