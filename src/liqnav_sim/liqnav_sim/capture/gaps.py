"""What a capture covers at flying height, and where to film again."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import cKDTree

from liqnav_core.geometry import Floats
from liqnav_sim.capture.sight import Sight
from liqnav_sim.scenes.free_space import CRUISE_HEIGHT, GROUND_TOLERANCE, MARGIN, MIN_AREA

SMALLEST_OPENING, SMALLEST_BARE = 1.0, 1.5  # m of edge; m² of floor
NEAR = 2  # camera heights from the path; gaps further off may be outside the place
MOST_NAMED = 3  # of each kind
SIDES = ("ahead of", "to the left of", "behind", "to the right of")

Plan = NDArray[np.bool_]


class Gap(NamedTuple):
    at: Floats  # x and y
    advice: str


class Covered(NamedTuple):
    """Plans [X, Y], in the cells of the sight's grid."""

    seen: Plan
    walls: Plan
    flyable: Plan
    area: float  # m² of that
    gaps: list[Gap]


def covered(sight: Sight, sources: Mapping[str, str]) -> Covered:
    """`sources` gives what the user knows each view as."""
    grid, heights = sight.grid, sight.surfaces[:, 2]
    centres = grid.origin + grid.cell * np.moveaxis(np.indices((*grid.distances.shape[:2], 1)), 0, -1)[:, :, 0]
    centres[..., 2] = CRUISE_HEIGHT
    room, reach = grid.clearance(centres), math.ceil(MARGIN / grid.cell)
    cameras = np.array([pose.position for pose in sight.poses.values()])
    is_near = cKDTree(cameras[:, :2]).query(centres[..., :2])[0] < NEAR * np.median(cameras[:, 2])

    def plan_of(points: Floats) -> Plan:
        edges = [grid.origin[axis] + grid.cell * (np.arange(room.shape[axis] + 1) - 0.5) for axis in (0, 1)]
        return np.histogram2d(points[:, 0], points[:, 1], edges)[0] > 1

    def gaps(plan: Plan, smallest: float, text: str) -> list[Gap]:
        spots = [centres[part] for part in _parts(plan & is_near) if part.sum() >= smallest]
        middles = [spot[np.linalg.norm(spot - spot.mean(0), axis=1).argmin()] for spot in spots]
        return [Gap(middle[:2], text.format(_whereabouts(middle, sight, sources))) for middle in middles]

    walls, ground = (
        plan_of(sight.surfaces[np.abs(heights - at) < band])
        for at, band in ((CRUISE_HEIGHT, MARGIN), (0, GROUND_TOLERANCE))
    )
    ground |= ndimage.binary_closing(ground, iterations=reach)
    seen, roomy = room > 0, room >= MARGIN
    parts = _parts(roomy & ground)  # the fit often finds floor that joins them
    parts = [part for part in parts if (part & is_near).any()] or parts
    flyable = np.any([np.zeros_like(seen), *parts[:1], *(p for p in parts if p.sum() * grid.cell**2 >= MIN_AREA)], 0)
    area = float(flyable.sum() * grid.cell**2)
    opening = ndimage.binary_dilation(seen) & ~ndimage.binary_fill_holes(seen)
    opening &= ~ndimage.binary_dilation(walls, iterations=reach + 1)
    bare = roomy & ~ndimage.binary_dilation(plan_of(sight.surfaces[heights < CRUISE_HEIGHT]) | ground)
    found = gaps(opening, SMALLEST_OPENING / grid.cell, "nothing shows the space {}")
    found += gaps(bare, SMALLEST_BARE / grid.cell**2, "nothing shows the floor {}")
    return Covered(seen, walls & (room < 2 * grid.cell), flyable, area, found)


def _parts(plan: Plan) -> list[Plan]:
    """The largest few that hang together, largest first."""
    labels, _ = ndimage.label(plan, np.ones((3, 3)))
    return [labels == 1 + label for label in np.argsort(-np.bincount(labels.ravel())[1:])[:MOST_NAMED]]


def _whereabouts(point: Floats, sight: Sight, sources: Mapping[str, str]) -> str:
    name, pose = min(sight.poses.items(), key=lambda item: math.dist(item[1].position[:2], point[:2]))
    (east, north, _), forward = point - pose.position, pose.rotation[:, 0]
    quarter = round((math.atan2(north, east) - math.atan2(forward[1], forward[0])) / (math.pi / 2)) % 4
    side = "from below" if forward[2] < -0.9 else SIDES[quarter]
    return f"{math.hypot(east, north):.1f} m {side} {sources[name]}"
