"""PidVehicle's body and loops in C, which can fly a whole frame's ticks in one call."""

import ctypes
import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.geometry import Command, Vector3
from liqnav_sim.render.binding import kernel
from liqnav_sim.timing import TICK_RATE
from liqnav_sim.vehicle.control import MAX_RATE_INTEGRAL, MAX_VELOCITY_INTEGRAL, MAX_VERTICAL_ACCELERATION
from liqnav_sim.vehicle.state import VehicleState
from liqnav_sim.vehicle.track import VELOCITY_AND_RATES, WIDTH, YAW, Track, state_of

# These mirror kernel/rotorcraft.c.
MAX_ROTORS, INTEGRALS = 16, 9
MOST_TICKS = TICK_RATE


class CompiledVehicle:
    def __init__(self, airframe: Airframe) -> None:
        self.airframe, gains, allocation = airframe, airframe.gains, airframe.allocation()
        most, lean = airframe.max_rotor_thrust, math.tan(math.radians(gains.max_tilt_deg))
        rotors = (
            [[most, *rotor.position] for rotor in airframe.rotors],
            allocation[3],
            np.linalg.pinv(allocation) / most,
        )
        constants = (
            (1 / TICK_RATE, GRAVITY, airframe.mass, *airframe.inertia, *airframe.drag),
            1 - math.exp(-1 / (TICK_RATE * airframe.motor.lag)),
            (gains.velocity, gains.velocity_integral, MAX_VELOCITY_INTEGRAL, MAX_VERTICAL_ACCELERATION, lean),
            (gains.attitude, *gains.rate, gains.rate_integral, MAX_RATE_INTEGRAL, gains.rate_derivative),
            len(airframe.rotors),
            np.pad(np.column_stack(rotors), ((0, MAX_ROTORS - len(airframe.rotors)), (0, 0))).ravel(),
        )
        self._craft = np.hstack(constants).tobytes()
        self._inputs = (ctypes.c_double * 7)()
        self._rows = np.zeros((1 + MOST_TICKS, WIDTH + INTEGRALS + MAX_ROTORS))  # now, and then what was foreseen
        self._address = self._rows.ctypes.data
        self._rest((0.0, 0.0, 0.0), 0.0, (0.0, 0.0, 0.0))

    def reset(self, position: Sequence[float], yaw: float, rng: Generator, wind: Vector3) -> None:
        self._rest(position, yaw, wind)

    def step(self, command: Command, wind: Vector3) -> None:
        if not self._halted:
            self._fly(command, wind, 1)
            self.go_on(1)

    def halt(self) -> None:
        self._rows[0, VELOCITY_AND_RATES], self._halted = 0, True
        self.go_on(0)

    def foresee(self, command: Command, wind: Vector3, ticks: int) -> Track:
        """The states after each of up to this many more ticks. It stays where it is, until `go_on`."""
        self._fly(command, wind, ticks := min(ticks, MOST_TICKS))
        return Track(self._rows[1 : 1 + ticks])

    def go_on(self, ticks: int) -> None:
        """Along what was foreseen."""
        self._rows[0] = row = self._rows[ticks]
        self.state = state_of(row)

    def _fly(self, command: Command, wind: Vector3, ticks: int) -> None:
        self._inputs[:] = [*command, *wind]
        kernel().rotorcraft_fly(self._craft, self._inputs, self._address, ticks)

    def _rest(self, position: Sequence[float], yaw: float, wind: Vector3) -> None:
        level, airframe = VehicleState.level((0, 0, 0), yaw, (0, 0, 0), 0), self.airframe
        row, self._halted = self._rows[0], False
        row[:], row[YAW], row[-MAX_ROTORS:] = 0, level.yaw, airframe.hover_speed
        sign = math.copysign(1, level.quaternion[3 if math.cos(yaw) > -0.5 else 2])  # as PyBullet chooses it
        row[: VELOCITY_AND_RATES.start] = np.hstack([position, np.multiply(sign, level.quaternion), *level.axes])
        row[WIDTH : WIDTH + 3] = -np.multiply(airframe.drag, wind) / airframe.mass
        self.go_on(0)
