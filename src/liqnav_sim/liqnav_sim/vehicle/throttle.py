"""The throttle stick, for a flight controller that holds only rates."""

import numpy as np

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_sim.vehicle.state import VehicleState, along

BANDWIDTH = 12.0  # rad/s


class Throttle:
    """A mixer adds thrust whenever the motors differ, so the throttle is trimmed by the accelerometer."""

    def __init__(self, airframe: Airframe, dt: float) -> None:
        commands = np.linspace(0, 1, 257)
        thrusts = len(airframe.rotors) * airframe.max_rotor_thrust * airframe.motor.speed_share(commands) ** 2
        self._curve, self._mass, self._dt, self._trim = (thrusts, commands), airframe.mass, dt, 0.0

    def setting_for(self, thrust: float) -> float:
        return float(np.interp(thrust + self._trim, *self._curve))

    def trim(self, wanted: float, before: VehicleState, after: VehicleState) -> None:
        x, y, z = ((new - old) / self._dt for new, old in zip(after.velocity, before.velocity, strict=True))
        felt = self._mass * along(after.axes, (x, y, z + GRAVITY))[2]
        self._trim = min(max(self._trim + BANDWIDTH * self._dt * (wanted - felt), -wanted), self._mass * GRAVITY)
