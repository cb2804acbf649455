"""Flights from the telemetry that a live adaptation stored."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from liqnav_adapt.logs.recording import Recording, Series
from liqnav_adapt.loop import Observer, mix
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Floats

START = b"PK\x03\x04"
QUAD_X = np.array([[-1.0, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]])
HOLE = 1.0  # s, for each; their true lengths are not stored
FEWEST_TICKS = 200


def read_telemetry(path: Path) -> Iterator[Recording]:
    """A file, or a run's folder of them."""
    stretches = [
        each
        for file in (sorted(path.glob("telemetry-*.npz")) if path.is_dir() else [path])
        for each in _stretches(file)
    ]
    if not stretches:
        raise InputError(f"no telemetry-NNN.npz with {FEWEST_TICKS} ticks on end")
    if len({each.actions.shape[1] for each in stretches}) > 1:
        raise InputError("its files are of different vehicles")
    ticks, setpoints, gyro, actions, throttle = map(np.concatenate, zip(*stretches, strict=True))
    holes = np.repeat(np.arange(len(stretches)), [len(each.ticks) for each in stretches])
    times = np.arange(len(ticks)) / RATE_LOOP_HZ + HOLE * holes
    yield Recording(
        Series(times, gyro),
        Series(times, mix(actions, throttle[:, None])),
        QUAD_X,
        setpoints=Series(times, setpoints),
        dither=Series(times, np.concatenate([exploration_in(each) for each in stretches])),
    )


def exploration_in(stretch: Telemetry) -> Floats:
    """What is left of the actions once all that their controller saw has explained what it can."""
    setpoints, gyro, actions = stretch.setpoints[:, None], stretch.gyro[:, None], stretch.actions
    observe = Observer(setpoints[0], gyro[0], actions.shape[1])
    seen = np.concatenate(list(map(observe, setpoints, gyro, np.vstack([0 * actions[:1], actions])[:, None])))
    seen = np.column_stack([seen, (setpoints - gyro)[:, 0].cumsum(0) / RATE_LOOP_HZ, np.ones(len(seen))])
    return actions - seen @ np.linalg.lstsq(seen, actions, rcond=None)[0]


def _stretches(file: Path) -> list[Telemetry]:
    try:
        with file.open("rb") as opened, np.load(opened) as stored:
            telemetry = Telemetry(*(stored[name] for name in Telemetry._fields))
        telemetry.check(telemetry.actions.shape[-1])
    except (KeyError, IndexError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file.name} is not liqnav's telemetry, or is damaged ({error})") from error
    return [each for each in telemetry.stretches() if len(each.ticks) >= FEWEST_TICKS]
