"""DDPG×: DDPG whose actor must be good and smooth and unsaturated, all at once (the paper's equation 12)."""

from collections.abc import Sequence

import numpy as np

from liqnav_adapt.learn.buffer import Batch
from liqnav_adapt.learn.ddpg import DDPG

Penalties = Sequence[tuple[float, float]]  # each a size L and its threshold w


def multiplicative(value: float, penalties: Penalties) -> list[float]:
    """The slopes, at Q and at each L, of the geometric mean of Q and each w / (w + L)."""
    terms = [value, *(threshold / (threshold + size) for size, threshold in penalties)]
    shared = float(np.prod(terms)) ** (1 / len(terms)) / len(terms)
    return [shared / max(value, 1e-12), *(-shared / (threshold + size) for size, threshold in penalties)]


def linear(value: float, penalties: Penalties) -> list[float]:
    """The slopes of Q − Σ L / w. Near a perfect score, it trades the terms off as the product does."""
    return [1.0, *(-1 / threshold for _, threshold in penalties)]


class DDPGX(DDPG):
    BOUNDED_CRITICS = True

    def improve_actor(self, batches: Sequence[Batch]) -> None:
        settings, actor = self.settings, self.actor
        observation = np.concatenate([batch.observation for batch in batches])
        nearby = observation + settings.spatial_noise / actor.input_scale * self.noise_like(observation)
        trace = actor.look(np.concatenate((observation, *(batch.next for batch in batches), nearby)))
        actions = np.tanh(trace[-1])
        action, next_action, nearby_action = actions.reshape(3, -1, self.action_size)

        value, value_slope = self.judge(batches, action)
        temporal, spatial, activation = action - next_action, action - nearby_action, trace[-1][: len(action)]
        penalties = (
            (float(np.abs(temporal).mean()), settings.temporal_threshold),
            (float(np.abs(spatial).mean()), settings.spatial_threshold),
            (float(np.square(activation).mean()), settings.activation_threshold),
        )
        compose = multiplicative if settings.composition == "multiplicative" else linear
        by_value, by_temporal, by_spatial, by_activation = compose(value, penalties)

        at_temporal = by_temporal / action.size * np.sign(temporal)
        at_spatial = by_spatial / action.size * np.sign(spatial)
        at_action = by_value * value_slope + at_temporal + at_spatial
        slope = np.concatenate((at_action, -at_temporal, -at_spatial)) * (1 - actions**2)
        slope[: len(action)] += by_activation / action.size * 2 * activation
        self.optimiser.ascend(actor.weight_gradient(trace, slope))
        self.slow_actor.follow(actor, settings.polyak)
