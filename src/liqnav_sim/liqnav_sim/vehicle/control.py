"""The autopilot: a velocity loop that asks for thrust and body rates, over a rate loop that drives the motors."""

import math

import numpy as np

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.geometry import Command, Vector3
from liqnav_sim.vehicle.state import VehicleState, along

MAX_VELOCITY_INTEGRAL = 1.0  # m/s²
MAX_RATE_INTEGRAL = 20.0  # rad/s²
MAX_VERTICAL_ACCELERATION = 0.5 * GRAVITY


def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


class VelocityLoop:
    def __init__(self, airframe: Airframe, dt: float) -> None:
        self._airframe, self._dt = airframe, dt
        self._max_lean = math.tan(math.radians(airframe.gains.max_tilt_deg))
        self._integral = [0.0, 0.0, 0.0]

    def update(self, command: Command, state: VehicleState) -> tuple[float, Vector3]:
        """Total thrust in newtons, and body rates in rad/s."""
        airframe, gains = self._airframe, self._airframe.gains
        cos, sin, _ = state.level_axes[0]
        wanted = (cos * command.forward - sin * command.left, sin * command.forward + cos * command.left, command.up)
        acceleration = []
        for axis in range(3):
            error = wanted[axis] - state.velocity[axis]
            self._integral[axis] = _within(
                self._integral[axis] + gains.velocity_integral * error * self._dt, MAX_VELOCITY_INTEGRAL
            )
            against_drag = airframe.drag[axis] * state.velocity[axis] / airframe.mass
            acceleration.append(gains.velocity * error + self._integral[axis] + against_drag)

        x, y, z = acceleration
        z = GRAVITY + _within(z, MAX_VERTICAL_ACCELERATION)
        within_tilt = min(1.0, self._max_lean * z / max(math.hypot(x, y), 1e-9))
        forward, left, up = along(state.axes, (x * within_tilt, y * within_tilt, z))
        lean_gain = gains.attitude / math.hypot(forward, left, up)
        # Yaw is about the world's vertical, so that turning while tilted does not change the tilt.
        roll, pitch, yaw = along(state.axes, (0.0, 0.0, command.yaw_rate))
        return airframe.mass * max(up, 0.0), (roll - lean_gain * left, pitch + lean_gain * forward, yaw)


class RateLoop:
    """A PID on body rates, and the mixer."""

    def __init__(self, airframe: Airframe, dt: float) -> None:
        self._airframe, self._dt = airframe, dt
        self._mixer: list[list[float]] = (np.linalg.pinv(airframe.allocation()) / airframe.max_rotor_thrust).tolist()
        self._integral = [0.0, 0.0, 0.0]
        self._previous: Vector3 = (0.0, 0.0, 0.0)

    def update(self, thrust: float, wanted: Vector3, measured: Vector3) -> list[float]:
        """One command for each motor, as a share of its top speed."""
        gains, torques = self._airframe.gains, []
        for axis in range(3):
            error = wanted[axis] - measured[axis]
            self._integral[axis] = _within(
                self._integral[axis] + gains.rate_integral * error * self._dt, MAX_RATE_INTEGRAL
            )
            damping = gains.rate_derivative * (measured[axis] - self._previous[axis]) / self._dt
            torques.append(self._airframe.inertia[axis] * (gains.rate[axis] * error + self._integral[axis] - damping))
        self._previous = measured
        roll, pitch, yaw = torques
        shares = (row[0] * thrust + row[1] * roll + row[2] * pitch + row[3] * yaw for row in self._mixer)
        return [math.sqrt(min(max(share, 0.0), 1.0)) for share in shares]
