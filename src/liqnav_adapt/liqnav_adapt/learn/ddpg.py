"""DDPG: a deterministic actor climbs its critic."""

from collections.abc import Sequence

import numpy as np

from liqnav_adapt.learn.agent import Agent
from liqnav_adapt.learn.buffer import Batch
from liqnav_adapt.learn.domain import Domain
from liqnav_core.geometry import Floats


class DDPG(Agent):
    def later_value(self, domain: Domain, observation: Floats) -> Floats:
        return domain.slow_value(observation, self.slow_actor(observation))

    def improve_actor(self, batches: Sequence[Batch]) -> None:
        trace = self.actor.look(np.concatenate([batch.observation for batch in batches]))
        action = np.tanh(trace[-1])
        _, slope = self.judge(batches, action)
        self.optimiser.ascend(self.actor.weight_gradient(trace, slope * (1 - action**2)))
        self.slow_actor.follow(self.actor, self.settings.polyak)
