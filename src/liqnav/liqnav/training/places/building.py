"""A scene as training knows it: where a vehicle may be, and the way from everywhere to each place."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import cKDTree

from liqnav.training.goto.arenas import COARSE, LEAST_ROOM, NEARNESS_COST, SOLID_COST
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.render.grids import FOLLOW_STEP, centimetres, clearances, described, followed, marched
from liqnav_sim.scenes.clearance_grid import distance_grid
from liqnav_sim.scenes.free_space import CRUISE_HEIGHT
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.tasks.courses import END_MARGIN, HEIGHTS
from liqnav_sim.tasks.places import check_places

COMFORT = 0.75  # m beyond the radius; a pose from sight is less sure than depth
HEIGHT_SLACK, HEIGHT_COST = 0.35, 1.5  # m beyond the starts' and places' heights; the cost of a metre off cruising
CELL, MOST_CELLS = 0.5, 2000  # m
NEAR, FAR = 0.6, 1.4  # m along the way
WAY_UNIT = 0.02  # m, as the network reads it
MOST_BYTES, BYTES_PER_CELL = 6_400_000, 1540  # of the table and the cells' weights, for a file under 10 MB
STRAYING = 0.6  # m from the open region and the ways


class Building:
    """It refuses a scene with a place that cannot be flown to.

    Attributes:
        nodes: [K, 3] points that a vehicle can reach.
        starts: Those of them that have room to start from.
    """

    def __init__(self, scene: Scene, radius: float) -> None:
        check_places(scene, radius, scene.places)
        self.scene, self.radius, self.places = scene, radius, np.array([place.point for place in scene.places])
        grid, floor = distance_grid(scene), scene.free_space.floor
        self._room, self._origin, self._spacing = centimetres(grid.distances), grid.origin, COARSE * grid.cell
        self.room = described(self._room, grid.origin, grid.cell)
        room = grid.distances[::COARSE, ::COARSE, ::COARSE] - radius
        heights = grid.origin[2] + self._spacing * np.arange(room.shape[2]) - floor
        wanted = np.append(self.places[:, 2] - floor, HEIGHTS)
        self._in_band = (heights >= wanted.min() - HEIGHT_SLACK) & (heights <= wanted.max() + HEIGHT_SLACK)
        is_open = np.pad(((room >= LEAST_ROOM) & self._in_band)[1:-1, 1:-1, 1:-1], 1)
        nearness = np.clip((COMFORT - room) / (COMFORT - LEAST_ROOM), 0, 1)
        costs = 1 + NEARNESS_COST * nearness**2 + HEIGHT_COST * (heights - CRUISE_HEIGHT) ** 2
        sources = [self._nearest(np.argwhere(is_open), place) for place in self.places]
        crossings = self._spacing * np.where(is_open, costs, SOLID_COST)
        self._downhill = [marched(crossings, source, math.inf)[1] for source in sources]
        self.fields = np.array([described(each, grid.origin, self._spacing) for each in self._downhill])

        parts, everywhere = ndimage.label(is_open, np.ones((3, 3, 3)))[0], np.argwhere(is_open)
        cells = everywhere[np.isin(parts[is_open], [parts[source] for source in sources])]
        points = grid.origin + self._spacing * cells
        is_inside, is_roomy = scene.free_space.is_over_region(points), room[tuple(cells.T)] >= END_MARGIN - 0.05
        self.starts: Floats = points[is_inside & is_roomy & (np.abs(points[:, 2] - floor - np.mean(HEIGHTS)) < 0.75)]
        if not len(self.starts):
            raise InputError(
                f"{scene.name}: it has too little room to practise in, for a vehicle of radius {radius:g} m"
            )
        # What a scan encloses but never saw looks open too, so only the surroundings of the ways count.
        some = self.starts[:: 1 + len(self.starts) // 200]
        ways = [self.ways(some, np.full(len(some), place), 400)[:, ::4] for place in range(len(self.places))]
        flown = cKDTree(np.vstack([points[is_inside], *np.concatenate(ways)])[:, :2])
        is_near = flown.query(points[:, :2], distance_upper_bound=STRAYING)[0] <= STRAYING
        self.nodes: Floats = points[is_near]
        self._is_reached = np.zeros_like(is_open)
        self._is_reached[tuple(cells[is_near].T)] = True

    def clearance(self, points: Floats) -> Floats:
        return clearances(self.room[None], points[None])[0][0]

    def ways(self, starts: Floats, places: np.ndarray, steps: int) -> Floats:
        """[N, steps, 3] points, FOLLOW_STEP apart, which end at the places."""
        way, goals = followed(self.fields[places], starts, steps), self.places[places, None]
        is_there = np.maximum.accumulate(np.linalg.norm(way - goals, axis=2) < 0.35, axis=1)
        return np.where(is_there[..., None], goals, way)

    def poses(self, rng: Generator, count: int) -> Floats:
        """[count, 4] from anywhere, and more from where flights pass and end, facing the way that they do."""
        kinds, places = rng.random(count), rng.integers(len(self.places), size=count)
        way = self.ways(self.starts[rng.integers(len(self.starts), size=count)], places, 120)
        steps = (np.abs(np.diff(way, axis=1)).sum(2) > 0).sum(1)
        along = (rng.random(count) * steps).astype(int)
        here, ahead = (way[np.arange(count), np.minimum(along + more, 119)] for more in (0, 10))
        facing = np.arctan2(*(ahead - here)[:, 1::-1].T) + rng.normal(0, 0.45, count)
        anywhere = np.where(
            kinds[:, None] < 0.08, *(each[rng.integers(len(each), size=count)] for each in (self.nodes, self.starts))
        )
        middles = np.select([kinds[:, None] < 0.38, kinds[:, None] < 0.47], [anywhere, self.places[places]], here)
        points = middles + rng.normal(0, (0.18, 0.18, 0.18), (count, 3))
        points = np.where(self.clearance(points)[:, None] > self.radius + 0.05, points, middles)
        return np.column_stack([points, np.where(kinds < 0.6, rng.uniform(-math.pi, math.pi, count), facing)])

    def chart(self) -> tuple[Any, ...]:
        """The fields of the network's Chart."""
        cell = CELL
        while len(cells := np.unique(np.round(self.nodes[:, :2] / cell), axis=0)) > MOST_CELLS:
            cell *= 1.1
        stride, lowest = 1, int(self._in_band.argmax())
        while True:
            is_kept = self._is_reached[::stride, ::stride, self._in_band][..., ::stride]
            if 4 * is_kept.size + (12 + 8 * len(self.places)) * is_kept.sum() <= MOST_BYTES - BYTES_PER_CELL * len(
                cells
            ):
                break
            stride += 1
        origin, spacing = np.add(self._origin, (0, 0, lowest * self._spacing)), stride * self._spacing
        points, numbers = origin + spacing * np.argwhere(is_kept), np.cumsum(is_kept).reshape(is_kept.shape) - 1
        nearest = ndimage.distance_transform_edt(~is_kept, return_distances=False, return_indices=True)
        ways = np.stack([self._table(points, place) for place in range(len(self.places))], 1)
        cells, origin, points, places = (
            each.astype(np.float32) for each in (cell * cells, origin, points, self.places)
        )
        return cells, cell, origin, spacing, numbers[tuple(nearest)].astype(np.int32), points, ways, places

    def _table(self, points: Floats, place: int) -> np.ndarray:
        way = self.ways(points, np.full(len(points), place), 60)
        near, far = (way[:, round(metres / FOLLOW_STEP) - 1] - points for metres in (NEAR, FAR))
        length = np.linalg.norm(np.diff(way, axis=1, prepend=points[:, None]), axis=2).sum(1)
        room = clearances(self.room[None], way[None, :, :12:2].reshape(1, -1, 3))[0].reshape(len(points), -1).min(1)
        columns = [
            near / WAY_UNIT,
            far / WAY_UNIT,
            16 * np.sqrt(length),
            np.minimum(room - self.radius, 0.8) / WAY_UNIT,
        ]
        return np.column_stack(columns).round().clip(-127, 127).astype(np.int8)

    def _nearest(self, cells: np.ndarray, point: Floats) -> tuple[int, ...]:
        if not len(cells):
            raise InputError(f"{self.scene.name}: it has no room for a vehicle of radius {self.radius:g} m")
        return tuple(cells[np.linalg.norm(self._origin + self._spacing * cells - point, axis=1).argmin()].tolist())
