"""Flights of random quadrotors under a racing PID, with many effects that `liqnav identify` does not model."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from liqnav_core.geometry import Floats

RATE, IDLE = 1000, 0.08  # Hz; a rotor's speed at no command, in commands
SIGNS = np.array([[-1.0, -1, 1, 1], [1, -1, 1, -1], [1, -1, -1, 1]])
BRAKING, SAG = 1.4, 0.06  # how much longer slowing takes; the share of its speed that a rotor loses over the flight


class Vehicles(NamedTuple):
    """A row for each. The figures are those that `identify` should find."""

    gains: Floats  # [N, 3]
    lags: Floats
    dead_ticks: np.ndarray
    filters: Floats  # s, of the gyro's
    leads: Floats
    hovers: Floats

    @classmethod
    def drawn(cls, rng: np.random.Generator, count: int) -> "Vehicles":
        lags = np.exp(rng.uniform(math.log(0.012), math.log(0.07), count))
        gains = (1200 / lags * rng.uniform(0.6, 1.5, count))[:, None] * rng.uniform(
            (1, 0.6, 0.08), (1, 1, 0.2), (count, 3)
        )
        others = rng.uniform((0.001, 2, 0.22), (0.003, 6, 0.5), (count, 3)).T
        return cls(gains, lags, rng.integers(1, 9, count), others[0], others[1] * lags, others[2])

    @property
    def total_delays(self) -> Floats:
        return self.lags + self.filters + self.dead_ticks / RATE


class Flown(NamedTuple):
    """Each array is [ticks, N, ...]."""

    setpoints: Floats
    gyro: Floats
    motors: Floats

    def write_csv(self, path: Path, row: int) -> Path:
        """As blackbox_decode does."""
        names = [
            f"{name}[{n}]" for name, count in (("setpoint", 3), ("gyroADC", 3), ("motor", 4)) for n in range(count)
        ]
        columns = (
            np.arange(len(self.gyro)) * 1e6 / RATE,
            self.setpoints[:, row],
            self.gyro[:, row],
            158 + 1889 * self.motors[:, row],
        )
        np.savetxt(path, np.column_stack(columns), "%.0f", ", ", header=", ".join(["time (us)", *names]), comments="")
        return path


def fly(
    vehicles: Vehicles, rng: np.random.Generator, seconds: float, sticks: Floats | float, gains: Floats | None = None
) -> Flown:
    """`sticks` are in °/s. `gains` are [N, 3, 3]: proportional, integral and derivative, in commands and seconds."""
    count, ticks, lags, hovers = (
        len(vehicles.lags),
        round(seconds * RATE),
        vehicles.lags[:, None],
        vehicles.hovers[:, None],
    )
    gains = _tuned(vehicles) if gains is None else gains
    held = np.cumsum(rng.random((ticks, count, 3)) < 1 / (0.3 * RATE), 0, int)
    jumps = np.take_along_axis(rng.standard_normal((ticks, count, 3)) * rng.random((ticks, count, 3)) ** 2, held, 0)
    setpoints = _smoothed(_smoothed(jumps, 0.02), 0.01) * sticks
    throttles = hovers * (1 + 0.15 * _noise(rng, (ticks, count, 1), 0.7))
    prop_wash = 1 + 3 * (_noise(rng, (ticks, count, 1), 0.5) > 1.3)
    gusts = (
        0.002
        * vehicles.gains
        * (_noise(rng, (ticks, count, 3), 0.1) + 0.5 * prop_wash * _noise(rng, (ticks, count, 3), 0.01))
    )
    hiss, strengths = rng.standard_normal((ticks, count, 3)), rng.uniform(0.95, 1.05, (count, 4))
    shakes = rng.normal(0, 2, (count, 4, 3)) * [[3], [1], [1], [1]]  # the first blade is chipped
    turning, flexing = math.tau * rng.uniform(110, 240, (count, 1)), math.tau * rng.uniform(70, 130, (count, 1)) / RATE
    damping, rows = rng.uniform(0, 1, (count, 3)), np.arange(count)
    rates, gyro, summed, slope, bend, twist = np.zeros((6, count, 3))
    speeds, angles = np.ones((count, 4)), np.zeros((count, 4))
    sent, readings = np.empty((ticks, count, 4)), np.empty((ticks, count, 3))
    for tick in range(ticks):
        shaken = rates + bend + hiss[tick] + (np.sin(angles)[:, None] @ shakes)[:, 0]
        change = (shaken - gyro) / (1 + RATE * vehicles.filters[:, None])
        gyro, slope = gyro + change, slope + (RATE * change - slope) / 7
        summed = summed + (errors := setpoints[tick] - gyro) / RATE
        demands = gains[:, 0] * errors + gains[:, 1] * summed - gains[:, 2] * slope
        sent[tick], readings[tick] = (throttles[tick] + demands @ SIGNS).clip(0, 1), gyro
        wanted = (IDLE + sent[np.maximum(tick - vehicles.dead_ticks, 0), rows]) / (IDLE + hovers)
        gap = wanted * (1 + SAG * (0.5 - tick / ticks)) - speeds
        spin_up = gap / (lags * np.where(gap < 0, (1 + BRAKING) / 2, (1 + BRAKING) / (2 * BRAKING)))
        speeds, angles = speeds + spin_up / RATE, angles + turning * speeds / RATE
        torques = (strengths * speeds**2) @ SIGNS.T
        torques[:, 2] += 2 * vehicles.leads * (spin_up @ SIGNS[2])
        pushes = vehicles.gains * (IDLE + hovers) / 8 * torques + gusts[tick]
        coupling = np.radians(np.roll(rates, -1, 1) * np.roll(rates, -2, 1)) * (-0.7, 0.7, -0.1)
        rates = rates + (pushes + coupling - damping * rates) / RATE
        bend = bend + 0.2 * pushes / RATE - flexing * (0.1 * bend + twist)  # the frame's, where the gyro sits
        twist = twist + flexing * bend
    return Flown(setpoints, readings, sent)


def _tuned(vehicles: Vehicles) -> Floats:
    lags, delays = vehicles.lags, vehicles.total_delays - vehicles.lags + 0.006
    speed = np.minimum(0.3 / delays, 1.2 / lags)
    tilt, yaw = speed, 0.4 / (delays * vehicles.leads / lags)
    proportional = np.column_stack([tilt, tilt, yaw]) / vehicles.gains
    return np.stack([proportional, 4 * proportional, proportional * lags[:, None] * (0.7, 0.7, 0)], 1)


def _smoothed(values: Floats, lag: float) -> Floats:
    return lfilter([share := 1 / (lag * RATE)], [1, share - 1], values, axis=0)


def _noise(rng: np.random.Generator, shape: tuple[int, ...], memory: float) -> Floats:
    return _smoothed(rng.standard_normal(shape), memory) * math.sqrt(2 * memory * RATE)
