"""The vehicles of practice flights: first-order lags of varied speed, so that the policy fits no one airframe."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from liqnav.training.recipe import Recipe
from liqnav_core.geometry import Floats
from liqnav_sim.disturbances import Wind
from liqnav_sim.timing import TICK_RATE, irregular_intervals
from liqnav_sim.vehicle.airframe import load_airframe

IRREGULAR_SHARE = 0.55
SLOWEST_RATE, FASTEST_RATE = 1.0, 30.0
LAG_SPREAD = (0.3, 1.2)  # of the quickest airframe's lag, and of the slowest's
GAINS = (0.8, 1.15)
CALM_SHARE = 0.3  # of vehicles have no wind and no latency


class Fleet(NamedTuple):
    lags: tuple[float, float]  # s
    drag: float  # m/s² for each m/s of wind

    @classmethod
    def of(cls, recipe: Recipe) -> "Fleet":
        airframes = [load_airframe(name) for name in recipe.airframes]
        lags = [1 / airframe.gains.velocity for airframe in airframes]
        drag = float(np.mean([airframe.drag[0] / airframe.mass for airframe in airframes]))
        return cls((LAG_SPREAD[0] * min(lags), LAG_SPREAD[1] * max(lags)), drag)


class PracticeVehicle:
    def __init__(self, rng: Generator, recipe: Recipe, fleet: Fleet) -> None:
        self._lags = rng.uniform(*fleet.lags) * np.array([1, 1, rng.uniform(0.5, 1), rng.uniform(0.2, 0.8)])
        self._gain, rough = rng.uniform(*GAINS), rng.random() > CALM_SHARE
        self._wind, self._latency = (
            Wind(rough * rng.uniform(0, recipe.wind), rng),
            rough * rng.uniform(0, recipe.latency),
        )
        self._drift_per_gust = fleet.drag * self._lags[:3]
        self._in_transit: deque[tuple[float, Floats]] = deque()
        self._command: Floats = np.zeros(4)
        self._time = 0.0
        self.velocity: Floats = np.zeros(4)

    def fly(self, command: Floats, dt: float) -> Floats:
        """How far it moves forward, left and up, and how far it turns."""
        self._in_transit.append((self._time + self._latency, command))
        self._wind.advance(dt)
        drift = np.append(self._drift_per_gust * self._wind.gust, 0)  # an autopilot trims the steady wind out
        end, moved = self._time + dt, np.zeros(4)
        while self._in_transit and self._in_transit[0][0] < end:
            arrival, following = self._in_transit.popleft()
            moved += self._follow(drift, arrival)
            self._command = following
        return moved + self._follow(drift, end)

    def _follow(self, drift: Floats, until: float) -> Floats:
        dt, self._time = until - self._time, until
        wanted, remaining = self._gain * self._command + drift, np.exp(-dt / self._lags)
        moved = wanted * dt + (self.velocity - wanted) * self._lags * (1 - remaining)
        self.velocity = wanted + (self.velocity - wanted) * remaining
        return moved


def frame_intervals(rng: Generator, count: int, dropped_share: float = 0.0) -> Iterator[Floats]:
    """Seconds [count, 1] between frames: the paper's irregular δt for most flights, a steady rate for the rest."""
    irregular, dropped = rng.random(count) < IRREGULAR_SHARE, rng.uniform(-dropped_share, dropped_share, count).clip(0)
    steady = np.exp(-rng.uniform(math.log(SLOWEST_RATE), math.log(FASTEST_RATE), count))
    while True:
        thinned = steady * rng.geometric(1 - dropped)
        yield np.where(irregular, irregular_intervals(rng, count) / TICK_RATE, thinned)[:, None]
