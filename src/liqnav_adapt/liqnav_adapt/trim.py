"""The steady actions that hold a vehicle with unequal motors level.

An odd actor can hold them only through its own past actions, or by keeping an error. The trim is added to its
output and taken from the actions that it observes, and the actor flies as if the motors were equal.
"""

import numpy as np
from scipy.optimize import least_squares

from liqnav_adapt.learn.experience import Trajectory
from liqnav_adapt.loop import hover_throttle, mix, steady_observation
from liqnav_adapt.plant import Dynamics
from liqnav_core.airframe import Airframe
from liqnav_core.gap import Gap
from liqnav_core.geometry import Floats

MAX_TRIM = 0.3


def find_trim(airframe: Airframe, gap: Gap) -> Floats:
    dynamics, throttle = Dynamics.of(airframe, gap), hover_throttle(airframe)

    def imbalance(actions: Floats) -> Floats:
        speeds = airframe.motor.speed_share(mix(actions, throttle))
        return np.append(dynamics.rate_change(speeds, 0 * speeds, np.zeros(3)), 1e-3 * actions)

    trim = least_squares(imbalance, np.zeros(len(airframe.rotors))).x
    return (trim - trim.mean()).clip(-MAX_TRIM, MAX_TRIM)


def without_trim(trajectory: Trajectory, trim: Floats) -> Trajectory:
    """A flight as the actor within a trimmed network saw it."""
    observations = trajectory.observations - steady_observation(trim)
    return trajectory._replace(observations=observations, actions=trajectory.actions - trim)
