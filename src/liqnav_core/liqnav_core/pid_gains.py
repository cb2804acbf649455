"""The firmware's fallback PID: from an airframe's own rate gains, in action per °/s with time in ticks."""

import numpy as np

from liqnav_core.airframe import Airframe
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Floats

INTEGRAL_TIME = 0.3  # s; it must level unequal motors, which an airframe's own integral gain is too slow for
DERIVATIVE_LAG = 0.005  # s; it hides the motors' vibration


def axis_directions(airframe: Airframe) -> Floats:
    """[3, rotors]: the actions that turn the vehicle about one axis alone."""
    directions = np.linalg.pinv(airframe.allocation())[:, 1:].T
    return directions / np.abs(directions).max(axis=1, keepdims=True)


def fallback_gains(airframe: Airframe) -> Floats:
    """[5, 3]: proportional, integral, derivative, feed-forward and the derivative's lag, for each axis."""
    motor, gains = airframe.motor, airframe.gains
    speeding = motor.speed_share_slope(np.array(motor.command_for(airframe.hover_speed)))
    thrust_per_action = airframe.max_rotor_thrust * airframe.hover_speed * speeding
    torques = (airframe.allocation()[1:] * axis_directions(airframe)).sum(axis=1) * thrust_per_action
    # The rotors' kick makes a real vehicle yaw at once, and a derivative on that oscillates.
    derivative = gains.rate_derivative * RATE_LOOP_HZ * np.array([1, 1, 0])
    terms = gains.rate, np.divide(gains.rate, INTEGRAL_TIME * RATE_LOOP_HZ), derivative, derivative
    in_actions = np.array(np.broadcast_arrays(*terms)) / np.degrees(torques / airframe.inertia)
    return np.vstack((in_actions, np.full(3, DERIVATIVE_LAG * RATE_LOOP_HZ)))
