"""Where a vehicle can fly in a splat scene, worked out from the Gaussians alone."""

import functools
import math
from dataclasses import replace

import numpy as np
import scipy
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.cache import Arrays, Cache
from liqnav_sim.scenes.coverage import Coverage
from liqnav_sim.scenes.seen_space import SeenSpace
from liqnav_sim.scenes.solids import VOXEL, solid_voxels
from liqnav_sim.splats.cloud import Splats

CRUISE_HEIGHT = 1.2  # m above the floor
GROUND_TOLERANCE = 0.6  # m by which the ground may differ from the floor's level
MARGIN = 0.3  # m that courses keep from anything solid
MAX_CLEARANCE = 1.0  # m; larger distances are not looked for
MIN_AREA = 3.0  # m²; less is the top of a scanned object, not a place
NEAR_THE_PHOTOS = 4.0  # m
PATH_STEP = 0.1
CORNER_REACH = (3**0.5 - 1) * VOXEL / 2  # m from the ball inside a voxel to its corners
SCAN_ADVICE = (
    "Its scale or its up axis may be wrong; `liqnav scene import` takes a known height or distance, and draws a preview"
)
CAPTURE_ADVICE = "Only what its photos saw through can be flown; capture/coverage.png shows where to film again"


class NoRoomError(InputError):
    def __init__(self, reason: str, is_capture: bool = False) -> None:
        super().__init__(f"the scene has no room to fly: {reason}. {CAPTURE_ADVICE if is_capture else SCAN_ADVICE}")


class Solids:
    """What can be hit: the solid voxels, the ground below `floor`, and in a capture all that was not `seen`."""

    def __init__(
        self, splats: Splats, floor: float | None = None, cache: Cache | None = None, seen: SeenSpace | None = None
    ) -> None:
        self.seen = seen
        found = (cache or Cache()).get("voxels", lambda: _voxels_of(splats))
        self.voxels, self._is_scanned = found["voxels"], found["is_scanned"]
        self.solids = self.voxels * VOXEL
        self.floor = -math.inf if floor is None else floor

    @functools.cached_property
    def _tree(self) -> "scipy.spatial.cKDTree":
        return _tree_of(self.solids)

    def clearance(self, points: ArrayLike) -> Floats:
        """Metres from points [..., 3] to the scene, to within a voxel and up to MAX_CLEARANCE."""
        points = np.asarray(points)
        distances, _ = self._tree.query(points, distance_upper_bound=MAX_CLEARANCE + VOXEL)
        # A hole in a scanned floor is still the ground.
        above_ground = points[..., 2] - (self.floor - GROUND_TOLERANCE)
        most = np.minimum(self.seen.clearance(points), MAX_CLEARANCE) if self.seen else MAX_CLEARANCE
        return np.minimum(np.minimum(distances - VOXEL / 2, above_ground), most)

    def room_around(self, point: ArrayLike, radius: float) -> float:
        """How far a ball may at least move before it touches a solid voxel. Zero or less if it does already."""
        room = float(self.clearance(point)) - radius
        if room > CORNER_REACH:
            return room - CORNER_REACH
        # `clearance` takes voxels for balls, and a wire may lie in a corner.
        near = self.solids[self._tree.query_ball_point(point, radius + VOXEL / 2 + 2 * CORNER_REACH)]
        gaps = np.linalg.norm(np.maximum(np.abs(near - point) - VOXEL / 2, 0), axis=1)
        return min(room, float(gaps.min(initial=radius + CORNER_REACH)) - radius)


