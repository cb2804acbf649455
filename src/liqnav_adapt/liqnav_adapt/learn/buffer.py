"""The replay buffer."""

import copy
import itertools
from typing import NamedTuple

import numpy as np

from liqnav_adapt.learn.experience import row_widths
from liqnav_core.geometry import Floats


class Batch(NamedTuple):
    observation: Floats
    action: Floats
    reward: Floats  # the normalised return up to `later`
    discount: Floats  # of the value at `later`; zero after a terminal state
    next: Floats  # the observation one step on
    later: Floats  # the observation `lookahead` steps on


class ReplayBuffer:
    """The newest `capacity` transitions."""

    def __init__(self, observation_size: int, action_size: int, capacity: int) -> None:
        edges = list(itertools.accumulate(row_widths(observation_size, action_size), initial=0))
        self._columns = [slice(*pair) for pair in itertools.pairwise(edges)]
        self._rows = np.zeros((capacity, edges[-1]), np.float32)
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, len(self._rows))

    def add(self, rows: Floats) -> None:
        newest = rows[-len(self._rows) :]
        self._rows[(self._added + np.arange(len(newest))) % len(self._rows)] = newest
        self._added += len(newest)

    def thinned(self, count: int) -> "ReplayBuffer":
        """A buffer of the same capacity, with a random `count` of these transitions."""
        thin = copy.copy(self)
        thin._rows, thin._added = np.zeros(self._rows.shape, np.float32), 0
        thin.add(self._rows[np.sort(np.random.default_rng(0).permutation(len(self))[:count])])
        return thin

    def rows(self) -> Floats:
        """A copy, oldest first."""
        return np.roll(self._rows[: len(self)], -self._added, axis=0)

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        rows = self._rows.take(rng.integers(len(self), size=size), axis=0)
        return Batch(*(rows[:, columns] for columns in self._columns))
