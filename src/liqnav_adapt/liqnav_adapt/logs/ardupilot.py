"""Flights from ArduPilot's DataFlash files."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.DFReader import DFReader_binary

from liqnav_adapt.logs.px4 import PWM, QUAD_X
from liqnav_adapt.logs.recording import FROM_FRD, Recording, Series
from liqnav_core.airframe import GRAVITY
from liqnav_core.errors import InputError

START = b"\xa3\x95\x80"
MESSAGES = {"PARM", "RATE", "IMU", "RCOU", "ATT", "ANG"}
MOTOR_FUNCTIONS, CHANNELS = (*range(33, 41), *range(82, 86)), range(1, 15)


def read_dataflash(path: Path) -> Iterator[Recording]:
    rows = _rows(path)
    parameters = {row.get("Name"): row.get("Value") for row in rows["PARM"]}

    def series(message: str, fields: Sequence[str], scale: object = 1) -> Series | None:
        found = rows[message]
        if not (found and fields and all(field in found[0] for field in fields)):
            return None
        times = [row.get("TimeUS", 1000 * row.get("TimeMS", np.nan)) / 1e6 for row in found]
        return Series(np.array(times), np.array([[row[field] for field in fields] for row in found], float) * scale)

    gyros = series("RATE", "RPY", FROM_FRD), series("IMU", ("GyrX", "GyrY", "GyrZ"), np.degrees(FROM_FRD))
    if not any(gyros):
        raise InputError("it has no gyro; turn on fast attitude in LOG_BITMASK")
    by_function = {parameters.get(f"SERVO{channel}_FUNCTION"): channel for channel in CHANNELS}
    channels = [by_function[each] for each in MOTOR_FUNCTIONS if each in by_function]
    if not channels:  # as before 3.5, which had no such parameters
        channels = [n for n in CHANNELS[:8] if len({row.get(f"C{n}", row.get(f"Ch{n}")) for row in rows["RCOU"]}) > 9]
    pulses = series("RCOU", [f"C{n}" for n in channels]) or series("RCOU", [f"Ch{n}" for n in channels])
    if not pulses:
        raise InputError("it has no motors that run; turn on RC output in LOG_BITMASK")
    low, high = _pulse_range(parameters)
    angles = series("ANG" if rows["ANG"] else "ATT", ("DesRoll", "DesPitch", "DesYaw"))
    yield Recording(
        min(filter(None, gyros), key=lambda gyro: round(gyro.interval, 3)),
        Series(pulses.times, (pulses.values - low) / (high - low)),
        QUAD_X,
        demands=series("RATE", ("ROut", "POut", "YOut"), FROM_FRD),
        setpoints=series("RATE", ("RDes", "PDes", "YDes"), FROM_FRD),
        causes=angles and Series(angles.times, np.unwrap(angles.values, period=360, axis=0)),
        lift=series("IMU", ["AccZ"], -1 / GRAVITY),
    )


def _rows(path: Path) -> dict[str, list[dict[str, Any]]]:
    """Of the first IMU alone."""
    rows = defaultdict[str, list[dict[str, Any]]](list)
    try:
        with contextlib.redirect_stderr(io.StringIO()), contextlib.closing(DFReader_binary(str(path), True)) as reader:
            while message := reader.recv_match(type=MESSAGES):
                if not (row := message.to_dict()).get("I"):
                    rows[message.get_type()].append(row)
    except Exception as error:  # damage shows as nearly any kind
        if not rows:
            raise InputError(f"a damaged DataFlash log ({error!r:.100})") from error
    return rows


def _pulse_range(parameters: Mapping[Any, Any]) -> tuple[float, float]:
    ranges = [(parameters.get(f"{name}_MIN", 0), parameters.get(f"{name}_MAX", 0)) for name in ("MOT_PWM", "RC3")]
    return next(((low, high) for low, high in ranges if 0 < low < high), PWM)
