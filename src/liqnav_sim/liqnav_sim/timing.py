"""Simulated time is a count of physics ticks. This says when the camera fires."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from liqnav_core.geometry import Floats

TICK_RATE = 240
TICKS_PER_SAMPLE = 8  # of odometry and flight logs
_IRREGULAR_TICKS = np.arange(24, 241)


def tick_nanoseconds(tick: int) -> int:
    return tick * 1_000_000_000 // TICK_RATE


@functools.cache
def _irregular_probabilities() -> Floats:
    def bell(mean: float, deviation: float) -> Floats:
        return np.exp(-0.5 * ((_IRREGULAR_TICKS - 24 - mean) / deviation) ** 2) / deviation

    weights = 3 * bell(21, 30) + bell(196, 100)
    return weights / weights.sum()


def irregular_intervals(rng: Generator, count: int) -> NDArray[np.int64]:
    """The paper's δt in ticks: 0.1 to 1 s, a third of a second on average."""
    return rng.choice(_IRREGULAR_TICKS, count, p=_irregular_probabilities())


def steady_frame_ticks(rate: float) -> Iterator[int]:
    return (round(frame * TICK_RATE / rate) for frame in itertools.count())


def irregular_frame_ticks(rng: Generator) -> Iterator[int]:
    return itertools.accumulate((int(irregular_intervals(rng, 1)[0]) for _ in itertools.count()), initial=0)
