"""The plant under an outside autopilot: motor commands in, and what its IMU feels out."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.gap import RATE_LOOP_HZ, DelayLine, Gap
from liqnav_core.geometry import Vector3
from liqnav_sim.vehicle.physics import Multirotor
from liqnav_sim.vehicle.state import VehicleState, along

GYRO_NOISE, ACCELEROMETER_NOISE = 0.1, 0.05  # °/s and m/s²; an autopilot takes a sensor with none for stuck
MOST_FORCE = 15 * GRAVITY  # an accelerometer's range
BLOCK = 512  # steps of noise drawn at once


class Body:
    """It stands on level `ground`, and cannot sink below that. `gyro` and `force` are about forward, left and up."""

    def __init__(self, airframe: Airframe, gap: Gap, rate: int) -> None:
        self._gap, self._rate, plant = gap, rate, gap.applied_to(airframe)
        self._curve = [term / sum(plant.motor.speed_curve) for term in plant.motor.speed_curve]
        self.multirotor = Multirotor(plant, rate, gap.gains_for(airframe))
        self._deviations = [*np.radians(np.maximum(plant.gyro_noise_deg, GYRO_NOISE)), *[ACCELEROMETER_NOISE] * 3]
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
        self.ground, self._rng, self._steps, self._phases = -math.inf, rng, 0, rng.uniform(0, math.tau, 3)
        self._delay = DelayLine(self._gap.delay * self._rate / RATE_LOOP_HZ, np.array(self.multirotor.rotor_speeds))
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
        self.multirotor.step(self._delay(np.array(speeds)).tolist() if self._gap.delay else speeds)
        if self.is_on_the_ground:
            self._settle(before, self.multirotor.rotor_speeds)
        self._sense(before.velocity)

    def _settle(self, over: VehicleState, rotor_speeds: list[float]) -> None:
        self.multirotor.reset((*over.position[:2], self.ground), over.yaw)
        self.multirotor.rotor_speeds = rotor_speeds

    def _sense(self, old_velocity: Vector3) -> None:
        if self._steps % BLOCK == 0:
            noise = self._deviations * self._rng.standard_normal((BLOCK, 6))
            turns = math.tau * self._gap.vibration_hz * (self._steps + np.arange(BLOCK)[:, None]) / self._rate
            noise[:, :3] += math.radians(self._gap.vibration_deg) * np.sin(turns + self._phases)
            self._noise = noise.tolist()
        (a, b, c, d, e, f), state, rate = self._noise[self._steps % BLOCK], self.state, self._rate
        (vx, vy, vz), (ox, oy, oz), (p, q, r) = state.velocity, old_velocity, state.rates
        x, y, z = along(state.axes, ((vx - ox) * rate, (vy - oy) * rate, min((vz - oz) * rate + GRAVITY, MOST_FORCE)))
        self.gyro: Vector3 = p + a, q + b, r + c
        self.force: Vector3 = x + d, y + e, z + f
        self._steps += 1
