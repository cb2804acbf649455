"""Random stick commands: rate setpoints in °/s."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Floats

GENTLE, TRAINING, AGGRESSIVE = 60.0, 250.0, 400.0  # amplitudes
MEAN_HOLD = 0.35  # s between jumps
LAG = 0.028  # s


def draw_sticks(ticks: int, amplitudes: ArrayLike, rng: np.random.Generator) -> Floats:
    """[ticks, flights, 3], with one amplitude A for each flight.

    A command jumps to A·U²·(three standard normals), and the stick follows it from the centre with a lag.
    """
    amplitude = np.reshape(amplitudes, (-1, 1))
    flights = len(amplitude)
    jumps_so_far = (rng.random((ticks, flights)) < 1 / (MEAN_HOLD * RATE_LOOP_HZ)).cumsum(axis=0)
    most = jumps_so_far.max() + 1
    commands = amplitude * rng.random((most, flights, 1)) ** 2 * rng.standard_normal((most, flights, 3))
    response = 1 - math.exp(-1 / (LAG * RATE_LOOP_HZ))
    return lfilter([response], [1, response - 1], commands[jumps_so_far, np.arange(flights)], axis=0)
