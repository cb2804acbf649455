"""Finds the Gaussians that training leaves in mid-air, and those it throws far away."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from liqnav_core.geometry import Floats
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
    # Gaussians in one voxel share its answer, which saves most of the look-ups.
    voxels = np.round(scan.means[found] / VOXEL).astype(np.int64)
    _, first, inverse = np.unique(voxels @ (1 << 40, 1 << 20, 1), return_index=True, return_inverse=True)
    gaps, _ = cKDTree(_substantial(space.solids)).query(voxels[first] * VOXEL, distance_upper_bound=GAP)
    found[found] = np.isinf(gaps)[inverse]
    return found | (np.abs(scan.means - np.median(space.solids, axis=0)).max(1) > FAR)


def _substantial(solids: Floats) -> Floats:
    pairs = cKDTree(solids).query_pairs(1.8 * VOXEL, output_type="ndarray")
    touching = sparse.coo_matrix((np.ones(len(pairs), bool), pairs.T), (len(solids), len(solids)))
    _, labels = connected_components(touching, directed=False)
    return solids[np.bincount(labels)[labels] >= SUBSTANTIAL]
