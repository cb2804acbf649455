"""A scene as a distance grid, to plan in."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from liqnav_core.distance_grid import MAX_CELLS, DistanceGrid
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.scenes.solids import VOXEL

BELOW, ABOVE = 0.6, 3.2  # m from the floor
GROUND_TOP = 1.2  # m; a scan may see a table, and not the floor under it
BORDER = 3.0  # m beyond the open region, for the rooms behind doors that are too narrow to belong to it


class Volume(NamedTuple):
    """The part of a scene that can be flown in, in voxels."""

    solid: NDArray[np.bool_]  # [X, Y, Z]
    origin: Floats
    ground: NDArray[np.bool_]  # [X, Y]; elsewhere lies the void around a scan


@functools.lru_cache(maxsize=2)
def distance_grid(scene: Scene) -> DistanceGrid:
    """The void around a scan counts as solid, and so does what lies below its floor, or over its height."""
    solid, origin, ground = volume_of(scene)
    solid[~ground] = True
    solid[[0, -1]] = solid[:, [0, -1]] = solid[..., [0, -1]] = True
    return DistanceGrid.from_solids(solid, origin, VOXEL)


def volume_of(scene: Scene) -> Volume:
    space = scene.free_space
    plan = space.region_points
    low = np.round(np.append(plan.min(0) - BORDER, space.floor - BELOW) / VOXEL).astype(int)
    shape = np.round(np.append(plan.max(0) + BORDER, space.floor + ABOVE) / VOXEL).astype(int) - low + 1
    if shape.prod() > MAX_CELLS:
        raise InputError(f"{scene.name}: {shape[0] * VOXEL:.0f} by {shape[1] * VOXEL:.0f} m is too large to plan in")
    cells, solid = space.voxels - low, np.zeros(shape, bool)
    solid[tuple(cells[((cells >= 0) & (cells < shape)).all(1)].T)] = True
    ground = solid[..., : round((BELOW + GROUND_TOP) / VOXEL)].any(2)
    ground = ndimage.binary_fill_holes(ground | ndimage.binary_closing(ground, iterations=3))
    if space.seen:
        plan_cells = np.moveaxis(np.indices((*shape[:2], 1)), 0, -1)[:, :, 0] + low
        for level in range(shape[2]):
            solid[..., level] |= space.seen.clearance((plan_cells + np.array([0, 0, level])) * VOXEL) <= 0
    x, y = (slice(max(cells.min() - 1, 0), cells.max() + 2) for cells in np.nonzero(ground))
    return Volume(solid[x, y], np.add(low, (x.start, y.start, 0)) * VOXEL, ground[x, y])
