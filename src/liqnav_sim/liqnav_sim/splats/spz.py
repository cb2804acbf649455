"""Niantic's SPZ: one gzip stream in versions 1 to 3, and a zstd stream for each attribute in version 4."""

import gzip
import io
import math
import struct
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.decoding import (
    ANTIALIASED,
    DEGREE_4,
    Decoded,
    Readable,
    check_count,
    complete_quaternions,
    damaged,
    in_batches,
    read_up_to,
    truncated,
)
from liqnav_sim.splats.harmonics import BAND_0

MAGIC = b"NGSP"
GZIP_MAGIC = b"\x1f\x8b"
HEADER = struct.Struct("<4xIIBBBB")
CONTENTS_OFFSET = struct.Struct("<I12x")
STREAM_SIZES = struct.Struct("<QQ")
EXTENSION = struct.Struct("<II")
MAX_EXTENSION_BYTES = 1 << 20

IS_ANTIALIASED, HAS_EXTENSIONS = 1, 2
AXES_EXTENSION = 0xADBE0003
RIGHT_UP_BACK = 4
COLOUR_SCALE = 0.15

Bytes = NDArray[np.uint8]


class Header(NamedTuple):
    version: int
    gaussians: int
    sh_degree: int
    fractional_bits: int
    flags: int
    streams: int

    def attribute_sizes(self) -> list[int]:
        """In bytes: positions, opacities, colours, scales, rotations and harmonics."""
        rest = (self.sh_degree + 1) ** 2 - 1
        widths = (6 if self.version == 1 else 9, 1, 3, 3, 3 if self.version < 3 else 4, 3 * rest)
        return [width * self.gaussians for width in widths]


