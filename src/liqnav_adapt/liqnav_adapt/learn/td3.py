"""TD3: DDPG with twin critics, noise on the next action, and an actor that learns every second update."""

from collections.abc import Sequence

from liqnav_adapt.learn.buffer import Batch
from liqnav_adapt.learn.ddpg import DDPG
from liqnav_adapt.learn.domain import Domain
from liqnav_core.geometry import Floats

ACTOR_PERIOD = 2
NOISE_LIMIT = 2.5  # standard deviations


class TD3(DDPG):
    CRITICS = 2

    def later_value(self, domain: Domain, observation: Floats) -> Floats:
        action = self.slow_actor(observation)
        noise = self.settings.target_noise * self.noise_like(action).clip(-NOISE_LIMIT, NOISE_LIMIT)
        return domain.slow_value(observation, (action + noise).clip(-1, 1))

    def improve_actor(self, batches: Sequence[Batch]) -> None:
        if self.updates % ACTOR_PERIOD == 0:
            super().improve_actor(batches)
