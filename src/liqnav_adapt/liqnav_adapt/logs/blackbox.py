"""Betaflight's blackbox files. A whole frame, I, is followed by frames of differences, P, and none has a checksum."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from liqnav_adapt.logs.blackbox_fields import NUMBER, PADDING, Integers, decode_frames, extended, frame_pattern
from liqnav_core.errors import InputError

START = b"H Product:Blackbox flight data recorder"
MAX_FIELDS, MAX_CHAIN = 200, 4096
NONE, PREVIOUS, LINE, AVERAGE, MIN_THROTTLE, FIRST_MOTOR, COUNTED, MID_RANGE, BATTERY, MIN_MOTOR = *range(7), 8, 9, 11

_HEADER = re.compile(rb"H ([^:\n]{1,60}):([^\n]*)\n")
_END = b"E\xffEnd of log"
# A beep or disarming; resuming or a mode; a setting that was adjusted, to a whole number or a float.
_EVENTS = rb"E(?:[\x00\x0f]N|[\x0e\x1e]NN|\x0d[\x00-\x7f]N|\x0d[\x80-\xff]....)".replace(b"N", NUMBER)


class Blackbox(NamedTuple):
    """One flight, from arming to disarming."""

    header: Mapping[str, str]
    columns: Mapping[str, Integers]
    damages: int  # places where frames were lost
    is_whole: bool


def flights_in(data: bytes) -> list[bytes]:
    return [START + part for part in data.split(START)[1:]]


def decode_flight(data: bytes, is_wanted: Callable[[str], object] = bool) -> Blackbox:
    header, start = dict[str, str](), 0
    while line := _HEADER.match(data, start):
        header[line[1].decode("latin-1")], start = line[2].decode("latin-1").strip(), line.end()
    if header.get("Data version") != "2":
        raise InputError("its header is cut short, or is not of data version 2")
    names, body = header.get("Field I name", "").split(","), data[start:].split(_END)[0]
    if len(names) > MAX_FIELDS:
        raise InputError(f"it has over {MAX_FIELDS} fields")
    encodings = {kind: numbers(header, f"Field {kind} encoding", len(names)) for kind in "IP"}
    others = {kind: numbers(header, key) for kind in "SGH" if (key := f"Field {kind} encoding") in header}
    starts, damages = _main_frames(body, encodings | others)
    padded = np.frombuffer(body + bytes(PADDING), np.uint8)
    is_whole = padded[starts] == ord("I")
    stored = (decode_frames(padded, starts[is_whole == (kind == "I")] + 1, encodings[kind]) for kind in "IP")
    rules = (numbers(header, f"Field {key}", len(names)) for key in ("I predictor", "P predictor", "I signed"))
    chains, columns = _Chains(is_whole), dict[str, Integers]()
    for name, first, later, first_rule, later_rule, is_signed in zip(names, *stored, *rules, strict=True):
        if is_wanted(name) and later_rule != COUNTED:
            base = (
                columns["motor[0]"][is_whole]
                if first_rule == FIRST_MOTOR and "motor[0]" in columns
                else _constant(first_rule, header)
            )
            values = chains.followed(first + base, later, later_rule, header)
            columns[name] = extended(values, 32) if is_signed else values & 0xFFFFFFFF
    return Blackbox(header, columns, damages, _END in data)


def numbers(header: Mapping[str, str], key: str, count: int | None = None) -> list[int]:
    parts = header.get(key, "").split(",")
    if not all(re.fullmatch(r" *-?[0-9]{1,9}", part) for part in parts) or len(parts) != (count or len(parts)):
        raise InputError(f"its header's line {key!r} is missing or damaged")
    return list(map(int, parts[:MAX_FIELDS]))


def _main_frames(body: bytes, encodings: Mapping[str, list[int]]) -> tuple[Integers, int]:
    """Where they start. A frame counts if another begins where it ends; after damage, none does until the next I."""
    patterns, then = (
        {kind: kind.encode() + frame_pattern(each) for kind, each in encodings.items()},
        rb"(?=[IPESGH]|\Z)",
    )
    any_frame = re.compile(b"(?:%s)%s" % (b"|".join([*patterns.values(), _EVENTS]), then), re.DOTALL)
    whole_frame = re.compile(patterns["I"] + then, re.DOTALL)
    starts, damages, found = list[int](), -1, whole_frame.search(body)
    while found:
        place, chain, damages = found.start(), 0, damages + 1
        while frame := any_frame.match(body, place):
            if (kind := body[place]) in b"IP" and (chain := chain * (kind != ord("I")) + 1) <= MAX_CHAIN:
                starts.append(place)
            place = frame.end()
        if found := whole_frame.search(body, place + 1):
            del starts[-1:]  # the damage may have begun in it
    return np.array(starts, np.int64), max(damages, 0)


def _constant(rule: int, header: Mapping[str, str]) -> int:
    if key := {MIN_THROTTLE: "minthrottle", BATTERY: "vbatref", MIN_MOTOR: "motorOutput"}.get(rule):
        return numbers(header, key)[0]
    if rule not in (NONE, MID_RANGE):
        raise InputError(f"its header gives a field predictor {rule}, where Betaflight does not")
    return 1500 * (rule == MID_RANGE)


class _Chains:
    """All the first P frames are predicted together, then all the second ones, and so on."""

    def __init__(self, is_whole: np.ndarray) -> None:
        rows = np.arange(len(is_whole))
        steps = rows - np.maximum.accumulate(rows * is_whole)
        self._is_whole, self._rows = is_whole, np.split(steps.argsort(), np.bincount(steps).cumsum()[:-1])[1:]

    def followed(self, first: Integers, later: Integers, rule: int, header: Mapping[str, str]) -> Integers:
        values = np.empty(len(self._is_whole), np.int64)
        values[self._is_whole], values[~self._is_whole] = first, later
        if rule not in (PREVIOUS, LINE, AVERAGE):
            return values + ~self._is_whole * _constant(rule, header)
        for step, rows in enumerate(self._rows):
            last, before = values[rows - 1], values[rows - 1 - (step > 0)]
            if rule == AVERAGE:  # rounded towards zero, as in C
                values[rows] += (last + before + (last + before < 0)) >> 1
            else:
                values[rows] += 2 * last - before if rule == LINE else last
        return values
