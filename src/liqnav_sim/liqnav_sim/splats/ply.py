"""Gaussian-splat PLY files: the plain layout of 3DGS trainers, and PlayCanvas's compressed one."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, far_offset
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.decoding import (
    ANTIALIASED,
    DEGREE_4,
    MAX_GAUSSIANS,
    Decoded,
    check_count,
    complete_quaternions,
    damaged,
    in_batches,
    load,
    unit,
)
from liqnav_sim.splats.harmonics import BAND_0, DEGREE_BY_REST_COUNT
from liqnav_sim.splats.ply_table import Header, Table, read_header, read_tables

__all__ = ["MAX_GAUSSIANS", "decode_ply", "read_ply"]

ROWS_PER_CHUNK = 256
SAMPLED_ROWS, FEWEST_TO_JUDGE = 20_000, 100
ACTIVATED = "its scales cannot be the usual logarithms, so they are taken as sizes"

POSITION = ("x", "y", "z")
SCALE = ("scale_0", "scale_1", "scale_2")
ROTATION = ("rot_0", "rot_1", "rot_2", "rot_3")
COLOUR = ("f_dc_0", "f_dc_1", "f_dc_2")
RGB = ("red", "green", "blue")
PACKED = ("packed_position", "packed_rotation", "packed_scale", "packed_color")
CHUNK_SCALE = ("scale_x", "scale_y", "scale_z")
DEGREE_4_REST_COUNT = 24
# As Postshot and Brush write it.
ANTIALIASED_COMMENTS = {"antialiased 1", "splatrendermode: mip"}

MESH_ADVICE = "a mesh can be a target, but a scene must be trained from photos and exported as a Gaussian splat"


def read_ply(path: Path | str) -> Splats:
    """Read a splat file. Rows that cannot be drawn are dropped, and counted in a warning."""
    return load(Path(path), decode_ply).splats


def decode_ply(path: Path) -> Decoded:
    with path.open("rb") as file:
        header = read_header(file)
        compressed = _is_compressed(header)
        # gsplat declares an sh element even when there are no harmonics to put in it.
        filled = {name for name, element in header.elements.items() if element.properties}
        tables = read_tables(file, header, {"chunk", "vertex", "sh"} & filled if compressed else {"vertex"})
    vertex = tables["vertex"]
    warnings = [ANTIALIASED] if ANTIALIASED_COMMENTS & header.comments else []
    if _rest_count(tables.get("sh", vertex)) == DEGREE_4_REST_COUNT:
        warnings.append(DEGREE_4)
    if compressed:
        return Decoded(
            in_batches(len(vertex), lambda rows: _decode_compressed(tables, rows)), "compressed PLY", warnings
        )
    sample = vertex[:: 1 + len(vertex) // SAMPLED_ROWS]
    is_double = any(vertex.dtype[name].itemsize == 8 for name in POSITION)
    offset, activated = far_offset(_positions(sample)) * is_double, _Activated.judged_by(sample)
    warnings += [ACTIVATED] * activated.scales
    splats = in_batches(len(vertex), lambda rows: _decode_plain(vertex[rows], offset, activated))
    return Decoded(splats, "PLY", warnings, offset)


class _Activated(NamedTuple):
    """Some scripts write the sizes and opacities themselves, where trainers write logarithms and logits."""

    scales: bool
    opacities: bool

    @classmethod
    def judged_by(cls, sample: Table) -> "_Activated":
        """As logarithms, such scales would make every Gaussian just over one unit wide."""
        scales = _columns(sample, [name for name in SCALE if name in _names(sample)])
        usable = np.isfinite(scales).all(axis=1) & ~np.isnan(sample["opacity"])
        scales, opacities = scales[usable], sample["opacity"][usable]
        if len(scales) < FEWEST_TO_JUDGE or scales.min() < 0 or not 0 < np.median(scales) < 1:
            return cls(False, False)
        are_shares, (small, large) = 0 <= opacities.min() <= opacities.max() <= 1, np.percentile(scales, (5, 95))
        return cls(bool(are_shares or large > 5 * small), bool(are_shares))


def _not_a_splat(header: Header, missing: Sequence[str]) -> InputError:
    lack = f"its vertices lack {', '.join(missing)}"
    if "face" in header.elements and header.elements["face"].count:
        return InputError(f"not a Gaussian splat but a mesh: {lack}; {MESH_ADVICE}")
    return InputError(f"not a Gaussian splat but a point cloud: {lack}; export the trained splat, not its points")


def _is_compressed(header: Header) -> bool:
    """Tell the two layouts apart, refusing from the header alone anything that is neither."""
    vertex = header.elements.get("vertex")
    if vertex is None or vertex.count == 0:
        raise InputError("holds no Gaussians")
    compressed = "chunk" in header.elements and PACKED[0] in vertex.properties
    colour = RGB if RGB[0] in vertex.properties and COLOUR[0] not in vertex.properties else COLOUR
    needed = PACKED if compressed else (*POSITION, *SCALE[:2], *ROTATION, *colour, "opacity")
    if missing := [name for name in needed if name not in vertex.properties]:
        raise _not_a_splat(header, missing)
    check_count(vertex.count)
    if compressed:
        chunks = math.ceil(vertex.count / ROWS_PER_CHUNK)
        chunk, sh = header.elements["chunk"], header.elements.get("sh", vertex)
        if chunk.count < chunks or not chunk.properties or (sh.properties and sh.count != vertex.count):
            raise damaged("its chunk or sh rows do not match its number of Gaussians")
        if any(vertex.properties[name] not in ("u4", "i4") for name in PACKED):
            raise damaged("its packed properties are not 32-bit integers")
    return compressed


def _names(table: Table) -> tuple[str, ...]:
    return table.dtype.names or ()


def _columns(table: Table, names: Sequence[str]) -> Floats:
    values = np.empty((len(table), len(names)), np.float32)
    for index, name in enumerate(names):
        if name not in _names(table):
            raise damaged(f"the property {name} is missing")
        values[:, index] = table[name]
    return values


def _rest_count(table: Table) -> int:
    count = sum(name.startswith("f_rest_") for name in _names(table))
    if count % 3 or count // 3 not in (*DEGREE_BY_REST_COUNT, DEGREE_4_REST_COUNT):
        raise InputError(f"has {count} f_rest properties; SH degrees 0 to 4 have 0, 9, 24, 45 or 72")
    return count // 3


def _rest_coefficients(table: Table) -> Floats:
    """[N, K, 3]. Files store all the red coefficients, then the green, then the blue."""
    stored = _rest_count(table)
    kept = min(stored, max(DEGREE_BY_REST_COUNT))
    names = [f"f_rest_{channel * stored + k}" for k in range(kept) for channel in range(3)]
    return _columns(table, names).reshape(len(table), kept, 3)


def _colours(vertex: Table) -> Floats:
    if COLOUR[0] in _names(vertex):
        return 0.5 + BAND_0 * _columns(vertex, COLOUR)
    kind = vertex.dtype[RGB[0]]
    return _columns(vertex, RGB) / (1 if kind.kind == "f" else np.iinfo(kind).max)


def _positions(vertex: Table) -> Floats:
    return np.column_stack([vertex[name] for name in POSITION]).astype(float)


def _decode_plain(vertex: Table, offset: Floats, activated: _Activated) -> Splats:
    stored, opacities = (
        _columns(vertex, SCALE[: 2 + (SCALE[2] in _names(vertex))]),
        vertex["opacity"].astype(np.float32),
    )
    # The discs of 2DGS have no thickness.
    scales = np.pad(stored if activated.scales else np.exp(stored), ((0, 0), (0, 3 - stored.shape[1])))
    opacities = opacities if activated.opacities else 1 / (1 + np.exp(-opacities))
    if "filter_3D" in _names(vertex):  # Mip-Splatting's blur, which keeps each Gaussian's mass
        blurred = np.hypot(scales, _columns(vertex, ["filter_3D"]))
        scales, opacities = blurred, opacities * np.nan_to_num(scales / blurred, nan=1).prod(axis=1)
    return Splats(
        means=(_positions(vertex) - offset).astype(np.float32) if offset.any() else _columns(vertex, POSITION),
        scales=scales,
        quaternions=unit(_columns(vertex, ROTATION)),
        opacities=opacities,
        colours=_colours(vertex),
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
    low, high = (_columns(chunks, [f"{end}_{name}" for name in names]) for end in ("min", "max"))
    return low + fractions * (high - low)


def _unpack_quaternions(words: NDArray[np.uint32]) -> Floats:
    """The top two bits name the largest component; the other three are stored."""
    return complete_quaternions((_unpack(words, 10, 10, 10) - 0.5) * math.sqrt(2), words >> 30)


def _decode_compressed(tables: dict[str, Table], rows: slice) -> Splats:
    chunks = tables["chunk"][np.arange(rows.start, rows.stop) // ROWS_PER_CHUNK]
    position, rotation, scale, colour = (tables["vertex"][name][rows].astype(np.uint32) for name in PACKED)
    rgba = _unpack(colour, 8, 8, 8, 8)
    # Files from before per-chunk colour ranges store the colour itself.
    has_colour_range = "min_r" in _names(chunks)
    return Splats(
        means=_within_chunk_range(_unpack(position, 11, 10, 11), chunks, POSITION),
        scales=np.exp(_within_chunk_range(_unpack(scale, 11, 10, 11), chunks, CHUNK_SCALE)),
        quaternions=_unpack_quaternions(rotation),
        opacities=rgba[:, 3],
        colours=_within_chunk_range(rgba[:, :3], chunks, "rgb") if has_colour_range else rgba[:, :3],
        sh_rest=(_rest_coefficients(tables.get("sh", tables["vertex"])[rows]) - 127.5) / 32,
    )
