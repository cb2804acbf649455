"""Gaussian-splat PLY files: the plain layout of 3DGS trainers, and PlayCanvas's compressed one."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import BAND_0, DEGREE_BY_REST_COUNT
from liqnav_sim.splats.ply_table import Header, Table, read_header, read_tables

MAX_GAUSSIANS = 20_000_000
ROWS_PER_CHUNK = 256

POSITION = ("x", "y", "z")
SCALE = ("scale_0", "scale_1", "scale_2")
ROTATION = ("rot_0", "rot_1", "rot_2", "rot_3")
COLOUR = ("f_dc_0", "f_dc_1", "f_dc_2")
PACKED = ("packed_position", "packed_rotation", "packed_scale", "packed_color")
CHUNK_SCALE = ("scale_x", "scale_y", "scale_z")

logger = logging.getLogger(__name__)


def read_ply(path: Path | str) -> Splats:
    """Read a splat file. Rows that cannot be drawn are dropped, and counted in a warning."""
    try:
        with open(path, "rb") as file, np.errstate(all="ignore"):
            header = read_header(file)
            if _is_compressed(header):
                splats = _decode_compressed(read_tables(file, header, {"chunk", "vertex", "sh"} & set(header.elements)))
            else:
                splats = _decode_plain(read_tables(file, header, {"vertex"})["vertex"])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    drawable = splats.drawable()
    if not drawable.any():
        raise InputError(f"{path}: none of its Gaussians can be drawn; their values are NaN or infinite")
    if drawable.all():
        return splats
    logger.warning("%s: dropped %d of %d Gaussians with NaN or infinite values", path, (~drawable).sum(), len(splats))
    return splats.select(drawable)


def _is_compressed(header: Header) -> bool:
    """Tell the two layouts apart, refusing from the header alone anything that is neither."""
    vertex = header.elements.get("vertex")
    if vertex is None or vertex.count == 0:
        raise InputError("holds no Gaussians")
    compressed = "chunk" in header.elements and PACKED[0] in vertex.properties
    needed = PACKED if compressed else (*POSITION, *SCALE, *ROTATION, *COLOUR, "opacity")
    if missing := [name for name in needed if name not in vertex.properties]:
        raise InputError(f"not a Gaussian splat (a mesh or point cloud?): its vertices lack {', '.join(missing)}")
    if vertex.count > MAX_GAUSSIANS:
        raise InputError(f"claims {vertex.count:,} Gaussians; the limit is {MAX_GAUSSIANS:,}")
    if compressed:
        chunks = math.ceil(vertex.count / ROWS_PER_CHUNK)
        if header.elements["chunk"].count < chunks or header.elements.get("sh", vertex).count != vertex.count:
            raise InputError("damaged: its chunk or sh rows do not match its number of Gaussians")
        if any(vertex.properties[name] not in ("u4", "i4") for name in PACKED):
            raise InputError("damaged: its packed properties are not 32-bit integers")
    return compressed


def _names(table: Table) -> tuple[str, ...]:
    return table.dtype.names or ()


def _columns(table: Table, names: Sequence[str]) -> Floats:
    values = np.empty((len(table), len(names)), np.float32)
    for index, name in enumerate(names):
        if name not in _names(table):
            raise InputError(f"damaged: the property {name} is missing")
        values[:, index] = table[name]
    return values


def _rest_coefficients(table: Table) -> Floats:
    """[N, K, 3]. Files store all the red coefficients, then the green, then the blue."""
    count = sum(name.startswith("f_rest_") for name in _names(table))
    if count % 3 or count // 3 not in DEGREE_BY_REST_COUNT:
        raise InputError(f"has {count} f_rest properties; SH degrees 0 to 3 have 0, 9, 24 or 45")
    names = [f"f_rest_{channel * (count // 3) + k}" for k in range(count // 3) for channel in range(3)]
    return _columns(table, names).reshape(len(table), count // 3, 3)


def _unit(quaternions: Floats) -> Floats:
    return quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)


def _decode_plain(vertex: Table) -> Splats:
    return Splats(
        means=_columns(vertex, POSITION),
        scales=np.exp(_columns(vertex, SCALE)),
        quaternions=_unit(_columns(vertex, ROTATION)),
        opacities=1 / (1 + np.exp(-vertex["opacity"].astype(np.float32))),
        colours=0.5 + BAND_0 * _columns(vertex, COLOUR),
        sh_rest=_rest_coefficients(vertex),
    )


def _unpack(words: NDArray[np.uint32], *widths: int) -> Floats:
    """Bit fields, most significant first, each scaled to 0..1."""
    fractions = np.empty((len(words), len(widths)), np.float32)
    for index, width in enumerate(widths):
        largest = (1 << width) - 1
        fractions[:, index] = ((words >> sum(widths[index + 1 :])) & largest) / largest
    return fractions


def _within_chunk_range(fractions: Floats, chunks: Table, names: Sequence[str]) -> Floats:
    chunk_of_row = np.arange(len(fractions)) // ROWS_PER_CHUNK
    low, high = (_columns(chunks, [f"{end}_{name}" for name in names])[chunk_of_row] for end in ("min", "max"))
    return low + fractions * (high - low)


def _unpack_quaternions(words: NDArray[np.uint32]) -> Floats:
    """The top two bits name the largest component; the other three are stored."""
    stored = (_unpack(words, 10, 10, 10) - 0.5) * math.sqrt(2)
    is_largest = np.arange(4) == (words >> 30)[:, None]
    quaternions = np.empty((len(words), 4), np.float32)
    quaternions[~is_largest] = stored.ravel()
    quaternions[is_largest] = np.sqrt(np.maximum(0, 1 - (stored**2).sum(1)))
    return _unit(quaternions)


def _decode_compressed(tables: dict[str, Table]) -> Splats:
    chunks = tables["chunk"]
    position, rotation, scale, colour = (tables["vertex"][name].astype(np.uint32) for name in PACKED)
    rgba = _unpack(colour, 8, 8, 8, 8)
    # Files from before per-chunk colour ranges store the colour itself.
    has_colour_range = "min_r" in _names(chunks)
    return Splats(
        means=_within_chunk_range(_unpack(position, 11, 10, 11), chunks, POSITION),
        scales=np.exp(_within_chunk_range(_unpack(scale, 11, 10, 11), chunks, CHUNK_SCALE)),
        quaternions=_unpack_quaternions(rotation),
        opacities=rgba[:, 3].copy(),
        colours=_within_chunk_range(rgba[:, :3], chunks, "rgb") if has_colour_range else rgba[:, :3].copy(),
        sh_rest=(_rest_coefficients(tables.get("sh", tables["vertex"])) - 127.5) / 32,
    )
