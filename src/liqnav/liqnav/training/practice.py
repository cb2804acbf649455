"""Many cheap hikes side by side, for DAgger: the learner flies, and the expert says what it should have done.

The vehicles are first-order lags of widely varied speed, not PyBullet bodies, so the policy fits no one airframe.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from liqnav.training.frames import FramePainter
from liqnav.training.targets import Look, random_target_rgb
from liqnav_core.geometry import Floats, Pixels, yaw_rotation
from liqnav_sim.course import MAX_NEXT_SLOPE, NEXT_ANGLE, NEXT_DISTANCES
from liqnav_sim.expert import expert_commands, shows_in_frame
from liqnav_sim.judge import ARRIVAL_DISTANCES, TOO_CLOSE, TURN_ANGLE
from liqnav_sim.starts import draw_start
from liqnav_sim.timing import TICK_RATE, irregular_intervals

IRREGULAR_SHARE = 0.65
SLOWEST_RATE, FASTEST_RATE = 1.0, 30.0
LAGS = (0.1, 1.1)  # s
GAINS = (0.7, 1.15)
EXTRA_TURN = math.radians(18)  # turns run on past the rule's angle, which trains turning from memory
PATIENCE = 4.0  # s out of sight before a lost target is replaced
DROPPED_SHARE = 0.01  # of frames show no target, as when something passes in front


class PracticeHike:
    """One vehicle, which keeps its target in its own level frame."""

    offset: Floats
    turn: float
    _unseen_for: float
    _pass_angle: float

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._lags = rng.uniform(*LAGS) * np.array([1, 1, rng.uniform(0.4, 1), rng.uniform(0.2, 0.8)])
        self._gain = rng.uniform(*GAINS)
        self._velocity = np.zeros(4)
        self._restart()
        self._blank_for = rng.uniform(0, 15) if rng.random() < 0.1 else 0.0

    def picture(self, painter: FramePainter) -> Pixels:
        hidden = self._blank_for > 0 or self._rng.random() < DROPPED_SHARE
        return painter.frame(self._rng, self.offset, None if hidden else self._look)

    @property
    def has_target(self) -> bool:
        return self._blank_for <= 0

    def fly(self, command: Floats, dt: float) -> None:
        wanted, remaining = self._gain * command, np.exp(-dt / self._lags)
        moved = wanted * dt + (self._velocity - wanted) * self._lags * (1 - remaining)
        self._velocity = wanted + (self._velocity - wanted) * remaining
        if not self.has_target:
            self._blank_for -= dt
            return
        self.offset = (self.offset - moved[:3]) @ yaw_rotation(moved[3])
        self._unseen_for = 0.0 if shows_in_frame(self.offset) else self._unseen_for + dt
        distance, bearing = math.hypot(*self.offset), math.atan2(self.offset[1], self.offset[0])
        if distance < ARRIVAL_DISTANCES[1] and -self.turn * bearing > self._pass_angle:
            self._next_target(bearing + self.turn * NEXT_ANGLE + self._rng.normal(0, 0.1))
        elif distance < TOO_CLOSE or self._unseen_for > PATIENCE:
            self._restart()

    def _restart(self) -> None:
        rng = self._rng
        offset = draw_start(rng, np.zeros(3), corner=rng.random() < 0.2).to_local(np.zeros(3))
        # Some start nearer or further, so that even short episodes at high frame rates hold turns.
        if rng.random() < 0.25:
            offset = rng.uniform(0.4, 0.9) * np.array([1, rng.normal(0, 0.1), rng.normal(0, 0.08)])
        elif rng.random() < 0.15:
            offset = offset * 1.35
        self._show(offset)

    def _next_target(self, bearing: float) -> None:
        slope = self._rng.uniform(-1.5, 1.5) * MAX_NEXT_SLOPE
        self._show(self._rng.uniform(*NEXT_DISTANCES) * np.array([math.cos(bearing), math.sin(bearing), slope]))

    def _show(self, offset: Floats) -> None:
        rng = self._rng
        self.offset, self.turn, self._unseen_for = offset, rng.choice([-1.0, 1.0]), 0.0
        self._look = Look.random(rng, random_target_rgb(rng, self.turn))
        self._pass_angle = TURN_ANGLE + max(0.0, rng.uniform(-EXTRA_TURN, EXTRA_TURN))


def expert_labels(hikes: list[PracticeHike]) -> Floats:
    commands = expert_commands(np.stack([hike.offset for hike in hikes]), [hike.turn for hike in hikes])
    return commands * np.array([[hike.has_target] for hike in hikes])


def frame_intervals(rng: Generator, count: int) -> Iterator[Floats]:
    """Seconds [count, 1] between frames: the paper's irregular δt for most hikes, a steady rate for the rest."""
    irregular = rng.random(count) < IRREGULAR_SHARE
    steady = np.exp(-rng.uniform(math.log(SLOWEST_RATE), math.log(FASTEST_RATE), count))
    while True:
        yield np.where(irregular, irregular_intervals(rng, count) / TICK_RATE, steady)[:, None]
