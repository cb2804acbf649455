"""Camera poses from a CSV file with columns x, y, z and yaw in degrees."""

import csv
import math
from pathlib import Path

from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose

COLUMNS = ("x", "y", "z", "yaw")
MAX_POSES_BYTES = 20_000_000
MAX_COORDINATE = 1e6


def level_pose(x: float, y: float, z: float, yaw_degrees: float) -> Pose:
    if not all(abs(value) < MAX_COORDINATE for value in (x, y, z, yaw_degrees)):
        raise InputError(f"a pose needs four finite numbers under a million, not {x}, {y}, {z}, {yaw_degrees}")
    return Pose.level((x, y, z), math.radians(yaw_degrees))


def read_poses(path: Path) -> list[Pose]:
    """Commas, semicolons or tabs; any column order; other columns, blank rows and # comments are passed over."""
    if path.stat().st_size > MAX_POSES_BYTES:
        raise InputError(f"{path}: a pose file may be 20 MB at most")
    try:
        lines = path.read_text("utf-8-sig").splitlines()
        header_row, delimiter, names = _find_header(lines)
        poses = []
        rows = csv.reader(lines[header_row + 1 :], delimiter=delimiter, skipinitialspace=True)
        for cells in rows:
            if "".join(cells).strip() and not _is_comment(cells):
                poses.append(_parse_row(cells, names, delimiter, line=header_row + 1 + rows.line_num))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
    if not poses:
        raise InputError(f"{path}: no poses below the header")
    return poses


def _is_comment(cells: list[str]) -> bool:
    """A full row that starts with #N/A or #1 is data, and must not vanish."""
    first = cells[0].strip()
    return first.startswith("#") and (len(cells) < len(COLUMNS) or first[1:2] in ("", " "))


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for row, line in enumerate(lines[:100]):
        for delimiter in ",;\t":
            names = [
                name.strip("# \t\xa0").lower()
                for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ]
            if all(names.count(column) == 1 for column in COLUMNS):
                return row, delimiter, names
    raise InputError(f"no header that names each of the columns {', '.join(COLUMNS)} once")


def _parse_row(cells: list[str], names: list[str], delimiter: str, line: int) -> Pose:
    if "".join(cells[len(names) :]).strip():
        raise InputError(f"line {line}: more values than the header has columns; are there decimal commas?")
    row, values = dict(zip(names, cells, strict=False)), []
    for column in COLUMNS:
        text = row.get(column, "")
        try:
            # Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
            values.append(float(text.replace(",", ".") if delimiter == ";" else text))
        except ValueError:
            raise InputError(f"line {line}: {column} is {text!r}, not a number like -1.25") from None
    try:
        return level_pose(*values)
    except InputError as error:
        raise InputError(f"line {line}: {error}") from error
