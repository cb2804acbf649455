"""An airframe as PX4 and ArduPilot model it: a thrust curve, and gains from rate errors to shares of full thrust."""

from typing import NamedTuple

import numpy as np

from liqnav_core.airframe import Airframe
from liqnav_core.geometry import Floats
from liqnav_core.pid_gains import INTEGRAL_TIME, axis_directions

SLOPE_STEP = 1e-3


class Tuning(NamedTuple):
    """The gains are for roll, pitch and yaw, in rad/s, and for a mixer whose largest entry is 1."""

    expo: float  # thrust is expo·u² + (1 − expo)·u, for u from idle to full
    hover: float
    proportional: Floats
    integral: Floats
    derivative: Floats


def tuning_for(airframe: Airframe, idle: float = 0.0) -> Tuning:
    """From its own loops' gains. `idle` is the least command that the autopilot gives a motor in flight."""
    motor, gains = airframe.motor, airframe.gains

    def thrust(share: Floats) -> Floats:
        return motor.speed_share(idle + (1 - idle) * share) ** 2

    shares = np.linspace(0, 1, 33)
    bend = shares**2 - shares
    expo = float(np.clip(bend @ (thrust(shares) - shares) / (bend @ bend), 0, 1))
    at = (motor.command_for(airframe.hover_speed) - idle) / (1 - idle)
    slope = np.diff(thrust(np.array([at, at + SLOPE_STEP])))[0] / SLOPE_STEP / (2 * expo * at + 1 - expo)
    torques = (airframe.allocation()[1:] * axis_directions(airframe)).sum(axis=1) * airframe.max_rotor_thrust * slope
    per_acceleration = np.divide(airframe.inertia, torques)
    proportional = gains.rate * per_acceleration
    derivative = gains.rate_derivative * per_acceleration
    return Tuning(expo, expo * at**2 + (1 - expo) * at, proportional, proportional / (2 * INTEGRAL_TIME), derivative)
