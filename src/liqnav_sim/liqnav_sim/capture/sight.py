"""Which space the photos saw through, and what they saw at its edges. In metres, with the floor at z = 0."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liqnav_core.distance_grid import DistanceGrid
from liqnav_core.geometry import Floats, Pose
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.depth_map import WELL_SHORT, DepthMap
from liqnav_sim.capture.survey import Survey
from liqnav_sim.scenes.free_space import GROUND_TOLERANCE
from liqnav_sim.scenes.level import upright_rotation
from liqnav_sim.scenes.scene_file import Placement
from liqnav_sim.scenes.solids import VOXEL

REACH = 3.0  # typical depths
HIGHEST, WIDEST = 8.0, 500.0  # m
MOST_CELLS = 3_000_000
SAMPLES = 400_000
STRAYS = 0.001  # of the surfaces' points, at each end of each axis
WITNESSES = 2
DOUBT, MOST_DOUBT = 0.03, 0.3  # of a depth; m, or photos from high above would leave no air to fly in


class Sight(NamedTuple):
    grid: DistanceGrid  # unseen space is solid
    surfaces: Floats  # [N, 3]
    poses: dict[str, Pose]  # of each view, by its name


def sight_of(survey: Survey, maps: Sequence[DepthMap], placement: Placement) -> Sight:
    turn, scale = upright_rotation(np.array(placement.up)), placement.scale
    spanned = [each.bridged(plain_only=True) for each in maps]
    step, reach = 1 + sum(each.depths.size for each in maps) // SAMPLES, REACH * survey.typical_depth
    surfaces = np.vstack([each.points()[each.depths < reach][::step] for each in spanned])
    surfaces = scale * (surfaces - placement.origin) @ turn.T
    poses = {
        view.name: Pose(scale * turn @ (view.pose.position - placement.origin), turn @ view.pose.rotation)
        for view in survey.views
    }
    corners = [pose.position for pose in poses.values()]
    corners += list(np.quantile(surfaces, (STRAYS, 1 - STRAYS), axis=0)) if len(surfaces) else []
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    low[2], high[2] = -GROUND_TOLERANCE, np.clip(high[2], 2, HIGHEST)
    sides = np.minimum(high - low, WIDEST)  # a larger place keeps its middle
    cell = float(np.clip(np.cbrt(np.prod(sides) / MOST_CELLS), VOXEL, 1))
    shape, first = np.ceil(sides / cell).astype(int) + 5, cell * (np.round((low + high - sides) / 2 / cell) - 2)
    centres = (first + cell * np.argwhere(np.ones(shape, bool))) @ turn / scale + placement.origin

    doubt = min(DOUBT, MOST_DOUBT / (scale * survey.typical_depth))
    through, against = np.zeros((2, len(centres)), np.int16)
    with progress_bar("finding free space", len(maps), "photo") as bar:
        for each in spanned:
            ratios = each.depth_ratios(centres)
            through += ratios < 1 - doubt
            against += (ratios >= 1) & (ratios < 1 + WELL_SHORT)
            bar.update()
    is_seen = ((through >= WITNESSES) & (through > against)).reshape(shape)
    unseen = np.pad(~is_seen[1:-1, 1:-1, 1:-1], 1, constant_values=True)
    return Sight(DistanceGrid.from_solids(unseen, first, cell), surfaces, poses)