class FreeSpace(Solids):
    """The solid voxels, the floor, and the region: the largest connected area with ground below and room above.

    Asking for ground keeps courses out of the void around a scan. Asking for one connected area keeps them out of
    cupboards and pillars, which a scan sees as hollow. In a capture, area counts for less far from the photos, or the
    view from a window might win.
    """

    def __init__(
        self, splats: Splats, floor: float | None = None, cache: Cache | None = None, seen: SeenSpace | None = None
    ) -> None:
        super().__init__(splats, floor, cache, seen)
        scanned = self.voxels[self._is_scanned]
        if len(scanned) == 0:
            raise NoRoomError("it has no solid floor", bool(seen))
        self.floor = _floor_height(scanned[:, 2]) if floor is None else floor
        ground = scanned[np.abs(scanned[:, 2] * VOXEL - self.floor) <= GROUND_TOLERANCE, :2]
        if len(ground) == 0:
            raise NoRoomError(f"nothing is solid near the floor's height of {self.floor:g} m", bool(seen))
        self._corner = ground.min(0)
        self._ground = _ground_plan(ground - self._corner)
        self.region = self._largest_open_area()
        self._region_cells = np.argwhere(self.region)
        if self.area < MIN_AREA:
            raise NoRoomError(
                f"its largest open area is {self.area:.1f} m², and {MIN_AREA:.0f} m² are needed", bool(seen)
            )
        self._depth_in_region = VOXEL * scipy.ndimage.distance_transform_edt(np.pad(self.region, 1))[1:-1, 1:-1]

    @property
    def area(self) -> float:
        """Of the region, in m²."""
        return len(self._region_cells) * VOXEL**2

    @property
    def region_points(self) -> Floats:
        """[N, 2] centres of the region's cells."""
        return (self._region_cells + self._corner) * VOXEL

    def most_open_point(self) -> Floats:
        """At cruising height, as far as can be from the region's edge."""
        cell = np.unravel_index(self._depth_in_region.argmax(), self.region.shape)
        return np.append((cell + self._corner) * VOXEL, self.floor + CRUISE_HEIGHT)

    def has_ground_under(self, points: Floats) -> NDArray[np.bool_]:
        return self._are_over(self._ground, points)

    def is_over_region(self, points: Floats) -> NDArray[np.bool_]:
        return self._are_over(self.region, points)

    def is_open(self, points: Floats, margin: float = MARGIN) -> bool:
        """Whether all the points [N, 3] are over the region and clear of the scene."""
        cells = np.round(points[:, :2] / VOXEL).astype(int) - self._corner
        if (cells < 0).any() or (cells >= self.region.shape).any():
            return False
        # The region's edge already lies MARGIN from the walls.
        well_inside = self._depth_in_region[tuple(cells.T)] > max(0.0, margin - MARGIN)
        return bool(well_inside.all() and (self.clearance(points) >= margin).all())

    def path_is_open(self, start: Floats, end: Floats, margin: float = MARGIN) -> bool:
        return self.is_open(np.linspace(start, end, 2 + int(np.linalg.norm(end - start) / PATH_STEP)), margin)

    def random_point(self, rng: Generator, lowest: float, highest: float) -> Floats:
        """A point over the region, between two heights above the floor. It may still be near furniture."""
        cell = self._region_cells[rng.integers(len(self._region_cells))] + rng.uniform(-0.5, 0.5, 2)
        return np.append((cell + self._corner) * VOXEL, self.floor + rng.uniform(lowest, highest))

    def _are_over(self, plan: NDArray[np.bool_], points: Floats) -> NDArray[np.bool_]:
        cells = np.round(points[:, :2] / VOXEL).astype(np.int64) - self._corner
        inside = ((cells >= 0) & (cells < plan.shape)).all(1)
        return inside & plan[tuple((cells * inside[:, None]).T)]

    def _largest_open_area(self) -> NDArray[np.bool_]:
        cells = np.argwhere(self._ground)
        cruising = np.column_stack([(cells + self._corner) * VOXEL, np.full(len(cells), self.floor + CRUISE_HEIGHT)])
        has_room = np.zeros_like(self._ground)
        reach = MARGIN + VOXEL / 2
        near = _tree_of(self.solids[np.abs(self.solids[:, 2] - self.floor - CRUISE_HEIGHT) < reach])
        has_room[tuple(cells.T)] = np.isinf(near.query(cruising, distance_upper_bound=reach)[0])
        if self.seen:
            has_room[tuple(cells.T)] &= self.seen.clearance(cruising) >= MARGIN
        labels, count = scipy.ndimage.label(has_room)
        if count == 0:
            raise NoRoomError(f"nowhere is clear {CRUISE_HEIGHT} m above its floor", bool(self.seen))
        worth = np.bincount(places := labels[tuple(cells.T)]).astype(float)
        if self.seen and (is_ample := worth * VOXEL**2 >= MIN_AREA)[1:].any():
            distances = np.linalg.norm(cruising[:, :2] - self.seen.middle[:2], axis=1)
            worth = is_ample * np.bincount(places, (1 + (distances / NEAR_THE_PHOTOS) ** 2) ** -2)
        return labels == 1 + worth[1:].argmax()


class OpenSpace:
    """A floor with nothing on it, for flights that need no scene."""

    floor = 0.0

    def clearance(self, points: ArrayLike) -> Floats:
        return np.full(np.shape(points)[:-1], MAX_CLEARANCE)

    def is_open(self, points: Floats, margin: float = MARGIN) -> bool:
        return True

    def path_is_open(self, start: Floats, end: Floats, margin: float = MARGIN) -> bool:
        return True

    def random_point(self, rng: Generator, lowest: float, highest: float) -> Floats:
        return rng.uniform((-5, -5, lowest), (5, 5, highest))


def _voxels_of(splats: Splats) -> Arrays:
    coverage = Coverage(splats.means)
    # Hiding the rest is cheaper than copying what is near.
    voxels = solid_voxels(replace(splats, opacities=splats.opacities * coverage.is_near_scanned(splats.means)))
    return {"voxels": voxels, "is_scanned": coverage.is_scanned(voxels * VOXEL)}


def _tree_of(points: Floats) -> "scipy.spatial.cKDTree":
    """Voxels are even enough to need no balancing, and this builds sooner."""
    return scipy.spatial.cKDTree(points, balanced_tree=False, compact_nodes=False)


def _ground_plan(cells: NDArray[np.int64]) -> NDArray[np.bool_]:
    plan = np.zeros(cells.max(0) + 1, bool)
    plan[tuple(cells.T)] = True
    return plan | scipy.ndimage.binary_closing(plan, iterations=3)  # shiny floors scan with gaps


def _floor_height(levels: NDArray[np.int64]) -> float:
    """The lowest broad layer of solid voxels. The broadest may be the ceiling."""
    counts = np.bincount(levels - levels.min())
    # Walls and trees add about the same to every level; what stands out from that is horizontal.
    horizontal = np.maximum(counts - scipy.ndimage.median_filter(counts, 21, mode="constant"), 0)
    layers = scipy.ndimage.convolve1d(horizontal, [1, 1, 1], mode="constant")
    lowest = int(np.argmax(layers >= 0.5 * layers.max()))
    # A broader layer within a metre is the real floor, and the lowest was a reflection or a foundation.
    return float(levels.min() + lowest + counts[lowest : lowest + round(1 / VOXEL)].argmax()) * VOXEL
