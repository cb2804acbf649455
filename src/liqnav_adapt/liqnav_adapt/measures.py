"""How well a flight went: tracking error, smoothness and electrical power."""

from typing import NamedTuple

import numpy as np

from liqnav_adapt.flight import Controller, Flight, fly
from liqnav_adapt.loop import tracking_reward
from liqnav_adapt.plant import Plant
from liqnav_adapt.sticks import AGGRESSIVE, GENTLE, TRAINING, draw_sticks
from liqnav_core.airframe import Motor
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Floats

WINDOW = 1024  # ticks; Sm depends on it
TICKS = 2 * WINDOW
LEAD_IN = 512  # ticks flown before measuring, in which an integrator settles or an oscillation builds


class Score(NamedTuple):
    mae: float  # °/s, under gentle sticks
    mae_aggressive: float
    smoothness: float  # under gentle sticks; lower is smoother
    power: float  # W, under gentle sticks


def mean_absolute_error(flight: Flight) -> float:
    """Against the true rates, since a shaking gyro would hide small errors."""
    return float(np.abs(flight.setpoints - flight.rates).mean())


def spectrum(motor_commands: Floats) -> Floats:
    """M = 2·|FFT| / N in each one-sided bin, averaged over whole windows, flights and motors."""
    windows = len(motor_commands) // WINDOW
    if not windows:
        raise ValueError(f"a spectrum needs {WINDOW} ticks, not {len(motor_commands)}")
    signals = motor_commands[: windows * WINDOW].reshape(windows, WINDOW, -1)
    return 2 * np.abs(np.fft.rfft(signals, axis=1)).mean(axis=(0, 2)) / WINDOW


def smoothness(motor_commands: Floats) -> float:
    """Sm = 2 / (n·fs) · Σ Mᵢ·fᵢ over the n bins."""
    return float(2 * (spectrum(motor_commands) * np.fft.rfftfreq(WINDOW)).mean())


def motor_power(rotor_speeds: Floats, motor: Motor) -> Floats:
    """Each flight's mean watts: Σ (air torque + J·dω/dt)·ω / efficiency. Braking returns nothing to the battery."""
    speeds = rotor_speeds * motor.max_speed
    air_torque = motor.torque_per_thrust * motor.thrust_coefficient * speeds[1:] ** 2
    torque = air_torque + motor.rotor_inertia * (speeds[1:] - speeds[:-1]) * RATE_LOOP_HZ
    return (torque.clip(min=0) * speeds[1:]).sum(axis=-1).mean(axis=0) / motor.efficiency


def electrical_power(rotor_speeds: Floats, motor: Motor) -> float:
    return float(motor_power(rotor_speeds, motor).mean())


def fly_test_sticks(plant: Plant, controller: Controller, flights: int, seed: int) -> tuple[Flight, Flight]:
    """Gentle and aggressive flights without exploration. A seed gives every controller the same sticks and noise."""
    sticks = draw_sticks(LEAD_IN + TICKS, np.repeat([GENTLE, AGGRESSIVE], flights), np.random.default_rng(seed))
    flight = fly(plant, controller, sticks, seed)
    counted = slice(LEAD_IN, None)
    return flight.select(counted, slice(flights)), flight.select(counted, slice(flights, None))


def score(gentle: Flight, aggressive: Flight, motor: Motor) -> Score:
    errors = mean_absolute_error(gentle), mean_absolute_error(aggressive)
    return Score(*errors, smoothness(gentle.motor_commands), electrical_power(gentle.rotor_speeds, motor))


def measure(plant: Plant, controller: Controller, flights: int, seed: int) -> Score:
    return score(*fly_test_sticks(plant, controller, flights, seed), plant.airframe.motor)


def mean_reward(plant: Plant, controller: Controller, flights: int, seed: int) -> float:
    """Per tick, under training sticks."""
    flight = fly(plant, controller, draw_sticks(TICKS, [TRAINING] * flights, np.random.default_rng(seed)), seed)
    return float(tracking_reward(flight.setpoints - flight.gyro).mean())
