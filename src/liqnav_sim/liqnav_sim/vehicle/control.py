"""The autopilot: a velocity loop that asks for thrust and body rates, over a rate loop that drives the motors."""

import math
from collections.abc import Sequence

import numpy as np

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.geometry import Command, Vector3
from liqnav_sim.vehicle.state import VehicleState, along, clamped

MAX_VELOCITY_INTEGRAL = 1.0  # m/s²
MAX_RATE_INTEGRAL = 20.0  # rad/s²
MAX_VERTICAL_ACCELERATION = 0.5 * GRAVITY


class VelocityLoop:
    def __init__(self, airframe: Airframe, dt: float) -> None:
        gains = airframe.gains
        self._mass, self._gain, self._attitude_gain = airframe.mass, gains.velocity, gains.attitude
        self._integral_gain = gains.velocity_integral * dt
        self._drags = [drag / airframe.mass for drag in airframe.drag]
        self._max_lean = math.tan(math.radians(gains.max_tilt_deg))
        self._integral = [0.0, 0.0, 0.0]

    def trim_for(self, wind: Sequence[float]) -> None:
        """As after a long hover in this steady wind."""
        self._integral = [-drag * speed for drag, speed in zip(self._drags, wind, strict=True)]

    def update(self, command: Command, state: VehicleState) -> tuple[float, Vector3]:
        """Total thrust in newtons, and body rates in rad/s."""
        ahead, leftward, upward, yaw_rate = command
        axes, velocity, (cos, sin, _) = state.axes, state.velocity, state.level_axes[0]
        x = self._acceleration(0, cos * ahead - sin * leftward, velocity[0])
        y = self._acceleration(1, sin * ahead + cos * leftward, velocity[1])
        z = self._acceleration(2, upward, velocity[2])
        z = GRAVITY + clamped(z, -MAX_VERTICAL_ACCELERATION, MAX_VERTICAL_ACCELERATION)
        if (excess_tilt := math.hypot(x, y) / (self._max_lean * z)) > 1:
            x, y = x / excess_tilt, y / excess_tilt
        forward, left, up = along(axes, (x, y, z))
        lean_gain = self._attitude_gain / math.hypot(forward, left, up)
        # Yaw is about the world's vertical, so that turning while tilted does not change the tilt.
        roll, pitch, yaw = along(axes, (0.0, 0.0, yaw_rate))
        return self._mass * max(up, 0.0), (roll - lean_gain * left, pitch + lean_gain * forward, yaw)

    def _acceleration(self, axis: int, wanted: float, speed: float) -> float:
        integral = self._integral[axis] + self._integral_gain * (wanted - speed)
        self._integral[axis] = integral = clamped(integral, -MAX_VELOCITY_INTEGRAL, MAX_VELOCITY_INTEGRAL)
        return self._gain * (wanted - speed) + integral + self._drags[axis] * speed


class RateLoop:
    """A PID on body rates, and the mixer."""

    def __init__(self, airframe: Airframe, dt: float) -> None:
        gains = airframe.gains
        self._inertia, self._gains = airframe.inertia, gains.rate
        self._integral_gain, self._damping = gains.rate_integral * dt, gains.rate_derivative / dt
        self._mixer: list[list[float]] = (np.linalg.pinv(airframe.allocation()) / airframe.max_rotor_thrust).tolist()
        self._integral = [0.0, 0.0, 0.0]
        self._previous: Vector3 = (0.0, 0.0, 0.0)

    def update(self, thrust: float, wanted: Vector3, measured: Vector3) -> list[float]:
        """One command for each motor, as a share of its top speed."""
        roll = self._torque(0, wanted[0], measured[0])
        pitch = self._torque(1, wanted[1], measured[1])
        yaw = self._torque(2, wanted[2], measured[2])
        self._previous = measured
        return [math.sqrt(clamped(a * thrust + b * roll + c * pitch + d * yaw, 0.0, 1.0)) for a, b, c, d in self._mixer]

    def _torque(self, axis: int, wanted: float, rate: float) -> float:
        integral = self._integral[axis] + self._integral_gain * (wanted - rate)
        self._integral[axis] = integral = clamped(integral, -MAX_RATE_INTEGRAL, MAX_RATE_INTEGRAL)
        damping = self._damping * (rate - self._previous[axis])
        return self._inertia[axis] * (self._gains[axis] * (wanted - rate) + integral - damping)
