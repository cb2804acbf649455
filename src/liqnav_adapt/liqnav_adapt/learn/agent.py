"""What the four algorithms share: an actor, a source domain and, once anchored, a target domain."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import ThreadpoolController

from liqnav_adapt.learn.anchor import joint_value
from liqnav_adapt.learn.buffer import Batch, ReplayBuffer
from liqnav_adapt.learn.domain import Domain
from liqnav_adapt.learn.hyperparameters import Hyperparameters
from liqnav_adapt.learn.networks import Actor, Critic
from liqnav_adapt.learn.perceptron import Adam
from liqnav_adapt.learn.rollout import from_unit
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

MAX_ANCHOR_WEIGHT = 10

_thread_pools = functools.cache(ThreadpoolController)


class Agent(ABC):
    CRITICS: ClassVar[int] = 1
    BOUNDED_CRITICS: ClassVar[bool] = False
    OUTPUTS_PER_ACTION: ClassVar[int] = 1

    def __init__(self, observation_size: int, low: Floats, high: Floats, settings: Hyperparameters, seed: int) -> None:
        """`low` and `high` bound the environment's actions. Inside the agent, actions lie in [-1, 1]."""
        if len(settings.input_scale) not in (0, observation_size):
            raise InputError(f"input_scale has {len(settings.input_scale)} values, not {observation_size}")
        self.observation_size, self.action_size, self.low, self.high = observation_size, len(low), low, high
        self.settings, self.rng = settings, np.random.default_rng(seed)
        self.actor = Actor(observation_size, len(low) * self.OUTPUTS_PER_ACTION, settings, self.rng)
        self.slow_actor = copy.deepcopy(self.actor)
        self.optimiser = Adam(self.actor, settings.actor_rate, "actor")
        critic_design = observation_size, len(low), self.BOUNDED_CRITICS, settings
        self.source = self._domain([Critic(*critic_design, self.rng) for _ in range(self.CRITICS)])
        self.target: Domain | None = None
        self.anchor_weight = 0.0
        self.entropy_weight = settings.entropy_weight
        self.updates = 0
        self.notes: dict[str, Any] = {}  # any JSON values; a checkpoint keeps them

    def _domain(self, critics: Sequence[Critic]) -> Domain:
        buffer = ReplayBuffer(self.observation_size, self.action_size, self.settings.buffer_size)
        return Domain(critics, buffer, self.settings.critic_rate)

    def anchor(self, weight: float) -> Domain:
        """Learn on in a target domain, whose critics start as the source's. At weight 0 the source is ignored."""
        if not 0 <= weight <= MAX_ANCHOR_WEIGHT:
            raise InputError(f"the anchor's weight must lie between 0 and {MAX_ANCHOR_WEIGHT}, not {weight}")
        if weight and not len(self.source.buffer):
            raise InputError("this agent has no source experience to anchor to; train it first")
        self.target = self.target or self._domain(copy.deepcopy(self.source.critics))
        self.anchor_weight = float(weight)
        return self.target

    @property
    def domains(self) -> list[Domain]:
        """Those in use. New experience goes to the first; a second is the anchor."""
        if self.target is None:
            return [self.source]
        return [self.target, self.source] if self.anchor_weight else [self.target]

    def thinned(self, transitions: int) -> "Agent":
        """A copy that keeps only so many of each buffer's transitions, drawn at random, and makes a smaller file."""
        domains = [domain for domain in (self.source, self.target) if domain]
        return copy.deepcopy(self, {id(domain.buffer): domain.buffer.thinned(transitions) for domain in domains})

    def act(self, observation: Floats) -> Floats:
        """The action without noise, in the environment's units, for one observation or a batch."""
        if np.shape(observation)[-1:] != (self.observation_size,):
            raise InputError(f"the agent takes {self.observation_size} values, not shape {np.shape(observation)}")
        return from_unit(self.actor(np.asarray(observation, np.float32))[..., : self.action_size], self.low, self.high)

    def explore(self, observation: Floats) -> Floats:
        action = self.actor(observation)
        return (action + self.settings.exploration * self.noise_like(action)).clip(-1, 1)

    def noise_like(self, values: Floats) -> Floats:
        return self.rng.standard_normal(values.shape, np.float32)

    def set_rates(self, actor: float, critic: float) -> None:
        self.optimiser.rate = actor
        for domain in self.domains:
            for optimiser in domain.optimisers:
                optimiser.rate = critic

    def update(self, times: int = 1, critics_only: bool = False) -> None:
        """Gradient steps. Each domain's critics see a batch of that domain alone."""
        # Threads slow matrices this small, and an overflow is reported as a DivergenceError.
        with _thread_pools().limit(limits=1), np.errstate(over="ignore", invalid="ignore"):
            for _ in range(times):
                batches = [domain.buffer.sample(self.settings.batch, self.rng) for domain in self.domains]
                for domain, batch in zip(self.domains, batches, strict=True):
                    domain.fit(batch, self.later_value(domain, batch.later), self.settings.polyak)
                if not critics_only:
                    self.improve_actor(batches)
                self.updates += 1

    def judge(self, batches: Sequence[Batch], actions: Floats) -> tuple[float, Floats]:
        """Equation 11 by each domain's first critic, and its slope at `actions`, which run on through the batches."""
        parts = zip(self.domains, batches, actions.reshape(len(batches), -1, self.action_size), strict=True)
        judged = [domain.critics[0].value_and_slope(batch.observation, own) for domain, batch, own in parts]
        values, slopes = map(np.concatenate, zip(*judged, strict=True))
        joint, at_values = joint_value(values, self.anchor_weight)
        return joint, at_values * slopes

    @abstractmethod
    def later_value(self, domain: Domain, observation: Floats) -> Floats:
        """The value that a critic's target is bootstrapped from."""

    @abstractmethod
    def improve_actor(self, batches: Sequence[Batch]) -> None:
        """One step up the algorithm's objective, given one batch for each domain."""
