"""What surrounds a rate controller: its observation, the mixer and the reward."""

from typing import NamedTuple

import numpy as np

from liqnav_adapt.arrays import namespace
from liqnav_core.airframe import Airframe
from liqnav_core.gap import response
from liqnav_core.geometry import Floats

RATE_SCALE = 500.0  # °/s
CHANGE_SCALE = 10.0  # °/s per tick
HALF_REWARD_ERROR = 70.0  # °/s
GYRO_MEMORY, SHORT_MEMORY, LONG_MEMORY = 0.005, 0.008, 0.05  # s


def observation_size(rotors: int) -> int:
    return 15 + 3 * rotors


def observation_scale(rotors: int) -> tuple[float, ...]:
    """Brings each value to about one in ordinary flight, for a network's first layer."""
    papers = (40.0,) * 3 + (1.0,) * (6 + rotors)
    return papers + (10.0,) * 3 + (5.0,) * 3 + (3.0,) * rotors + (5.0,) * rotors


def steady_observation(actions: Floats) -> Floats:
    """Of a vehicle at rest that has long held these actions."""
    arrays, differences = namespace(actions), actions - actions.mean(axis=-1, keepdims=True)
    still = arrays.zeros((*actions.shape[:-1], 3))
    return arrays.concatenate((*[still] * 3, actions, *[still] * 2, differences, differences), axis=-1)


class Memory(NamedTuple):
    """What an observation needs of the ticks before."""

    setpoints: Floats
    gyro: Floats
    smooth_change: Floats
    recent: Floats
    lasting: Floats

    @classmethod
    def at_start(cls, setpoints: Floats, gyro: Floats, rotors: int) -> "Memory":
        return cls(setpoints, gyro, 0 * gyro, *namespace(gyro).zeros((2, len(gyro), rotors), gyro.dtype))


def observe(memory: Memory, setpoints: Floats, gyro: Floats, previous_actions: Floats) -> tuple[Memory, Floats]:
    """The paper's values come first: rate error, gyro, gyro change and previous action.

    They hide the commands that a delayed motor has yet to follow, and where the stick is going. So these follow:
    setpoint change, smoothed gyro change, and the action's differences between rotors over a short and a long time.
    """
    gyro_change = (gyro - memory.gyro) / CHANGE_SCALE
    setpoint_change = (setpoints - memory.setpoints) / CHANGE_SCALE
    differences = previous_actions - previous_actions.sum(axis=1, keepdims=True) / previous_actions.shape[1]
    smoothed = (
        memory.smooth_change + response(GYRO_MEMORY) * (gyro_change - memory.smooth_change),
        memory.recent + response(SHORT_MEMORY) * (differences - memory.recent),
        memory.lasting + response(LONG_MEMORY) * (differences - memory.lasting),
    )
    papers = (setpoints - gyro) / RATE_SCALE, gyro / RATE_SCALE, gyro_change, previous_actions
    observations = namespace(gyro).concatenate((*papers, setpoint_change, *smoothed), axis=1, dtype=np.float32)
    return Memory(setpoints, gyro, *smoothed), observations


class Observer:
    """Builds observations tick by tick, for many vehicles."""

    def __init__(self, setpoints: Floats, gyro: Floats, rotors: int) -> None:
        self._memory = Memory.at_start(setpoints, gyro, rotors)

    def __call__(self, setpoints: Floats, gyro: Floats, previous_actions: Floats) -> Floats:
        self._memory, observations = observe(self._memory, setpoints, gyro, previous_actions)
        return observations


def hover_throttle(airframe: Airframe) -> float:
    return airframe.motor.command_for(airframe.hover_speed)


def mix(actions: Floats, throttle: float | Floats) -> Floats:
    """Motor commands in [0, 1] from actions in [-1, 1]. Differences between rotors come before throttle."""
    above_least = (actions - actions.min(axis=-1, keepdims=True)) / 2
    return above_least + throttle * (1 - above_least.max(axis=-1, keepdims=True))


def tracking_reward(errors: Floats) -> Floats:
    """The geometric mean over the last axis of 70 / (70 + |error|)."""
    return np.cbrt((HALF_REWARD_ERROR / (HALF_REWARD_ERROR + np.abs(errors))).prod(axis=-1))
