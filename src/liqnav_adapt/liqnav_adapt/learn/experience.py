"""Trajectories, and the transitions that a critic learns from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats


class Trajectory(NamedTuple):
    """Consecutive steps of several environments. The step after an episode's end only resets it."""

    observations: Floats  # [steps + 1, count, size]
    actions: Floats  # [steps, count, size], in [-1, 1]
    rewards: Floats  # [steps, count]
    terminated: NDArray[np.bool_]  # [steps, count]
    resets: NDArray[np.bool_]  # [steps, count]


def row_widths(observation_size: int, action_size: int) -> list[int]:
    """A transition is one row: observation, action, return, discount, next observation, later observation."""
    return [observation_size, action_size, 1, 1, observation_size, observation_size]


def transitions(trajectory: Trajectory, discount: float, lookahead: int) -> NDArray[np.float32]:
    """Rows whose return sums up to `lookahead` rewards, and is normalised so that Q lies in [0, 1]."""
    observations, actions, rewards, terminated, resets = trajectory
    outside = rewards[~resets & ~((rewards >= 0) & (rewards <= 1))]
    if len(outside):
        raise InputError(f"the environment gave a reward of {outside[0]:g}; rescale its rewards to [0, 1]")
    if not np.isfinite(observations).all():
        raise InputError("the environment gave an observation that is NaN or infinite")
    step, environment = np.nonzero(~resets)
    returns, discounts, later = np.zeros(len(step)), np.ones(len(step)), step.copy()
    stops = np.concatenate([resets, np.ones_like(resets[:1])])
    for _ in range(lookahead):
        going = ~stops[later, environment]
        at = later[going], environment[going]
        returns[going] += (1 - discount) * discounts[going] * rewards[at]
        discounts[going] *= discount * ~terminated[at]
        later += going
    columns = observations[step, environment], actions[step, environment], returns[:, None], discounts[:, None]
    following = observations[step + 1, environment], observations[later, environment]
    return np.concatenate((*columns, *following), axis=1, dtype=np.float32)
