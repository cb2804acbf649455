"""SAC: a random actor is paid for its entropy, at a price α that is tuned to hold the entropy at a target."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liqnav_adapt.learn.agent import Agent
from liqnav_adapt.learn.anchor import joint_value
from liqnav_adapt.learn.buffer import Batch
from liqnav_adapt.learn.domain import Domain
from liqnav_adapt.learn.perceptron import Trace
from liqnav_core.geometry import Floats

LOG_SIGMA_RANGE = (-10.0, 2.0)
PRICE_RATE = 3e-3  # the most that log α moves in one update


class Draw(NamedTuple):
    trace: Trace
    offset: Floats  # σ times a standard normal
    action: Floats
    log_density: Floats


class SAC(Agent):
    CRITICS = 2
    OUTPUTS_PER_ACTION = 2  # a mean, and a log σ

    @property
    def price(self) -> float:
        """α, normalised as rewards are."""
        return (1 - self.settings.discount) * self.entropy_weight

    def draw(self, observation: Floats) -> Draw:
        """From a Gaussian squashed by tanh."""
        trace = self.actor.look(observation)
        mean, log_sigma = trace[-1][:, : self.action_size], trace[-1][:, self.action_size :].clip(*LOG_SIGMA_RANGE)
        noise = self.noise_like(mean)
        offset = np.exp(log_sigma) * noise
        drawn = mean + offset
        log_gaussian = -0.5 * (noise**2 + math.log(math.tau)) - log_sigma
        log_tanh_slope = 2 * (math.log(2) - np.logaddexp(drawn, -drawn))
        return Draw(trace, offset, np.tanh(drawn), (log_gaussian - log_tanh_slope).sum(axis=1, keepdims=True))

    def explore(self, observation: Floats) -> Floats:
        return self.draw(observation).action

    def later_value(self, domain: Domain, observation: Floats) -> Floats:
        draw = self.draw(observation)
        return domain.slow_value(observation, draw.action) - self.price * draw.log_density

    def improve_actor(self, batches: Sequence[Batch]) -> None:
        trace, offset, action, log_density = self.draw(np.concatenate([batch.observation for batch in batches]))
        parts = zip(self.domains, batches, action.reshape(len(batches), -1, self.action_size), strict=True)
        judged = [_lower_critic(domain, batch.observation, own) for domain, batch, own in parts]
        values, value_slopes = map(np.concatenate, zip(*judged, strict=True))
        _, by_value = joint_value(values - self.price * log_density, self.anchor_weight)

        at_mean = by_value * (value_slopes * (1 - action**2) - self.price * 2 * action)
        log_sigma = trace[-1][:, self.action_size :]
        at_log_sigma = (at_mean * offset + by_value * self.price) * (log_sigma == log_sigma.clip(*LOG_SIGMA_RANGE))
        self.optimiser.ascend(self.actor.weight_gradient(trace, np.concatenate((at_mean, at_log_sigma), axis=1)))

        entropy = -float(log_density.mean()) / self.action_size
        self.entropy_weight *= math.exp(PRICE_RATE * math.tanh(self.settings.target_entropy - entropy))


def _lower_critic(domain: Domain, observation: Floats, action: Floats) -> tuple[Floats, Floats]:
    (first, first_slope), (second, second_slope) = (c.value_and_slope(observation, action) for c in domain.critics)
    return np.minimum(first, second), np.where(first < second, first_slope, second_slope)
