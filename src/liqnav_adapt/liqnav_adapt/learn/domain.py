"""One domain's experience, and the critics that learn from it alone."""

import copy
from collections.abc import Sequence
from functools import reduce

import numpy as np

from liqnav_adapt.learn.buffer import Batch, ReplayBuffer
from liqnav_adapt.learn.networks import Critic
from liqnav_adapt.learn.perceptron import Adam
from liqnav_core.geometry import Floats


class Domain:
    def __init__(self, critics: Sequence[Critic], buffer: ReplayBuffer, rate: float) -> None:
        self.critics, self.buffer = list(critics), buffer
        self.slow_critics = copy.deepcopy(self.critics)
        self.optimisers = [Adam(critic, rate, "critic") for critic in critics]

    def slow_value(self, observation: Floats, action: Floats) -> Floats:
        """The lowest of the slow critics' estimates."""
        return reduce(np.minimum, (critic(observation, action) for critic in self.slow_critics))

    def fit(self, batch: Batch, later_value: Floats, polyak: float) -> None:
        """One step toward the Bellman target."""
        wanted = batch.reward + batch.discount * later_value
        for critic, slow, optimiser in zip(self.critics, self.slow_critics, self.optimisers, strict=True):
            optimiser.ascend(critic.gradient_toward(wanted, batch.observation, batch.action))
            slow.follow(critic, polyak)
