"""What makes a flight good. Networks are refined for it, PIDs are tuned for it, and the gate judges by it."""

from typing import NamedTuple

import numpy as np

from liqnav_adapt.arrays import namespace
from liqnav_adapt.fleet import Flown
from liqnav_adapt.loop import HALF_REWARD_ERROR
from liqnav_adapt.measures import WINDOW, motor_power
from liqnav_core.airframe import Motor
from liqnav_core.geometry import Floats

POWER_WEIGHT = 0.04  # 1% more power costs as much as 0.03°/s more error


class Merit(NamedTuple):
    motor: Motor
    threshold: float  # the roughness that halves it
    power_weight: float = POWER_WEIGHT

    def cost(self, flown: Flown, weights: Floats) -> Floats:
        """Minus the merit's logarithm, for flights whose weights add up to one."""
        log = namespace(flown.rates).log
        errors = abs(flown.setpoints - flown.rates).mean(axis=(0, 2)) / HALF_REWARD_ERROR
        powers = self.power_weight * log(motor_power(flown.rotor_speeds, self.motor))
        rough = weights @ roughness(flown.motor_commands).mean(axis=1)
        return weights @ (errors + powers) + log(1 + rough / self.threshold)


def stick_weights(amplitudes: Floats) -> Floats:
    """For a mean over flights, in which wilder sticks count for no more than gentle ones."""
    return 1 / amplitudes / (1 / amplitudes).sum()


def roughness(commands: Floats) -> Floats:
    """Over the first axis: the mean change from tick to tick of the white noise that has the same Sm, or 41·Sm."""
    arrays, ticks = namespace(commands), len(commands) - 1
    frequencies = np.fft.rfftfreq(ticks)
    # Of the changes, since the ends of a short flight would leak into every bin.
    bins = arrays.fft.rfft(arrays.moveaxis(commands[1:] - commands[:-1], 0, -1))
    sizes = arrays.sqrt(bins.real**2 + bins.imag**2 + 1e-12) / (2 * np.pi * np.sinc(frequencies)).astype(np.float32)
    return 163 * sizes.mean(axis=-1) / (ticks * WINDOW) ** 0.5
