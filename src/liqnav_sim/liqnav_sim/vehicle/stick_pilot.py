"""The simulator's velocity loop on the sticks of a flight controller that holds only rates, at 720 Hz."""

import math

import numpy as np

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Command, Floats, Vector3
from liqnav_sim.vehicle.control import VelocityLoop
from liqnav_sim.vehicle.state import VehicleState, along

STICK_RESPONSE = 1 - math.exp(-1 / (RATE_LOOP_HZ * 0.02))  # as a receiver smooths steps
THROTTLE_BANDWIDTH = 12.0  # rad/s
CENTRED = (0.0, 0.0, 0.0)


class StickPilot:
    def __init__(self, airframe: Airframe, wind: Vector3) -> None:
        commands = np.linspace(0, 1, 257)
        thrusts = len(airframe.rotors) * airframe.max_rotor_thrust * airframe.motor.speed_share(commands) ** 2
        self._curve, self._mass, self._thrust, self._trim = (thrusts, commands), airframe.mass, 0.0, 0.0
        self._velocity_loop = VelocityLoop(airframe, 1 / RATE_LOOP_HZ)
        self._velocity_loop.trim_for(wind)
        self.setpoint: Floats = np.zeros(3)

    def sticks(self, command: Command, state: VehicleState, added: Vector3) -> tuple[list[float], float]:
        """Rates in °/s, and the throttle."""
        self._thrust, rates = self._velocity_loop.update(command, state)
        self.setpoint = self.setpoint + STICK_RESPONSE * (np.degrees(rates) + added - self.setpoint)
        return self.setpoint.tolist(), float(np.interp(self._thrust + self._trim, *self._curve))

    def feel(self, before: VehicleState, after: VehicleState) -> None:
        """The mixer adds thrust whenever the actions differ, so the throttle is trimmed by the accelerometer."""
        x, y, z = ((new - old) * RATE_LOOP_HZ for new, old in zip(after.velocity, before.velocity, strict=True))
        felt = self._mass * along(after.axes, (x, y, z + GRAVITY))[2]
        trim = self._trim + THROTTLE_BANDWIDTH / RATE_LOOP_HZ * (self._thrust - felt)
        self._trim = min(max(trim, -self._thrust), self._mass * GRAVITY)
