"""Runs a policy in any Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from liqnav_adapt.learn.experience import Trajectory
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

Environment = gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any]
Policy = Callable[[Floats], Floats]


class Rollout:
    """Steps one environment or a vector of them, and carries on from call to call."""

    def __init__(self, environment: Environment, seed: int) -> None:
        self._vector = environment if isinstance(environment, VectorEnv) else SyncVectorEnv([lambda: environment])
        if self._vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP) != AutoresetMode.NEXT_STEP:
            raise InputError("a vector environment must reset on the next step, which is Gymnasium's default")
        observations, actions = self._vector.single_observation_space, self._vector.single_action_space
        if not isinstance(observations, Box) or len(observations.shape) != 1:
            raise InputError(f"observations must be a flat Box, not {observations}; try FlattenObservation")
        if not isinstance(actions, Box) or len(actions.shape) != 1 or not actions.is_bounded():
            raise InputError(f"actions must be a flat, bounded Box, not {actions}")
        self.count, self.observation_size = self._vector.num_envs, observations.shape[0]
        self.low, self.high = actions.low.astype(np.float32), actions.high.astype(np.float32)
        self._observations = np.array(self._vector.reset(seed=seed)[0], np.float32)
        self._ended = np.zeros(self.count, bool)

    def run(self, policy: Policy, steps: int) -> Trajectory:
        """`policy` maps a batch of observations to actions in [-1, 1]."""
        observations, rows = [self._observations], []
        for _ in range(steps):
            actions = policy(observations[-1])
            seen, rewards, terminated, truncated, _ = self._vector.step(from_unit(actions, self.low, self.high))
            observations.append(np.array(seen, np.float32))
            rows.append((actions, np.array(rewards), np.array(terminated), self._ended))
            self._ended = terminated | truncated
        self._observations = observations[-1]
        return Trajectory(np.array(observations), *map(np.array, zip(*rows, strict=True)))


def from_unit(actions: Floats, low: Floats, high: Floats) -> Floats:
    return ((high + low) / 2 + actions * ((high - low) / 2)).clip(low, high)
