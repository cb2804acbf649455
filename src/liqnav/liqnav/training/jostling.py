"""Pushes on a demonstration, whose labels stay the expert's own.

Left alone, the paper's expert always centres a ball as it nears it. A network then takes "off-centre" for "far".
"""

import math

from numpy.random import Generator

from liqnav_core.geometry import Command

MEMORY = 4.0  # s
PACE, ONWARD, WHILE_TURNING = 0.4, 0.012, 0.02  # deviations: of the speed's logarithm, and in m/s
SIDEWAYS, UPWARD, YAW = 0.015, 0.02, 0.055  # m/s and rad/s


class Jostling:
    def __init__(self, rng: Generator) -> None:
        self._rng, self._drift = rng, rng.standard_normal(5)

    def pushed(self, command: Command, dt: float, is_turning: bool) -> Command:
        kept = math.exp(-dt / MEMORY)
        self._drift = kept * self._drift + math.sqrt(1 - kept**2) * self._rng.standard_normal(5)
        (pace, onward, sideways, upward, yaw), (forward, left, up, yaw_rate) = self._drift.tolist(), command
        # On the way in, a push backwards would hold the expert's creep up for long.
        forward = forward * math.exp(PACE * pace) + (WHILE_TURNING * onward if is_turning else ONWARD * abs(onward))
        return Command(
            forward, left + SIDEWAYS * sideways, up + UPWARD * upward, yaw_rate + YAW * yaw * (not is_turning)
        )
