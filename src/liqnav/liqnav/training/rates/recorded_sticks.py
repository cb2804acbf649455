"""A real pilot's sticks, from a flight log."""

import itertools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liqnav_adapt.flight import Controller, fly
from liqnav_adapt.logs.flight_log import is_flight_log, read_log
from liqnav_adapt.measures import LEAD_IN
from liqnav_adapt.plant import Plant
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Floats
from liqnav_core.tables import read_table

COLUMNS = ("tick_us", "setpoint_roll", "setpoint_pitch", "setpoint_yaw")
TICK_US = (50, 100_000)
MAX_SETPOINT = 2000  # °/s
MAX_TICKS, MAX_BURSTS = 600 * RATE_LOOP_HZ, 1000
TOO_LONG = f"a log may hold {MAX_TICKS // RATE_LOOP_HZ} s and {MAX_BURSTS} bursts at most"
PIECE = 512  # ticks that count in one flight
RAMP = 128  # ticks from rest to a burst's first setpoint
FLIGHTS_AT_ONCE = 48


class RecordedSticks(NamedTuple):
    """The log in pieces, each after a lead-in, so that many vehicles can fly it at once."""

    setpoints: Floats  # [ticks, flights, 3]
    counted: NDArray[np.bool_]  # [ticks, flights]

    def mean_absolute_error(self, plant: Plant, controller: Controller, seed: int) -> float:
        errors = []
        for first in range(0, self.counted.shape[1], FLIGHTS_AT_ONCE):
            some = np.s_[:, first : first + FLIGHTS_AT_ONCE]
            flight = fly(plant, controller, self.setpoints[some], seed + first)
            errors.append(np.abs(flight.setpoints - flight.rates)[self.counted[some]])
        return float(np.concatenate(errors).mean())


def read_sticks(path: Path) -> RecordedSticks:
    """From any log that `identify` reads, or from a table of sticks alone."""
    bursts = _logged(path) if is_flight_log(path) else _tabled(path)
    pieces = [piece for burst in bursts for piece in _pieces(burst)]
    return RecordedSticks(*(np.stack(column, axis=1) for column in zip(*pieces, strict=True)))


def _logged(path: Path) -> list[Floats]:
    log = read_log(path)
    if log.seconds * RATE_LOOP_HZ > MAX_TICKS or len(log.stretches) > MAX_BURSTS:
        raise InputError(f"{path}: {TOO_LONG}")
    if np.isnan(log.stretches[0].setpoints).any():
        raise InputError(f"{path}: it has no setpoints")
    length = log.interval * RATE_LOOP_HZ
    bursts = [each.setpoints.clip(-MAX_SETPOINT, MAX_SETPOINT) for each in log.stretches]
    return [_resampled(np.full(len(burst), length), burst) for burst in bursts if np.isfinite(burst).all()]


def _tabled(path: Path) -> list[Floats]:
    """Rows with the same `burst` are consecutive ticks. Without that column, all are."""
    rows = read_table(path, COLUMNS, _row, optional=["burst"])
    if not rows:
        raise InputError(f"{path}: no ticks below the header")
    groups = [np.array(list(group))[:, 1:] for _, group in itertools.groupby(rows, lambda row: row[0])]
    if len(groups) > MAX_BURSTS or sum(row[1] for row in rows) > MAX_TICKS:
        raise InputError(f"{path}: {TOO_LONG}")
    return [_resampled(group[:, 0], group[:, 1:]) for group in groups]


def _row(tick_us: float, roll: float, pitch: float, yaw: float, burst: float = 0) -> tuple[float, ...]:
    if not TICK_US[0] <= tick_us <= TICK_US[1]:
        raise InputError(f"tick_us is {tick_us:g}; it is one tick's length, {TICK_US[0]} to {TICK_US[1]} µs")
    if not all(abs(rate) <= MAX_SETPOINT for rate in (roll, pitch, yaw)):
        raise InputError(f"setpoints must lie within ±{MAX_SETPOINT}°/s, not {roll:g}, {pitch:g}, {yaw:g}")
    if not math.isfinite(burst):
        raise InputError(f"burst is {burst}, not a whole number")
    return burst, tick_us * RATE_LOOP_HZ / 1e6, roll, pitch, yaw


def _resampled(lengths: Floats, setpoints: Floats) -> Floats:
    """At the rate loop's frequency, in whose ticks `lengths` are given."""
    times = lengths.cumsum() - lengths[0]
    return np.stack([np.interp(np.arange(int(times[-1]) + 1), times, axis) for axis in setpoints.T], axis=1)


def _pieces(burst: Floats) -> list[tuple[Floats, NDArray[np.bool_]]]:
    padded = np.concatenate([burst[:1].repeat(LEAD_IN, axis=0), burst, burst[-1:].repeat(PIECE, axis=0)])
    ticks = np.arange(LEAD_IN + PIECE)
    ramp = np.minimum(ticks / RAMP, 1)[:, None]
    return [
        (ramp * padded[start + ticks], (ticks >= LEAD_IN) & (start + ticks < LEAD_IN + len(burst)))
        for start in range(0, len(burst), PIECE)
    ]
