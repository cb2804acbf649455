"""Fits the plant's parameters to telemetry."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares, minimize_scalar
from scipy.signal import lfilter

from liqnav_adapt.loop import mix
from liqnav_adapt.plant import Dynamics
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.airframe import Airframe
from liqnav_core.errors import InputError
from liqnav_core.gap import MAX_DELAY, RATE_LOOP_HZ, Gap
from liqnav_core.geometry import Floats

SETTLE_TICKS = 200  # rotor speeds are not reported, and take this long to follow from the commands alone
WINDOW = 100  # ticks of prediction from one starting rate
MIN_TICKS = SETTLE_TICKS + WINDOW
DELAY_GUESSES = (0.002, 0.012, 0.025)  # s; a vehicle that oscillates also fits a delay one period off
MIN_VIBRATION_HZ = 40.0  # anything slower is taken for an error of the model
MAX_UNEXPLAINED = 0.1


class Fit(NamedTuple):
    gap: Gap
    unexplained: float  # the share of the gyro's variance, below the vibration's band, that the plant misses

    @property
    def trusted(self) -> bool:
        return self.unexplained <= MAX_UNEXPLAINED


def identify(airframe: Airframe, stretches: Sequence[Telemetry], guess: Gap | None = None) -> Fit:
    """Least squares on the gyro, predicted over short windows from the motor commands alone.

    Stronger motors cannot be told from a lighter body, so the motor gains are held to a geometric mean of one.
    """
    usable = [stretch for stretch in stretches if len(stretch.ticks) >= MIN_TICKS]
    if not usable:
        raise InputError(f"telemetry: fitting the plant needs {MIN_TICKS} consecutive ticks")
    logs = [(airframe.motor.speed_share(mix(part.actions, part.throttle[:, None])), part.gyro) for part in usable]

    def misses(parameters: Floats) -> Floats:
        gap = _gap(parameters)
        return np.concatenate([_misses(Dynamics(airframe, gap), gap.delay, *log) for log in logs])

    rotors = len(airframe.rotors)
    low = [0.0, math.log(0.003), *[-2.0] * 3, *[-0.5] * (rotors - 1)]
    high = [MAX_DELAY * 100, math.log(0.5), *[2.0] * 3, *[0.5] * (rotors - 1)]
    starts = [guess] if guess else [Gap(delay=delay) for delay in DELAY_GUESSES]
    solutions = [
        least_squares(
            lambda parameters: misses(parameters).ravel(), np.clip(_parameters(airframe, start), low, high),
            bounds=(low, high), ftol=1e-5, max_nfev=30,
        )
        for start in starts
    ]  # fmt: skip
    best = min(solutions, key=lambda solution: solution.cost).x
    left = misses(best)
    frequency, amplitude, noise = _gyro_errors(left)
    measured = np.concatenate([_windows(gyro[SETTLE_TICKS:]) for _, gyro in logs])
    unexplained = _slow_power(left) / max(_slow_power(measured), 1e-12)
    sensing = {"vibration_hz": frequency, "vibration_deg": amplitude, "gyro_noise_deg": tuple(noise.tolist())}
    return Fit(_gap(best).model_copy(update=sensing), unexplained)


def _gap(parameters: Floats) -> Gap:
    """From the delay in hundredths of a second, and logs of the lag, the inertia scales and all gains but the last."""
    lag, roll, pitch, yaw, *gains = np.exp(np.append(parameters[1:], -parameters[5:].sum())).tolist()
    delay = float(parameters[0]) / 100
    return Gap.model_construct(delay=delay, motor_lag=lag, inertia_scale=(roll, pitch, yaw), motor_gains=tuple(gains))


def _parameters(airframe: Airframe, gap: Gap) -> Floats:
    logs = np.log([gap.applied_to(airframe).motor.lag, *gap.inertia_scale, *gap.gains_for(airframe)[:-1]])
    return np.append(gap.delay * 100, logs)


def _misses(dynamics: Dynamics, delay: float, wanted_speeds: Floats, gyro: Floats) -> Floats:
    """[windows, WINDOW, 3]: the gyro less its prediction."""
    whole, fraction = divmod(delay * RATE_LOOP_HZ, 1)
    response, start = dynamics.motor_response, wanted_speeds[:SETTLE_TICKS].mean(axis=0)
    delayed = [0.0] * int(whole) + [response * (1 - fraction), response * fraction]
    speeds = start + lfilter(delayed, [1, response - 1], wanted_speeds - start, axis=0)
    changes = dynamics.rate_change(speeds, gyro)
    return _windows((gyro - (changes.cumsum(axis=0) - changes))[SETTLE_TICKS:])


def _windows(values: Floats) -> Floats:
    """Whole windows, each less its mean: the rate at which a window starts is not known exactly."""
    windows = values[: len(values) // WINDOW * WINDOW].reshape(-1, WINDOW, 3)
    return windows - windows.mean(axis=1, keepdims=True)


def _slow_power(windows: Floats) -> float:
    slow = np.fft.rfftfreq(WINDOW, 1 / RATE_LOOP_HZ) < MIN_VIBRATION_HZ
    return float((np.abs(np.fft.rfft(windows, axis=1)[:, slow]) ** 2).sum())


def _gyro_errors(misses: Floats) -> tuple[float, float, Floats]:
    """The frequency and amplitude of the strongest sine in the misses, and each axis's σ without it."""

    def sine_at(frequency: float) -> tuple[Floats, Floats]:
        phases = math.tau * frequency * np.arange(WINDOW) / RATE_LOOP_HZ
        basis = np.stack([np.sin(phases), np.cos(phases)], axis=1)
        parts = np.linalg.pinv(basis) @ misses
        return parts, misses - basis @ parts

    frequencies, spacing = np.fft.rfftfreq(WINDOW, 1 / RATE_LOOP_HZ)[:-2], RATE_LOOP_HZ / WINDOW
    power = (np.abs(np.fft.rfft(misses, axis=1)[:, :-2]) ** 2).sum(axis=(0, 2))
    peak = frequencies[np.argmax(power * (frequencies >= MIN_VIBRATION_HZ))]
    search = minimize_scalar(lambda hz: sine_at(hz)[1].var(), bounds=(peak - spacing, peak + spacing), method="bounded")
    parts, rest = sine_at(search.x)
    noise = rest.std(axis=(0, 1))
    # White noise alone gives a sine of this much squared amplitude.
    amplitude_squared = 2 * (parts**2).mean() - 4 * (noise**2).mean() / WINDOW
    return float(search.x), math.sqrt(max(amplitude_squared, 0)), noise
