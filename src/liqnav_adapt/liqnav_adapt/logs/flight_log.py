"""A log of any kind as stretches of evenly spaced samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liqnav_adapt.logs import ardupilot, betaflight, blackbox, own, px4
from liqnav_adapt.logs.mixing import mixer_of
from liqnav_adapt.logs.recording import Recording, Series
from liqnav_adapt.plant import MAX_RATE
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

MAX_MEGABYTES, MAX_SECONDS = 500, 3600
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.002, 0.05  # s between samples, as they are kept and as they may be logged
BRIDGED, SHORTEST_STRETCH = 0.05, 0.4  # s

Reader = Callable[[Path], Iterator[Recording | InputError]]
READERS: dict[str, Reader] = {
    "Betaflight blackbox": betaflight.read_blackbox,
    "PX4 ULog": px4.read_ulog,
    "ArduPilot DataFlash": ardupilot.read_dataflash,
    "liqnav telemetry": own.read_telemetry,
    "blackbox CSV": betaflight.read_csv,
}


class Stretch(NamedTuple):
    """Rates are in °/s about the body's forward, left and up axes. What was not logged is NaN."""

    times: Floats  # [n] seconds into the log, with its flights laid end to end
    gyro: Floats  # [n, 3]
    commands: Floats  # [n, 3]: the mean of the motors' commands, each signed by how it turns that axis
    throttle: Floats  # [n]: their plain mean
    setpoints: Floats  # [n, 3]
    causes: Floats  # [n, 3, 2]: the pilot's doing, and dither. A gust moves neither
    lift: Floats  # [n], in g
    is_logged: NDArray[np.bool_]  # [n]; the others bridge a short hole

    def select(self, rows: slice | NDArray[np.bool_]) -> "Stretch":
        return Stretch._make(values[rows] for values in self)


@dataclass(frozen=True)
class FlightLog:
    kind: str
    frames: int
    flights: int
    interval: float  # s between samples
    mixer: Floats  # [3, motors]
    is_mixer_known: bool
    stretches: tuple[Stretch, ...]
    notes: tuple[str, ...]

    @property
    def signs(self) -> Floats:
        return np.sign(self.mixer)

    @property
    def seconds(self) -> float:
        return self.interval * sum(len(each.times) for each in self.stretches)

    def between(self, start: float, end: float) -> "FlightLog":
        parts = (each.select((each.times >= start) & (each.times < end)) for each in self.stretches)
        return replace(
            self, stretches=tuple(each for each in parts if len(each.times) * self.interval >= SHORTEST_STRETCH)
        )

    def with_yaw_reversed(self) -> "FlightLog":
        stretches = tuple(each._replace(commands=each.commands * (1, 1, -1)) for each in self.stretches)
        return replace(self, mixer=self.mixer * [[1], [1], [-1]], stretches=stretches)

    def halves(self) -> tuple["FlightLog", "FlightLog"]:
        middle = float(np.median(np.concatenate([each.times for each in self.stretches])))
        return self.between(-np.inf, middle), self.between(middle, np.inf)


def kind_of(path: Path) -> str:
    if path.is_dir():
        return "liqnav telemetry"
    with path.open("rb") as file:
        start = file.read(1 << 16)
    marks = dict(zip(READERS, (blackbox.START, px4.START, ardupilot.START, own.START), strict=False))
    # A logger may write anything before a blackbox log.
    found = (
        kind for kind, mark in marks.items() if start.startswith(mark) or (mark is blackbox.START and mark in start)
    )
    return next(found, "blackbox CSV")


def is_flight_log(path: Path) -> bool:
    return kind_of(path) != "blackbox CSV" or betaflight.is_blackbox_csv(path)


