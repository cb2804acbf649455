"""Finds the Gaussians that training leaves in mid-air, and those it throws far away."""

import numpy as np
import scipy
from numpy.typing import NDArray

from liqnav_sim.scenes.coverage import within
from liqnav_sim.scenes.free_space import FreeSpace
from liqnav_sim.scenes.solids import VOXEL
from liqnav_sim.splats.cloud import Splats

HEIGHTS = (0.5, 2.2)  # m above the floor, between which the air is cleared
GAP = 0.3  # m from anything substantial
SUBSTANTIAL = 12  # solid voxels that hang together; a lamp shade has more
FAR = 5000.0  # m from the floor's middle


def floaters(scan: Splats, space: FreeSpace) -> NDArray[np.bool_]:
    """For a scan in metres with +z up. Distant scenery, and anything near a real surface, is not counted."""
    heights = scan.means[:, 2] - space.floor
    found = (heights > HEIGHTS[0]) & (heights < HEIGHTS[1])
    found[found] = space.has_ground_under(scan.means[found])
    if found.any():
        found[found] = _far_from_substance(np.round(scan.means[found] / VOXEL).astype(np.int64), space.voxels)
    middle = np.median(space.solids[:: 1 + len(space.solids) // 1000], axis=0)
    return found | ~within(scan.means, middle - FAR, middle + FAR)


def _far_from_substance(voxels: NDArray[np.int64], solids: NDArray[np.int64]) -> NDArray[np.bool_]:
    reach = round(GAP / VOXEL)
    # Whatever is substantial, and comes within reach, is so inside this margin too.
    low, high = voxels.min(0) - reach - SUBSTANTIAL, voxels.max(0) + reach + SUBSTANTIAL
    solid = np.zeros(high - low, bool)
    near = tuple((solids[within(solids, low, high)] - low).T)
    solid[near] = True
    labels = scipy.ndimage.label(solid, np.ones((3, 3, 3)))[0][near]
    solid[near] = np.bincount(labels)[labels] >= SUBSTANTIAL

    steps = np.argwhere(np.ones((2 * reach + 1,) * 3)) - reach
    lengths = np.linalg.norm(steps, axis=1)
    cells, far = (voxels - low) @ solid.strides, np.arange(len(voxels))
    for step in steps[lengths.argsort()[: (lengths < reach).sum()]] @ solid.strides:
        far = far[~solid.ravel()[cells[far] + step]]
    return np.bincount(far, minlength=len(voxels)) > 0
