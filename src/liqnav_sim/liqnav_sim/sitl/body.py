"""The plant under an outside autopilot: motor commands in, and what its IMU feels out."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.disturbances import BLOCK, Gyro, Turbulence
from liqnav_core.gap import DelayLine, Gap
from liqnav_core.geometry import Vector3
from liqnav_sim.vehicle.physics import Multirotor
from liqnav_sim.vehicle.state import VehicleState, along

GYRO_NOISE, ACCELEROMETER_NOISE = 0.1, 0.05  # °/s and m/s²; an autopilot takes a sensor with none for stuck
MOST_FORCE = 15 * GRAVITY  # an accelerometer's range


class Body:
    """It stands on level `ground`, and cannot sink below that. `gyro` and `force` are about forward, left and up."""

    def __init__(self, airframe: Airframe, gap: Gap, rate: int) -> None:
        self._airframe, self._rate, plant = airframe, rate, gap.applied_to(airframe)
        self._gap = gap.model_copy(update={"gyro_noise_deg": tuple(np.maximum(plant.gyro_noise_deg, GYRO_NOISE))})
        self._curve = [term / sum(plant.motor.speed_curve) for term in plant.motor.speed_curve]
        self.multirotor = Multirotor(airframe, rate, gap)
        self.reset((0.0, 0.0, 0.0), 0.0, np.random.default_rng(0))

    @property
    def state(self) -> VehicleState:
        return self.multirotor.state

    @property
    def is_on_the_ground(self) -> bool:
        return self.state.position[2] <= self.ground

    def reset(self, position: Sequence[float], yaw: float, rng: Generator) -> None:
        """In a hover."""
        self.multirotor.reset(position, yaw)
        self.ground, self._rng, self._steps = -math.inf, rng, 0
        self._delay = DelayLine(
            self.multirotor.airframe.motor.delay, np.array(self.multirotor.rotor_speeds), self._rate
        )
        self._read_gyro = Gyro(self._airframe, self._gap, 1, rng, self._rate)
        self._gusts = Turbulence(self._gap, 1, rng, self._rate)
        self._sense(self.state.velocity)

    def stand(self, ground: float) -> None:
        """Straight below, with its motors off."""
        self.ground = ground
        self._settle(self.state, [0.0] * len(self.multirotor.rotor_speeds))

    def step(self, commands: Sequence[float]) -> None:
        """Each motor's command is in [0, 1]."""
        before = self.state
        idle, linear, square = self._curve  # in plain floats, for speed; a motor that is off stands still
        speeds = [idle + u * (linear + square * u) if u > 0 else 0.0 for u in commands]
        self.multirotor.step(self._delay(np.array(speeds)).tolist(), self._gusts()[0].tolist())
        if self.is_on_the_ground:
            self._settle(before, self.multirotor.rotor_speeds)
        self._sense(before.velocity)

    def _settle(self, over: VehicleState, rotor_speeds: list[float]) -> None:
        self.multirotor.reset((*over.position[:2], self.ground), over.yaw)
        self.multirotor.rotor_speeds = rotor_speeds

    def _sense(self, old_velocity: Vector3) -> None:
        if self._steps % BLOCK == 0:
            self._noise = (ACCELEROMETER_NOISE * self._rng.standard_normal((BLOCK, 3))).tolist()
        (d, e, f), state, rate = self._noise[self._steps % BLOCK], self.state, self._rate
        (vx, vy, vz), (ox, oy, oz) = state.velocity, old_velocity
        x, y, z = along(state.axes, ((vx - ox) * rate, (vy - oy) * rate, min((vz - oz) * rate + GRAVITY, MOST_FORCE)))
        reading = self._read_gyro(np.degrees([state.rates]), np.array([self.multirotor.rotor_speeds]))
        self.gyro: Vector3 = tuple(np.radians(reading[0]).tolist())
        self.force: Vector3 = x + d, y + e, z + f
        self._steps += 1
