"""A PID with a filtered derivative and stick feed-forward, as racing firmware has."""

from typing import NamedTuple

import numpy as np

from liqnav_adapt.learn.rollout import Policy
from liqnav_adapt.loop import CHANGE_SCALE, RATE_SCALE
from liqnav_core.airframe import Airframe
from liqnav_core.geometry import Floats
from liqnav_core.pid_gains import axis_directions, fallback_gains

TERMS = ("proportional", "integral", "derivative", "feed_forward", "derivative_lag")
MAX_INTEGRAL = 0.2  # of action


class Pid(NamedTuple):
    gains: Floats  # [5, 3]: TERMS by axis, in action per °/s with time in ticks
    directions: Floats  # [3, rotors]

    @classmethod
    def fallback(cls, airframe: Airframe) -> "Pid":
        """The firmware's own, which flies until a graph does."""
        return cls(fallback_gains(airframe), axis_directions(airframe))

    def act(self, state: tuple[Floats, Floats], observations: Floats) -> tuple[tuple[Floats, Floats], Floats]:
        """The state is the integral and the gyro's smoothed change."""
        proportional, integral, derivative, feed_forward, lag = self.gains
        (summed, smooth_change), rotors = state, self.directions.shape[1]
        error, gyro_change = observations[:, :3] * RATE_SCALE, observations[:, 6:9] * CHANGE_SCALE
        setpoint_change = observations[:, 9 + rotors : 12 + rotors] * CHANGE_SCALE
        summed = (summed + integral * error).clip(-MAX_INTEGRAL, MAX_INTEGRAL)
        smooth_change = smooth_change + (gyro_change - smooth_change) / (1 + lag)
        demand = proportional * error + summed - derivative * smooth_change + feed_forward * setpoint_change
        actions = demand @ self.directions
        # Only differences between rotors count, so centring them saturates last.
        centred = actions - (actions.max(axis=1) + actions.min(axis=1))[:, None] / 2
        return (summed, smooth_change), centred.clip(-1, 1)

    def start(self) -> Policy:
        state: tuple[Floats, Floats] = np.zeros(3), np.zeros(3)

        def policy(observations: Floats) -> Floats:
            nonlocal state
            state, actions = self.act(state, observations)
            return actions

        return policy

    def table(self) -> dict[str, list[float]]:
        return dict(zip(TERMS, self.gains.tolist(), strict=True))
