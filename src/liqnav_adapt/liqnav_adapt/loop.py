"""What surrounds a rate controller: its observation, the mixer and the reward."""

import math

import numpy as np

from liqnav_core.airframe import Airframe
from liqnav_core.gap import RATE_LOOP_HZ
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
    differences = actions - actions.mean()
    return np.concatenate((np.zeros(9), actions, np.zeros(6), differences, differences))


def _response(lag: float) -> float:
    return 1 - math.exp(-1 / (RATE_LOOP_HZ * lag))


class Observer:
    """Builds observations tick by tick, for many vehicles.

    The paper's values come first: rate error, gyro, gyro change and previous action. They hide the commands that a
    delayed motor has yet to follow, and where the stick is going. So these follow: setpoint change, smoothed gyro
    change, and the action's differences between rotors smoothed over a short and a long time.
    """

    def __init__(self, setpoints: Floats, gyro: Floats, rotors: int) -> None:
        self._setpoints, self._gyro = setpoints, gyro
        self._smooth_change = np.zeros_like(gyro)
        self._recent = self._lasting = np.zeros((len(gyro), rotors))
        self._centring = np.eye(rotors) - 1 / rotors

    def __call__(self, setpoints: Floats, gyro: Floats, previous_actions: Floats) -> Floats:
        gyro_change = (gyro - self._gyro) / CHANGE_SCALE
        setpoint_change = (setpoints - self._setpoints) / CHANGE_SCALE
        self._setpoints, self._gyro = setpoints, gyro
        differences = previous_actions @ self._centring
        self._smooth_change = self._smooth_change + _response(GYRO_MEMORY) * (gyro_change - self._smooth_change)
        self._recent = self._recent + _response(SHORT_MEMORY) * (differences - self._recent)
        self._lasting = self._lasting + _response(LONG_MEMORY) * (differences - self._lasting)
        papers = (setpoints - gyro) / RATE_SCALE, gyro / RATE_SCALE, gyro_change, previous_actions
        added = setpoint_change, self._smooth_change, self._recent, self._lasting
        return np.concatenate((*papers, *added), axis=1, dtype=np.float32)


class ObserverSlopes:
    """`Observer` run backwards, from the last tick to the first."""

    def __init__(self, count: int, rotors: int) -> None:
        self._rotors = rotors
        self._smooth_change = self._later_change = np.zeros((count, 3))
        self._recent = self._lasting = np.zeros((count, rotors))
        self._centring = np.eye(rotors) - 1 / rotors

    def __call__(self, slopes: Floats) -> tuple[Floats, Floats]:
        """From a scalar's slope at an observation, its slopes at that tick's gyro and at the previous actions."""
        rotors = self._rotors
        smooth, short, long = map(_response, (GYRO_MEMORY, SHORT_MEMORY, LONG_MEMORY))
        self._smooth_change = (1 - smooth) * self._smooth_change + slopes[:, 12 + rotors : 15 + rotors]
        self._recent = (1 - short) * self._recent + slopes[:, -2 * rotors : -rotors]
        self._lasting = (1 - long) * self._lasting + slopes[:, -rotors:]
        change = (slopes[:, 6:9] + smooth * self._smooth_change) / CHANGE_SCALE
        at_gyro = (slopes[:, 3:6] - slopes[:, :3]) / RATE_SCALE + change - self._later_change
        self._later_change = change
        return at_gyro, slopes[:, 9 : 9 + rotors] + (short * self._recent + long * self._lasting) @ self._centring


def hover_throttle(airframe: Airframe) -> float:
    return airframe.motor.command_for(airframe.hover_speed)


def mix(actions: Floats, throttle: float | Floats) -> Floats:
    """Motor commands in [0, 1] from actions in [-1, 1]. Differences between rotors come before throttle."""
    above_least = (actions - actions.min(axis=-1, keepdims=True)) / 2
    return above_least + throttle * (1 - above_least.max(axis=-1, keepdims=True))


def mix_jacobian(actions: Floats, throttle: float) -> Floats:
    """[..., commands, actions]."""
    each = np.eye(actions.shape[-1])
    least, most = each[actions.argmin(axis=-1)][..., None, :], each[actions.argmax(axis=-1)][..., None, :]
    return (each - least - throttle * (most - least)) / 2


def tracking_reward(errors: Floats) -> Floats:
    """The geometric mean over the last axis of 70 / (70 + |error|)."""
    return np.cbrt((HALF_REWARD_ERROR / (HALF_REWARD_ERROR + np.abs(errors))).prod(axis=-1))
