"""The rate-only model of a multirotor, for many vehicles at once. Rates are in °/s about the body axes."""

from typing import NamedTuple, Protocol

import numpy as np

from liqnav_core.airframe import Airframe
from liqnav_core.disturbances import Gyro, Turbulence
from liqnav_core.gap import RATE_LOOP_HZ, DelayLine, Gap, response
from liqnav_core.geometry import Floats

NO_GAP = Gap()
MAX_RATE = 4000.0  # °/s, past any gyro's range; it keeps a tumbling vehicle's numbers finite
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


class Dynamics(NamedTuple):
    """Lagging motors and Euler's equations over one tick, in NumPy or JAX. Each value may have a row per vehicle."""

    speeding_up: Floats  # the share of the way to its wanted speed that a rotor goes
    slowing_down: Floats
    sag: Floats
    hover_load: Floats
    push: Floats  # [rotors, 3], for each squared speed
    kick: Floats  # [rotors, 3], for each change of speed
    coupling: Floats
    damping: Floats

    @classmethod
    def of(cls, airframe: Airframe, gap: Gap) -> "Dynamics":
        actual, hover = gap.applied_to(airframe), airframe.hover_speed
        inertia, lag = np.array(actual.inertia), actual.motor.lag
        push = np.degrees(airframe.allocation()[1:].T * airframe.max_rotor_thrust / inertia)
        return cls(
            np.array([response(lag)]),
            np.array([response(lag * gap.braking)]),
            np.array([gap.battery_sag]),
            np.array([hover**2]),
            push * np.c_[list(gap.gains_for(airframe))] / RATE_LOOP_HZ,
            push * (0, 0, 2 * hover * actual.motor.yaw_lead),
            np.radians((inertia[_NEXT] - inertia[_AFTER_NEXT]) / inertia) / RATE_LOOP_HZ,
            np.divide(gap.damping, RATE_LOOP_HZ),
        )

    def speed_change(self, speeds: Floats, wanted: Floats) -> Floats:
        load = (speeds * speeds).sum(axis=-1, keepdims=True) / speeds.shape[-1]
        to_go = wanted * (1 - self.sag * (load - self.hover_load)) - speeds
        return to_go * (self.slowing_down + (to_go > 0) * (self.speeding_up - self.slowing_down))

    def rate_change(self, speeds: Floats, speed_change: Floats, rates: Floats) -> Floats:
        torques = (speeds * speeds)[..., None] * self.push + speed_change[..., None] * self.kick
        gyroscopic = self.coupling * rates[..., _NEXT] * rates[..., _AFTER_NEXT]
        return torques.sum(axis=-2) + gyroscopic - self.damping * rates

    def step(self, speeds: Floats, rates: Floats, wanted: Floats, gusts: Floats) -> tuple[Floats, Floats]:
        """The next rotor speeds and rates."""
        change = self.speed_change(speeds, wanted)
        speeds = speeds + change
        rates = rates + self.rate_change(speeds, change, rates) + gusts / RATE_LOOP_HZ
        return speeds, rates.clip(-MAX_RATE, MAX_RATE)


class RatePlant:
    def __init__(self, airframe: Airframe, gap: Gap = NO_GAP) -> None:
        self.airframe, self.gap = airframe, gap
        self._dynamics = Dynamics.of(airframe, gap)

    def reset(self, count: int, rng: np.random.Generator) -> None:
        self.rates: Floats = np.zeros((count, 3))
        self.rotor_speeds: Floats = np.full((count, len(self.airframe.rotors)), self.airframe.hover_speed)
        self._delay = DelayLine(self.gap.applied_to(self.airframe).motor.delay, self.rotor_speeds)
        self._read_gyro, self._gusts = Gyro(self.airframe, self.gap, count, rng), Turbulence(self.gap, count, rng)
        self.gyro = self._read_gyro(self.rates, self.rotor_speeds)

    def step(self, motor_commands: Floats) -> None:
        wanted = self._delay(self.airframe.motor.speed_share(motor_commands))
        self.rotor_speeds, self.rates = self._dynamics.step(self.rotor_speeds, self.rates, wanted, self._gusts())
        self.gyro = self._read_gyro(self.rates, self.rotor_speeds)
