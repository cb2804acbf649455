"""Splits what a fitted plant misses into turbulence, the gyro's noise, and two kinds of vibration."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import welch

from liqnav_core.gap import RATE_LOOP_HZ, Gap, response
from liqnav_core.geometry import Floats

SEGMENT = 256  # ticks
VIBRATION_HZ = 50.0  # anything slower is taken for turbulence
LINE = 2  # bins on each side of a steady sine's


def fit_noise(misses: Sequence[Floats], gap: Gap, rotors: int) -> dict[str, Any]:
    """The keys of a gap with this gyro filter."""
    changes = [np.diff(each, axis=0) for each in misses]
    segment = min(SEGMENT, max(map(len, changes)))
    usable = [each for each in changes if len(each) >= segment]
    spectra = [welch(each, RATE_LOOP_HZ, nperseg=segment, detrend=False, axis=0)[1] for each in usable]
    hertz = np.fft.rfftfreq(segment, 1 / RATE_LOOP_HZ)[1:-1]
    back, kept = np.exp(-1j * math.tau * hertz / RATE_LOOP_HZ)[:, None], 1 - response(gap.gyro_filter)
    # Of the rates, and before the filter.
    density = (
        np.average(spectra, 0, list(map(len, usable)))[1:-1] * abs((1 - kept * back) / (1 - kept) / (1 - back)) ** 2
    )

    def floor(logs: Floats) -> Floats:
        noise, gusts, lasting = np.exp(logs[:3]), np.exp(logs[3:6]), 1 - response(math.exp(logs[6]))
        turning = (1 - lasting**2) * abs(gusts / RATE_LOOP_HZ / (1 - lasting * back) / (1 - back)) ** 2
        return (noise**2 + turning) * 2 / RATE_LOOP_HZ

    def misfit(logs: Floats) -> Floats:
        """Vibration only adds, so a bin above the floor counts for little where it may lie."""
        above = np.log(density / floor(logs) + 1e-9)
        excused = np.where((hertz[:, None] > VIBRATION_HZ) & (above > 0), 0.5 * np.tanh(2 * above), above)
        return (excused * np.sqrt(VIBRATION_HZ / hertz[:, None]).clip(0, 1)).ravel()

    bounds = np.log([[0.01] * 3 + [1] * 3 + [0.01], [100] * 3 + [10_000] * 3 + [0.3]])
    logs = least_squares(misfit, np.log([1] * 3 + [100] * 3 + [0.1]), bounds=bounds, ftol=1e-4).x
    figures = np.exp(logs).tolist()
    excess = (density - floor(logs)).mean(axis=1) * (hertz > VIBRATION_HZ) * RATE_LOOP_HZ / segment
    steady = {"gyro_noise_deg": tuple(figures[:3]), "turbulence_deg": tuple(figures[3:6])}
    return steady | {"turbulence_memory": figures[6]} | _vibration(hertz, excess, rotors)


def _vibration(hertz: Floats, powers: Floats, rotors: int) -> dict[str, float]:
    """A sine that stays within a few bins is steady. The rotors' wander with their speeds."""
    off = np.abs(np.arange(len(powers)) - powers.argmax())
    beside = np.maximum(powers[(off > LINE) & (off <= 2 * LINE)].mean(), 0)
    line = np.where(off <= LINE, powers - beside, 0).clip(0) * (powers.max() > 20 * beside)
    rest = powers - line
    return {
        "vibration_deg": min(math.sqrt(2 * line.sum()), 100),
        "vibration_hz": float(np.average(hertz, weights=line + 1e-12)),
        "rotor_vibration_deg": min(math.sqrt(2 * max(rest.sum(), 0) / rotors), 100),
        "rotor_hz": float(np.average(hertz, weights=(rest.clip(0) / hertz) ** 2 + 1e-30)),
    }
