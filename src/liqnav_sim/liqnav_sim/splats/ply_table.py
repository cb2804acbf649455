"""The PLY container: a header, then one table for each element."""

import codecs
import itertools
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from liqnav_core.errors import InputError
from liqnav_sim.splats.decoding import truncated

MAX_HEADER_BYTES = 1 << 16
BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
SCALAR_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4",
    "double": "f8", "int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2", "int32": "i4", "uint32": "u4",
    "float32": "f4", "float64": "f8",
}  # fmt: skip

Table = NDArray[np.void]


@dataclass
class Element:
    count: int
    properties: dict[str, str] = field(default_factory=dict)
    has_lists: bool = False


@dataclass
class Header:
    encoding: str
    elements: dict[str, Element]
    comments: set[str] = field(default_factory=set)  # in lower case


def starts_ply(data: bytes) -> bool:
    return data.removeprefix(codecs.BOM_UTF8).split()[:1] == [b"ply"]


def read_header(file: BinaryIO) -> Header:
    """Parse the header, leaving the file at the first row."""
    if not starts_ply(file.readline(16)):
        raise InputError("not a PLY file")
    header = Header("", {})
    element = None
    while line := file.readline(max(0, MAX_HEADER_BYTES - file.tell())):
        match line.decode("utf-8", "replace").split():
            case ["end_header"] if header.encoding:
                return header
            case ["end_header"]:
                raise InputError("the PLY header has no format line")
            case ["comment", *words]:
                header.comments.add(" ".join(words).lower())
            case [] | ["obj_info", *_]:
                pass
            case ["format", encoding, _] if encoding in BYTE_ORDERS:
                header.encoding = encoding
            case ["element", name, count] if count.isdecimal() and len(count) < 20 and name not in header.elements:
                element = header.elements[name] = Element(int(count))
            case ["property", "list", _, _, _] if element:
                element.has_lists = True
            case ["property", kind, name] if element and kind in SCALAR_TYPES and name not in element.properties:
                element.properties[name] = SCALAR_TYPES[kind]
            case words if line.endswith(b"\n"):
                raise InputError(f"bad PLY header line {' '.join(words)[:60]!r}")
    raise truncated("the PLY header does not end")


def read_tables(file: BinaryIO, header: Header, wanted: set[str]) -> dict[str, Table]:
    """The rows of the wanted elements. Whatever follows the last of them is not read."""
    size = Path(file.name).stat().st_size
    tables: dict[str, Table] = {}
    for name, element in header.elements.items():
        if wanted <= tables.keys():
            break
        if element.count and (element.has_lists or not element.properties):
            raise InputError(f"the PLY element {name!r} holds lists or nothing, which splat files do not")
        row = np.dtype([(key, BYTE_ORDERS[header.encoding] + kind) for key, kind in element.properties.items()])
        if element.count == 0:
            tables[name] = np.empty(0, row)
        elif header.encoding == "ascii":
            tables[name] = _read_text_rows(file, row, min(element.count, size))
        else:
            tables[name] = np.fromfile(file, row, min(element.count, (size - file.tell()) // row.itemsize))
        if len(tables[name]) < element.count:
            raise truncated(f"it holds {len(tables[name]):,} of {element.count:,} {name} rows")
    return tables


def _read_text_rows(file: BinaryIO, row: np.dtype[np.void], count: int) -> Table:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # no rows at all; the caller reports that
            return np.loadtxt(itertools.islice(filter(bytes.strip, file), count), row, ndmin=1)
    except ValueError as error:
        raise InputError(f"a row is truncated or damaged: {str(error).split(';')[0]}") from error
