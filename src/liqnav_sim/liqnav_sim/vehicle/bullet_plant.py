"""Multirotors in PyBullet across a reality gap, driven by raw motor commands at the rate loop's frequency."""

import numpy as np

from liqnav_core.airframe import Airframe
from liqnav_core.disturbances import Gyro, Turbulence
from liqnav_core.gap import RATE_LOOP_HZ, DelayLine, Gap
from liqnav_core.geometry import Floats
from liqnav_sim.vehicle.physics import Multirotor


class BulletPlant:
    """Each vehicle flies free in an empty world of its own. Rates are in °/s about the body axes."""

    def __init__(self, airframe: Airframe, gap: Gap) -> None:
        self.airframe, self.gap = airframe, gap
        gap.gains_for(airframe)  # a gap for another number of rotors is refused at once
        self._vehicles: list[Multirotor] = []

    def reset(self, count: int, rng: np.random.Generator) -> None:
        del self._vehicles[count:]
        while len(self._vehicles) < count:
            self._vehicles.append(Multirotor(self.airframe, RATE_LOOP_HZ, self.gap))
        for vehicle in self._vehicles:
            vehicle.reset((0.0, 0.0, 0.0), 0.0)
        self._read_gyro, self._gusts = Gyro(self.airframe, self.gap, count, rng), Turbulence(self.gap, count, rng)
        self._sense()
        self._delay = DelayLine(self.gap.applied_to(self.airframe).motor.delay, self.rotor_speeds)

    def step(self, motor_commands: Floats) -> None:
        wanted = self._delay(self.airframe.motor.speed_share(motor_commands))
        for vehicle, speeds, gust in zip(self._vehicles, wanted.tolist(), self._gusts().tolist(), strict=True):
            vehicle.step(speeds, gust)
        self._sense()

    def _sense(self) -> None:
        self.rates: Floats = np.degrees([vehicle.state.rates for vehicle in self._vehicles])
        self.rotor_speeds: Floats = np.array([vehicle.rotor_speeds for vehicle in self._vehicles])
        self.gyro = self._read_gyro(self.rates, self.rotor_speeds)
