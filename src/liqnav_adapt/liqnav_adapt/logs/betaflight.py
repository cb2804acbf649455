"""Flights from blackbox files, and from the CSV that blackbox_decode or the Blackbox Explorer makes of them."""

import contextlib
import csv
import gzip
import math
import re
import struct
import zlib
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TextIO

import numpy as np

from liqnav_adapt.logs.blackbox import decode_flight, flights_in, numbers
from liqnav_adapt.logs.recording import MAX_MOTORS, Recording, Series
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

QUAD_X = np.array([[-1.0, -1, 1, 1], [1, -1, 1, -1], [1, -1, -1, 1]])
DSHOT, PWM = (158, 2047), (1000, 2000)  # the first has Betaflight's usual idle
UNITS = {"s": 1e6, "ms": 1e3, "rad/s": 180 / math.pi}  # in microseconds and °/s
MAX_ROWS, HEADER_ROWS, MOST_SPOILT = 4_000_000, 500, 0.1
WANTED = re.compile(r"time|(gyroADC|axis[PIDF]|setpoint|rcCommand)\[[012]\]|accSmooth\[2\]|motor\[\d+\]", re.IGNORECASE)


def read_blackbox(path: Path) -> Iterator[Recording | InputError]:
    for data in flights_in(path.read_bytes()):
        try:
            header, columns, damages, is_whole = decode_flight(data, WANTED.fullmatch)
            notes = [f"damaged frames were passed over in {damages} places"] * bool(damages)
            notes += ["it ends early, as when the power is cut or the memory is full"] * (not is_whole)
            yield _recording(header, {name.lower(): values.astype(float) for name, values in columns.items()}, notes)
        except InputError as error:
            yield error


def read_csv(path: Path) -> Iterator[Recording]:
    try:
        with _opened(path) as file:
            header, titles, delimiter = _csv_header(file)
            columns, notes = _csv_columns(file, titles, delimiter)
    except UnicodeDecodeError as error:
        raise InputError("not a flight log that liqnav reads, or a CSV file that is not UTF-8") from error
    except (csv.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(str(error)) from error
    header.pop("gyro_scale", None)  # the Explorer has already scaled the gyro
    yield _recording(header, columns, notes)


def _csv_columns(lines: Iterator[str], titles: list[str], delimiter: str) -> tuple[dict[str, Floats], list[str]]:
    named = {number: title.lower().removesuffix(")").partition("(") for number, title in enumerate(titles)}
    wanted = {
        number: (name.strip(), unit) for number, (name, _, unit) in named.items() if WANTED.fullmatch(name.strip())
    }
    values, spoilt, cause = array("d"), 0, ""
    for count, line in enumerate(lines, 1):
        # Line by line, so that a stray quote swallows no rows.
        cells = _cells(line.replace(",", ".") if delimiter == ";" else line, delimiter)
        try:
            if any(cells[len(titles) :]):
                raise ValueError("more values than there are titles")
            values.extend([float(cells[number]) for number in wanted] if any(cells) else [])
        except (ValueError, IndexError) as error:
            spoilt, cause = (
                spoilt + 1,
                cause or f"row {count}: {'too few values' if type(error) is IndexError else error}",
            )
        if count > MAX_ROWS:
            raise InputError(f"a CSV file may have {MAX_ROWS:,} rows at most; give the blackbox file itself")
    table = np.reshape(values, (-1, len(wanted) or 1))
    if spoilt > MOST_SPOILT * len(table):
        raise InputError(f"{spoilt} of its rows are not plain numbers; {cause:.120}")
    columns = {
        name: column * UNITS.get(unit, 1) for (name, unit), column in zip(wanted.values(), table.T, strict=False)
    }
    return columns, [f"rows that are not plain numbers were passed over, {spoilt} in all; {cause:.120}"] * bool(spoilt)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.strip(" \r\n")], delimiter=delimiter, skipinitialspace=True), [])