def decode_spz(path: Path) -> Decoded:
    with path.open("rb") as file:
        try:
            header, attributes, extensions = _read_zstd(file) if file.peek().startswith(MAGIC) else _read_gzip(file)
        except EOFError as error:
            raise truncated("its compressed data ends early") from error
        except (gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
            raise damaged(error) from error
    tables = [np.frombuffer(data, np.uint8).reshape(header.gaussians, -1) for data in attributes]
    to_ply = _ply_from_stored(_stored_axes(extensions) if header.flags & HAS_EXTENSIONS else RIGHT_UP_BACK)
    splats = in_batches(
        header.gaussians, lambda rows: _decode_rows(header, [table[rows] for table in tables]).transformed(to_ply)
    )
    warnings = [ANTIALIASED] if header.flags & IS_ANTIALIASED else []
    if header.sh_degree == 4:
        warnings.append(DEGREE_4)
    return Decoded(splats, f"SPZ v{header.version}", warnings)


def _read_exactly(stream: Readable, size: int) -> bytearray:
    data = read_up_to(stream, size)
    if len(data) < size:
        raise truncated("it holds less than its SPZ header calls for")
    return data


def _read_header(stream: Readable) -> Header:
    data = _read_exactly(stream, HEADER.size)
    if not data.startswith(MAGIC):
        raise InputError("a gzip file, but not SPZ; unpack it first")
    header = Header(*HEADER.unpack(data))
    if not 1 <= header.version <= 4:
        raise InputError(f"is SPZ version {header.version}; export it as version 1 to 4, or as PLY")
    check_count(header.gaussians)
    if header.sh_degree > 4 or header.fractional_bits > 30:
        raise damaged(f"its header gives SH degree {header.sh_degree} and {header.fractional_bits} fractional bits")
    return header


def _read_gzip(file: io.BufferedReader) -> tuple[Header, list[bytearray], bytearray]:
    with gzip.open(file) as stream:
        header = _read_header(stream)
        attributes = [_read_exactly(stream, size) for size in header.attribute_sizes()]
        # Reading to the end also verifies gzip's checksum.
        extensions = read_up_to(stream, MAX_EXTENSION_BYTES + 1)
    if len(extensions) > (MAX_EXTENSION_BYTES if header.flags & HAS_EXTENSIONS else 0):
        raise damaged("it holds more than its SPZ header calls for")
    return header, attributes, extensions


def _read_zstd(file: io.BufferedReader) -> tuple[Header, list[bytearray], bytearray]:
    header = _read_header(file)
    (contents_offset,) = CONTENTS_OFFSET.unpack(_read_exactly(file, CONTENTS_OFFSET.size))
    if not 0 <= contents_offset - file.tell() <= MAX_EXTENSION_BYTES:
        raise damaged("its table of contents is misplaced")
    extensions = _read_exactly(file, contents_offset - file.tell())
    contents = list(STREAM_SIZES.iter_unpack(_read_exactly(file, header.streams * STREAM_SIZES.size)))
    if [size for _, size in contents] != [size for size in header.attribute_sizes() if size]:
        raise damaged("its streams do not match its number of Gaussians")
    attributes = []
    for packed_size, size in contents:
        with zstandard.ZstdDecompressor().stream_reader(_read_exactly(file, packed_size)) as stream:
            attributes.append(_read_exactly(stream, size))
            if stream.read(1):
                raise damaged("it holds more than its SPZ header calls for")
    if header.sh_degree == 0:
        attributes.append(bytearray())
    return header, attributes, extensions


def _stored_axes(extensions: bytearray) -> int:
    """The number of the coordinate system that Adobe's extension names, or of the default."""
    records = io.BytesIO(extensions)
    while records.tell() < len(extensions):
        kind, size = EXTENSION.unpack(_read_exactly(records, EXTENSION.size))
        payload = _read_exactly(records, size)
        if kind == AXES_EXTENSION:
            axes = int.from_bytes(payload, "little")
            if axes > 16:
                raise damaged("it names an unknown coordinate system")
            return axes or RIGHT_UP_BACK
    return RIGHT_UP_BACK


def _ply_from_stored(axes: int) -> Floats:
    """Onto PLY's right, down, forward. The bits of `axes - 1` mean right, up, forward, and turned about x."""
    right, up, forward, turned = ((axes - 1) >> bit & 1 for bit in range(4))
    flips = np.diag([1.0 if right else -1.0, -1.0 if up else 1.0, 1.0 if forward else -1.0])
    return np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]) @ flips if turned else flips


def _decode_rows(header: Header, tables: list[Bytes]) -> Splats:
    positions, opacities, colours, scales, rotations, harmonics = tables
    return Splats(
        means=positions.view("<f2").astype(np.float32) if header.version == 1 else _fixed_point(positions, header),
        scales=np.exp(scales / 16 - 10),
        quaternions=np.roll(_xyzw(rotations), 1, axis=1),
        opacities=opacities[:, 0] / 255,
        colours=0.5 + BAND_0 * (colours / 255 - 0.5) / COLOUR_SCALE,
        sh_rest=harmonics.reshape(len(harmonics), -1, 3)[:, :15].astype(np.float32) / 128 - 1,
    )


def _fixed_point(positions: Bytes, header: Header) -> Floats:
    # As the top three bytes of an int32, each 24-bit number keeps its sign.
    widened = np.pad(positions.reshape(-1, 3, 3), ((0, 0), (0, 0), (1, 0))).view("<i4")[..., 0]
    return widened / 2.0 ** (8 + header.fractional_bits)


def _xyzw(rotations: Bytes) -> Floats:
    """Three bytes hold x, y and z. Four hold the largest component's index, and the others as sign and magnitude."""
    if rotations.shape[1] == 3:
        return complete_quaternions(rotations / 127.5 - 1, np.full(len(rotations), 3))
    words = rotations.view("<u4")
    stored = words >> np.array([20, 10, 0])
    return complete_quaternions(np.where(stored & 512, -1, 1) * (stored & 511) / 511 / math.sqrt(2), words[:, 0] >> 30)
