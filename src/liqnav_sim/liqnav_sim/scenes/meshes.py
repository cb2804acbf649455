"""A mesh as a splat object: its surface is cut into patches, and one flat Gaussian is fitted to each."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.scenes.surfaces import lit
from liqnav_sim.splats.cloud import Splats

MIN_COUNT, MAX_COUNT = 100, 200_000
SAMPLES_PER_GAUSSIAN = 24
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
# A square patch's Gaussian gets a sigma of 0.7 sides, which lets about 1% of the light through at worst.
SPREAD = 0.7 * math.sqrt(12)
THICKNESS_PER_WIDTH = 1 / 20

Indices = NDArray[np.intp]


def mesh_splats(path: Path | str, count: int = 20_000) -> Splats:
    """An opaque object of at most `count` Gaussians, in the mesh's own units and axes."""
    if not MIN_COUNT <= count <= MAX_COUNT:
        raise InputError(f"a mesh becomes {MIN_COUNT} to {MAX_COUNT:,} Gaussians, not {count:,}")
    points, normals, colours, area = _sample_surface(Path(path), count * SAMPLES_PER_GAUSSIAN)
    patches = _cut_into_patches(points, normals, math.sqrt(area / count), count)
    return _fit_gaussians(patches, points, lit(colours, normals), sample_area=area / len(points))


def _sample_surface(path: Path, count: int) -> tuple[Floats, Floats, Floats, float]:
    """Evenly spread points, their normals and colours, and the surface's area."""
    from liqnav_sim.splats.mesh_files import interpolate, read_mesh  # trimesh is slow to import

    parts = read_mesh(path)
    corners = np.concatenate([part.corners for part in parts])
    crosses = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(crosses, axis=1) / 2
    if not areas.any():
        raise InputError(f"{path}: its triangles have no area; export the mesh with its faces")
    triangles, weights = _golden_lattice(areas, count)
    starts = np.cumsum([0, *(len(part.corners) for part in parts)])
    rows_by_part = np.split(np.arange(count), np.searchsorted(triangles, starts[1:-1]))
    colours = [
        part.colours(triangles[rows] - start, weights[rows])
        for part, start, rows in zip(parts, starts[:-1], rows_by_part, strict=True)
    ]
    normals = crosses[triangles] / (2 * areas[triangles, None])
    return interpolate(corners[triangles], weights), normals, np.concatenate(colours), float(areas.sum())


def _golden_lattice(areas: Floats, count: int) -> tuple[Indices, Floats]:
    """Each point's triangle, in order, and its barycentric weights. Random points would clump and leave holes."""
    ends, index = np.cumsum(areas), np.arange(count)
    swept = (index + 0.5) / count * ends[-1]
    triangles = np.searchsorted(ends, swept)
    outward = np.sqrt(np.minimum((ends[triangles] - swept) / areas[triangles], 1))
    across = index * GOLDEN_RATIO % 1
    return triangles, np.stack([1 - outward, outward * (1 - across), outward * across], 1)


def _cut_into_patches(points: Floats, normals: Floats, side: float, limit: int) -> Indices:
    """Each point's patch: those in one cube that face the same way, so that no patch folds around an edge."""
    facing = np.hstack([normals, -normals]).argmax(1)
    offsets = points - points.min(0)
    side = max(side, float(offsets.max()) / 2**19)  # so that a cube's number fits in 64 bits
    while True:
        keys = (offsets / side).astype(np.int64) @ np.array([1 << 3, 1 << 23, 1 << 43]) + facing
        found, patches = np.unique(keys, return_inverse=True)
        if len(found) <= limit:
            return patches
        side *= 1.01 * math.sqrt(len(found) / limit)


def _fit_gaussians(patches: Indices, points: Floats, colours: Floats, sample_area: float) -> Splats:
    """Gaussians shaped like their patches: narrow along edges and thin parts, which keeps the outline sharp."""
    sizes = np.bincount(patches)

    def average(values: Floats) -> Floats:
        return np.stack([np.bincount(patches, column) / sizes for column in values.T], 1)

    means = average(points)
    offsets = points - means[patches]
    variances, axes = np.linalg.eigh(np.stack([average(offsets * column[:, None]) for column in offsets.T], 1))
    axes[:, :, 0] *= np.sign(np.linalg.det(axes))[:, None]
    # Each sample stands for a little square of its own.
    widths = SPREAD * np.sqrt(np.maximum(variances[:, 1:], sample_area / 12))
    thickness = np.maximum(np.sqrt(np.abs(variances[:, 0])), THICKNESS_PER_WIDTH * widths[:, 0])
    quaternions = np.roll(Rotation.from_matrix(axes).as_quat(), 1, axis=1)
    return Splats.plain(means, np.column_stack([thickness, widths]), np.clip(average(colours), 0, 1), 0.99, quaternions)