def is_blackbox_csv(path: Path) -> bool:
    with contextlib.suppress(UnicodeDecodeError, gzip.BadGzipFile, zlib.error, EOFError), _opened(path) as file:
        return "gyroadc[0]" in file.read(1 << 16).lower()
    return False


def _opened(path: Path) -> TextIO:
    return (
        gzip.open(path, "rt", encoding="utf-8-sig") if path.suffix.lower() == ".gz" else path.open(encoding="utf-8-sig")
    )


def _csv_header(lines: Iterator[str]) -> tuple[dict[str, str], list[str], str]:
    """The Explorer puts the log's settings above the titles."""
    header = dict[str, str]()
    for _, line in zip(range(HEADER_ROWS), lines, strict=False):
        for delimiter in ",;\t":
            cells = [cell.strip() for cell in _cells(line, delimiter)]
            if any(cell.lower().startswith("gyroadc[0]") for cell in cells) and len(cells) > 3:
                return header, cells, delimiter
            if len(cells := [cell for cell in cells if cell]) > 1:
                header[cells[0]] = ",".join(cells[1:])
    raise InputError("not a blackbox file, a CSV of one with the column gyroADC[0], a ULog, DataFlash or telemetry")


def _recording(header: Mapping[str, str], columns: Mapping[str, Floats], notes: list[str]) -> Recording:
    def series(*names: str, scale: float = 1) -> Series | None:
        is_there = all(name in columns for name in names)
        return Series(times, scale * np.column_stack([columns[name] for name in names])) if is_there else None

    def axes(name: str, scale: float = 1) -> Series | None:
        return series(*(f"{name}[{axis}]" for axis in range(3)), scale=scale)

    if "time" not in columns or not len(columns["time"]):
        raise InputError("it holds no frames with a time")
    times = np.unwrap(np.nan_to_num(columns["time"]), period=2.0**32) / 1e6
    fineness = 0.1 if header.get("blackbox_high_resolution", "0") != "0" else 1
    if not (gyro := axes("gyroadc", fineness * _gyro_scale(header))):
        raise InputError("it has no gyro; set blackbox_disable_gyro = OFF")
    names = [name for number in range(MAX_MOTORS) if (name := f"motor[{number}]") in columns]
    if not (names and (motors := series(*names))):
        raise InputError("it has no motors; set blackbox_disable_motors = OFF")
    low, high = _motor_range(header, motors.values, notes)
    terms = [[columns.get(f"axis{term}[{axis}]", 0 * times) for term in "pidf"] for axis in range(3)]
    one_g = numbers(header, "acc_1G")[0] if "acc_1G" in header else 0
    return Recording(
        gyro,
        Series(times, (motors.values - low) / (high - low)),
        QUAD_X,
        demands=Series(times, np.sum(terms, 1).T),
        setpoints=axes("setpoint", fineness),
        causes=None if axes("setpoint") else axes("rccommand"),
        lift=series("accsmooth[2]", scale=1 / one_g) if one_g > 0 else None,
        notes=tuple(notes),
    )


def _gyro_scale(header: Mapping[str, str]) -> float:
    if not re.fullmatch(r"0x[0-9a-f]{1,8}", text := header.get("gyro_scale", "0x3f800000")):
        raise InputError("its header's line 'gyro_scale' is damaged")
    return float(struct.unpack(">f", int(text, 16).to_bytes(4, "big"))[0])


def _motor_range(header: Mapping[str, str], motors: Floats, notes: list[str]) -> tuple[int, int]:
    if "motorOutput" in header:
        low, high = numbers(header, "motorOutput", 2)
    elif "minthrottle" in header:
        (low,), (high,) = numbers(header, "minthrottle", 1), numbers(header, "maxthrottle", 1)
    else:
        least, most = np.nanpercentile(motors, (0.1, 99.9))
        low, high = (0, 1) if most <= 1 else PWM if PWM[0] <= least and most <= PWM[1] else DSHOT
        notes.append(f"it does not say what range its motors have, so {low} to {high} is assumed")
    if low >= high:
        raise InputError(f"its header gives the motors a range of {low} to {high}")
    return low, high
