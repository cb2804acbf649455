"""Free flight: from any start, with no time limit, until it hits something."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from liqnav_core.geometry import Floats, Pose, Vector3
from liqnav_core.observation import GOAL, PLACE
from liqnav_sim.tasks.states import States
from liqnav_sim.tasks.task import Task
from liqnav_sim.vehicle.track import Track

EXPERT_GAIN, EXPERT_SPEED = 0.8, 0.4


class Free(Task):
    """A policy gets whatever it declares. Unless told otherwise, its goal is the start and its place is the first."""

    time_limit, endless = math.inf, True

    def reset(self, index: int, start: Pose, rng: Generator) -> None:
        self.goals[index] = start.position
        self.on_request = frozenset({PLACE} if self.settings.goal else {PLACE, GOAL})

    def send_to(self, index: int, goal: Vector3, states: States) -> None:
        self.goals[index], self.on_request = goal, frozenset({PLACE})

    def judge(self, states: States) -> Mapping[str, ArrayLike]:
        return {}

    def pass_over(self, index: int, track: Track, times: Floats) -> int:
        return len(track)

    def observe(self, states: States) -> Mapping[str, ArrayLike]:
        return {PLACE: np.zeros(len(states), np.int64)}

    def expert(self, states: States) -> Floats:
        """Straight at the goal, through whatever is in the way."""
        velocity = EXPERT_GAIN * states.offset_to(self.goals)
        velocity /= np.maximum(np.linalg.norm(velocity, axis=1, keepdims=True) / EXPERT_SPEED, 1)
        return np.pad(velocity, ((0, 0), (0, 1)))
