"""Which windows each update learns from, and at what share of the learning rate."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from liqnav.training.cloning.lessons import Lessons, Window
from liqnav_core.geometry import Floats
from liqnav_policy.paper_models import DECAY_STEPS, Model


class Stage(NamedTuple):
    window: int
    batch: int
    share: float  # of all the frames


# Neighbouring frames teach the filters nearly the same, so long windows come last, for the memory.
STAGES = (Stage(1, 32, 0.3), Stage(4, 12, 0.25), Stage(16, 4, 0.3), Stage(64, 2, 0.15))
VALIDATIONS, WARM_UP_STEPS = 10, 50
LEAST_UNIT, LEAST_CHANCE = 0.3, 0.5  # of the largest axis's unit; in units, for a frame whose command is zero


class Schedule(Protocol):
    steps: int
    steps_per_epoch: int
    validation: list[Window]

    def batch(self, step: int) -> Sequence[Window]: ...

    def share(self, step: int) -> float: ...


class PaperSchedule:
    def __init__(self, lessons: Lessons, model: Model, seed: int) -> None:
        self._model, self._seed = model, seed
        self._training, self.validation = lessons.split(model)
        self.steps_per_epoch = math.ceil(len(self._training) / model.batch)
        self.steps = model.epochs * self.steps_per_epoch

    def batch(self, step: int) -> Sequence[Window]:
        (epoch, number), size = divmod(step, self.steps_per_epoch), self._model.batch
        order = np.random.default_rng([self._seed, 0, epoch]).permutation(len(self._training))
        return [self._training[row] for row in order[number * size :][:size]]

    def share(self, step: int) -> float:
        return self._model.decay ** (step // DECAY_STEPS)


class QuickSchedule:
    """Most of a flight is a slow creep, so a window begins more often where the command is large."""

    def __init__(self, lessons: Lessons, model: Model, seed: int, frames: int) -> None:
        self._seed, self._lengths = seed, [episode.frames for episode in lessons.episodes]
        held_out = lessons.held_out(model)
        self.validation = [Window(number, 0, self._lengths[number]) for number in sorted(held_out)]
        taught = [number for number in range(len(self._lengths)) if number not in held_out]
        self._frames = [(number, at) for number in taught for at in range(self._lengths[number])]
        commands = np.concatenate([lessons.episodes[number].commands for number in taught])
        sizes = np.sqrt(np.square(commands).mean(0))
        self.units: Floats = np.maximum(sizes, max(LEAST_UNIT * sizes.max(), 1e-3))
        self._chances = np.cumsum(LEAST_CHANCE + np.linalg.norm(commands / self.units, axis=1), dtype=float)
        counts = [math.ceil(frames * stage.share / (stage.window * stage.batch)) for stage in STAGES]
        self._ends = list(itertools.accumulate(counts))
        self.steps, self.steps_per_epoch = self._ends[-1], math.ceil(self._ends[-1] / VALIDATIONS)

    def batch(self, step: int) -> Sequence[Window]:
        window, count, _ = STAGES[np.searchsorted(self._ends, step, "right")]
        draws, windows = np.random.default_rng([self._seed, 0, step]).random(count), []
        for row in np.searchsorted(self._chances, draws * self._chances[-1]):
            number, at = self._frames[row]
            end = min(at + window, self._lengths[number])
            windows.append(Window(number, max(end - window, 0), end))
        return windows

    def share(self, step: int) -> float:
        return min((step + 1) / WARM_UP_STEPS, 1, 1.5 * (1 - step / self.steps))