def read_log(path: Path, flight: int | None = None) -> FlightLog:
    """All of its flights, or that one, counted from 1."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise InputError(f"a log may be {MAX_MEGABYTES} MB at most")
        return _joined(kind := kind_of(path), dict(enumerate(READERS[kind](path), 1)), flight)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _joined(kind: str, found: dict[int, Recording | InputError], flight: int | None) -> FlightLog:
    if flight and flight not in found:
        raise InputError(f"it has no flight {flight}, only {len(found)}")
    usable, skipped = dict[int, Recording](), dict[str, list[int]]()
    for number, each in ({flight: found[flight]} if flight else found).items():
        try:
            usable[number] = _cleaned(each)
        except InputError as error:
            skipped.setdefault(str(error), []).append(number)
    if not usable:
        raise InputError("; ".join(skipped))
    longest = max(usable.values(), key=lambda each: len(each.gyro.times))
    for number in [n for n, each in usable.items() if each.motors.values.shape[1] != longest.motors.values.shape[1]]:
        skipped.setdefault("it has another count of motors", []).append(number)
        del usable[number]
    (mixer, is_known), stretches = mixer_of(longest), list[Stretch]()
    interval = max(longest.gyro.interval, _quickest_commands(longest).interval, SHORTEST_INTERVAL)
    if sum(len(each.gyro.times) * each.gyro.interval for each in usable.values()) > MAX_SECONDS:
        raise InputError(f"a log may hold {MAX_SECONDS // 60} minutes at most; choose one flight of it")
    for each in usable.values():
        stretches += _stretches(each, np.sign(mixer), interval, stretches[-1].times[-1] if stretches else 0.0)
    if not stretches:
        raise InputError(f"it has no {SHORTEST_STRETCH:g} s without a hole")
    notes = [f"flight {n}: " * (len(found) > 1) + note for n, each in usable.items() for note in each.notes]
    for why, numbers in skipped.items():
        notes.append(f"{f'flight {numbers[0]}' if len(numbers) == 1 else f'{len(numbers)} flights'} left out: {why}")
    notes += ["it does not show how its motors are mixed, so the usual quadrotor is assumed"] * (not is_known)
    frames = sum(len(each.gyro.times) for each in usable.values())
    return FlightLog(kind, frames, len(usable), interval, mixer, is_known, tuple(stretches), tuple(notes))


def _cleaned(found: Recording | InputError) -> Recording:
    if isinstance(found, InputError):
        raise found

    def kept(series: Series | None, most: float) -> Series | None:
        return cleaned if series and len((cleaned := series.within(-most, most)).times) > 1 else None

    gyro, motors = found.gyro.within(-MAX_RATE, MAX_RATE), found.motors.within(-1.1, 1.1)
    if len(gyro.times) * min(gyro.interval, 1) < SHORTEST_STRETCH:
        raise InputError(f"it lasts under {SHORTEST_STRETCH:g} s")
    if len(motors.times) < 9 or not np.ptp(motors.values.clip(0, 1), axis=0).any():
        raise InputError("it has no motors that run")
    others = {name: kept(getattr(found, name), 1e6) for name in ("demands", "causes", "dither", "lift")}
    cleaned = replace(found, gyro=gyro, motors=Series(motors.times, motors.values.clip(0, 1)), **others)  # type: ignore[arg-type]
    if (interval := max(gyro.interval, _quickest_commands(cleaned).interval)) > LONGEST_INTERVAL:
        raise InputError(
            f"its gyro or its commands are logged only {1 / interval:.0f} times a second; log them at 100 Hz or more, "
            "with fast attitude in ArduPilot's LOG_BITMASK, or high rate in PX4's SDLOG_PROFILE"
        )
    return replace(cleaned, setpoints=kept(found.setpoints, MAX_RATE))


def _quickest_commands(recording: Recording) -> Series:
    demands, motors = recording.demands, recording.motors
    return demands if demands and demands.interval < 0.7 * motors.interval else motors


def _stretches(recording: Recording, signs: Floats, interval: float, start: float) -> Iterator[Stretch]:
    gyro, motors, to_axes = recording.gyro, recording.motors, signs.T / signs.shape[1]
    commands = Series(motors.times, motors.values @ to_axes)
    if (demands := _quickest_commands(recording)) is not motors:  # PX4 and ArduPilot log their motors slowly
        asked, given = (np.diff(each, axis=0) for each in (demands.at(motors.times), commands.values))
        commands = Series(demands.times, demands.values * (asked * given).sum(0) / ((asked**2).sum(0) + 1e-30))
    causes, dither = recording.causes or recording.setpoints, recording.dither
    sources = [gyro, commands, Series(motors.times, motors.values.mean(1, keepdims=True)), recording.setpoints, causes]
    sources += [dither and Series(dither.times, dither.values @ to_axes), recording.lift]
    steps = np.diff(gyro.times)
    for rows in np.split(np.arange(len(gyro.times)), np.flatnonzero((steps < 0) | (steps > BRIDGED + interval)) + 1):
        if (length := float(np.ptp(own_times := gyro.times[rows]))) >= SHORTEST_STRETCH:
            times = own_times[0] + interval * np.arange(0.5, length / interval - 0.5)
            parts = [each and each.beside(gyro, rows) for each in sources]
            widths = zip(parts, (3, 3, 1, 3, 3, 3, 1), strict=True)
            rates, asked, throttle, setpoints, *moving, lift = (_resampled(*each, times, interval) for each in widths)
            is_logged = np.logical_and(*(_is_near(each.times, times, 2 * interval) for each in parts[:2] if each))
            shifted, start = times - times[0] + start, start + length
            yield Stretch(shifted, rates, asked, throttle[:, 0], setpoints, np.stack(moving, 2), lift[:, 0], is_logged)


def _resampled(series: Series | None, width: int, times: Floats, interval: float) -> Floats:
    """Means over each interval, since vibration would alias."""
    if not series:
        return np.full((len(times), width), np.nan)
    count = min(int(np.ceil(interval / series.interval - 0.01)), 16) or 1
    offsets = ((np.arange(count) + 0.5) / count - 0.5) * interval
    return series.at((times[:, None] + offsets).ravel()).reshape(len(times), count, width).mean(1)


def _is_near(logged: Floats, times: Floats, reach: float) -> NDArray[np.bool_]:
    return np.less(*np.searchsorted(np.sort(logged), [times - reach, times + reach]))
