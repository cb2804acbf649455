"""The paper's Gymnasium tasks, with rewards in [0, 1]."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv

from liqnav_adapt.learn import Hyperparameters

EPISODE_STEPS = 400
LEAN_DEG = 10.0
COPIES = 4  # of an environment, stepped together in training

Env = gymnasium.Env[Any, Any]
Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Pendulum(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Rewarded by 1 − |angle error| / π."""

    def __init__(self, steps: int, gravity: float = 10.0, lean_deg: float = 0.0) -> None:
        super().__init__(gymnasium.make("Pendulum-v1", steps, g=gravity))
        self._lean = math.radians(lean_deg)

    def step(self, action: Any) -> Step:
        observation, _, terminated, truncated, info = self.env.step(action)
        error = math.remainder(math.atan2(observation[1], observation[0]) - self._lean, math.tau)
        return observation, 1 - abs(error) / math.pi, terminated, truncated, info


class Reacher(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Goals lie within `radius` metres. Rewarded by (1 − distance / 0.2 m)², down to zero."""

    def __init__(self, steps: int, radius: float) -> None:
        super().__init__(gymnasium.make("Reacher-v5", steps))
        self._radius = radius

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed)
        while math.hypot(*observation[4:6]) > self._radius:
            observation, info = self.env.reset()
        return observation, info

    def step(self, action: Any) -> Step:
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, max(1 - math.hypot(*observation[8:10]) / 0.2, 0) ** 2, terminated, truncated, info


class Lander(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Rewarded by nearness to the pad, times (2 + legs on the ground) / 4. Only a crash or flying off ends it early."""

    CRASH_REWARD = -100
    FAR = 2.0  # in the observation's units; it starts 1.4 away

    def __init__(self, steps: int, gravity: float) -> None:
        super().__init__(gymnasium.make("LunarLanderContinuous-v3", steps, gravity=-gravity))

    def step(self, action: Any) -> Step:
        observation, own_reward, terminated, truncated, info = self.env.step(action)
        nearness = max(1 - math.hypot(*observation[:2]) / self.FAR, 0) ** 2
        reward = nearness * (2 + float(np.sum(observation[6:8]))) / 4
        return observation, reward, terminated and own_reward == self.CRASH_REWARD, truncated, info


class Task(NamedTuple):
    source: Callable[[int], Env]  # from an episode's length
    target: Callable[[int], Env]
    train_steps: int
    tune_steps: int
    practice_steps: int  # the length of an episode in training
    settings: Hyperparameters

    def practice(self, domain: Callable[[int], Env]) -> SyncVectorEnv:
        return SyncVectorEnv([partial(domain, self.practice_steps)] * COPIES)


_PENDULUM = Hyperparameters(
    input_scale=(1, 2, 0.4), lookahead=3, updates_per_step=0.3, critic_rate=3e-3, exploration=0.3
)

LEAN = Task(
    partial(Pendulum, lean_deg=LEAN_DEG), partial(Pendulum, lean_deg=-LEAN_DEG), 60_000, 25_000, 150,
    _PENDULUM.model_copy(update={"discount": 0.98, "updates_per_step": 0.4, "exploration": 0.5}),
)  # fmt: skip

TRANSFER = {
    "pendulum": Task(partial(Pendulum, gravity=13), partial(Pendulum, gravity=4), 35_000, 25_000, 200, _PENDULUM),
    "reacher": Task(
        partial(Reacher, radius=0.2), partial(Reacher, radius=0.1), 70_000, 15_000, 60,
        Hyperparameters(
            input_scale=(1, 1, 1, 1, 8, 8, 0.1, 0.1, 15, 15), discount=0.95, updates_per_step=0.3, critic_rate=3e-3,
            exploration=0.2,
        ),
    ),
    "lander": Task(
        partial(Lander, gravity=10), partial(Lander, gravity=2), 150_000, 75_000, EPISODE_STEPS,
        Hyperparameters(
            input_scale=(2, 1, 2, 2, 3, 3, 1, 1), discount=0.985, lookahead=6, updates_per_step=0.12, critic_rate=2e-3,
            actor_rate=5e-4, exploration=0.3,
        ),
    ),
}  # fmt: skip
