"""The rate-only model of a multirotor, for many vehicles at once. Rates are in °/s about the body axes."""

import math
from typing import Protocol

import numpy as np

from liqnav_core.airframe import Airframe
from liqnav_core.gap import RATE_LOOP_HZ, DelayLine, Gap, Gyro
from liqnav_core.geometry import Floats

NO_GAP = Gap()
_NEXT, _AFTER_NEXT = np.array([1, 2, 0]), np.array([2, 0, 1])


class Plant(Protocol):
    """Vehicles that take motor commands once a tick. A controller sees `gyro`; the rest is for measuring."""

    airframe: Airframe
    gyro: Floats  # [count, 3]
    rates: Floats  # [count, 3]
    rotor_speeds: Floats  # [count, rotors], as shares of the top speed

    def reset(self, count: int, rng: np.random.Generator) -> None:
        """Start `count` vehicles at rest, with their rotors at hover speed."""

    def step(self, motor_commands: Floats) -> None:
        """Advance one tick. Commands are [count, rotors], in [0, 1]."""


class Dynamics:
    """Euler's equations for one airframe across one gap."""

    def __init__(self, airframe: Airframe, gap: Gap) -> None:
        actual = gap.applied_to(airframe)
        inertia = np.array(actual.inertia)
        torques = airframe.allocation()[1:] * gap.gains_for(airframe) * airframe.max_rotor_thrust
        self.motor_response = 1 - math.exp(-1 / (RATE_LOOP_HZ * actual.motor.lag))
        self._push = np.degrees(torques.T / inertia) / RATE_LOOP_HZ
        self._coupling = np.radians((inertia[_NEXT] - inertia[_AFTER_NEXT]) / inertia) / RATE_LOOP_HZ

    def rate_change(self, rotor_speeds: Floats, rates: Floats) -> Floats:
        """Over one tick."""
        gyroscopic = self._coupling * rates.take(_NEXT, -1) * rates.take(_AFTER_NEXT, -1)
        return (rotor_speeds * rotor_speeds) @ self._push + gyroscopic

    def rate_change_slopes(self, rotor_speeds: Floats, rates: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """From a scalar's slope at `rate_change`, its slopes at the rotor speeds and at the rates."""
        coupled = self._coupling * slopes
        at_rates = coupled.take(_NEXT, -1) * rates.take(_AFTER_NEXT, -1)
        at_rates += coupled.take(_AFTER_NEXT, -1) * rates.take(_NEXT, -1)
        return 2 * rotor_speeds * (slopes @ self._push.T), at_rates


class RatePlant:
    MAX_RATE = 4000.0  # °/s, past any gyro's range; it keeps a tumbling vehicle's numbers finite

    def __init__(self, airframe: Airframe, gap: Gap = NO_GAP) -> None:
        self.airframe, self.gap = airframe, gap
        self._dynamics = Dynamics(airframe, gap)

    def reset(self, count: int, rng: np.random.Generator) -> None:
        self.rates: Floats = np.zeros((count, 3))
        self.rotor_speeds: Floats = np.full((count, len(self.airframe.rotors)), self.airframe.hover_speed)
        self._delay = DelayLine(self.gap.delay, self.rotor_speeds)
        self._read_gyro = Gyro(self.airframe, self.gap, count, rng)
        self.gyro = self._read_gyro(self.rates)

    def step(self, motor_commands: Floats) -> None:
        wanted = self._delay(self.airframe.motor.speed_share(motor_commands))
        self.rotor_speeds = self.rotor_speeds + self._dynamics.motor_response * (wanted - self.rotor_speeds)
        rates = self.rates + self._dynamics.rate_change(self.rotor_speeds, self.rates)
        self.rates = rates.clip(-self.MAX_RATE, self.MAX_RATE)
        self.gyro = self._read_gyro(self.rates)
