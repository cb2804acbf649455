"""Numbers from a CSV file, as people and spreadsheets save one."""

import csv
import gzip
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from liqnav_core.errors import InputError

MAX_MEGABYTES = 20  # unpacked

Row = TypeVar("Row")


def read_table(path: Path, columns: Sequence[str], make: Callable[..., Row], optional: Sequence[str] = ()) -> list[Row]:
    """`make(*columns, **optional)` for each row, which may raise an InputError.

    Commas, semicolons or tabs; any column order; other columns, blank rows and # comments are passed over.
    """
    try:
        lines = _text(path).splitlines()
        header_row, delimiter, names = _find_header(lines, columns)
        extras, made = [name for name in optional if name in names], []
        rows = csv.reader(lines[header_row + 1 :], delimiter=delimiter, skipinitialspace=True)
        for cells in rows:
            if not "".join(cells).strip() or _is_comment(cells, len(columns)):
                continue
            try:
                values = _numbers(cells, names, [*columns, *extras], delimiter)
                made.append(make(*values[: len(columns)], **dict(zip(extras, values[len(columns) :], strict=True))))
            except InputError as error:
                raise InputError(f"line {header_row + 1 + rows.line_num}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    except (InputError, csv.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: {error}") from error
    return made


def _text(path: Path) -> str:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        content = file.read(MAX_MEGABYTES * 10**6 + 1)
    if len(content) > MAX_MEGABYTES * 10**6:
        raise InputError(f"a CSV file may be {MAX_MEGABYTES} MB at most")
    return content.decode("utf-8-sig")


def _is_comment(cells: list[str], width: int) -> bool:
    """A full row that starts with #N/A or #1 is data, and must not vanish."""
    first = cells[0].strip()
    return first.startswith("#") and (len(cells) < width or first[1:2] in ("", " "))


def _find_header(lines: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    for row, line in enumerate(lines[:100]):
        for delimiter in ",;\t":
            names = [
                name.strip("# \t\xa0").lower()
                for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ]
            if all(names.count(column) == 1 for column in columns):
                return row, delimiter, names
    raise InputError(f"no header that names each of the columns {', '.join(columns)} once")


def _numbers(cells: list[str], names: list[str], wanted: Sequence[str], delimiter: str) -> list[float]:
    if "".join(cells[len(names) :]).strip():
        raise InputError("more values than the header has columns; are there decimal commas?")
    row, values = dict(zip(names, cells, strict=False)), []
    for column in wanted:
        text = row.get(column, "")
        try:
            # Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
            values.append(float(text.replace(",", ".") if delimiter == ";" else text))
        except ValueError:
            raise InputError(f"{column} is {text!r}, not a number like -1.25") from None
    return values
