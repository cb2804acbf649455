"""A user's changes to an autopilot's settings."""

import math
import re
from pathlib import Path

from liqnav_core.errors import InputError

MAX_BYTES = 1 << 18
# NAME VALUE or NAME,VALUE; or QGroundControl's system, component, name, value and type.
LINE = re.compile(r"(\d+\s+\d+\s+)?([A-Z][A-Z0-9_]{0,15})\s*[\s,=]\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?(1)\s+\d+)", re.A)


def read_lines(name: str) -> dict[int, str]:
    """By their numbers, without comments and blank ones."""
    if not name:
        return {}
    if not (path := Path(name).expanduser()).is_file():
        raise InputError(f"sitl_params: {name}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{name}: it is over {MAX_BYTES >> 10} kB, which is too large for a file of parameters")
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise InputError(f"{name}: it is not UTF-8 text; save it as that") from error
    if "\0" in "".join(lines):
        raise InputError(f"{name}: it is not UTF-8 text; save it as that")
    if found := {number: text for number, line in enumerate(lines, 1) if (text := line.partition("#")[0].strip())}:
        return found
    raise InputError(f"{name}: it holds no parameters")


def read_parameters(name: str) -> dict[str, float]:
    """For PX4 or ArduPilot."""
    found = {}
    for number, line in read_lines(name).items():
        try:
            if not (match := LINE.fullmatch(line)) or not math.isfinite(value := float(match[3])):
                raise ValueError(line)
        except ValueError:
            raise InputError(
                f"{name}: line {number}: expected a parameter's NAME and VALUE, not {line!r:.60}"
            ) from None
        found[match[2]] = value
    return found
