"""Which way is up in a scan, and where its floor and ceiling are. Nothing here depends on the scan's units.

The vertical is the axis with the broadest flat layer across it. In the open, up is the side of that layer on which
things stand. Indoors there are two such layers, and the floor is the one with the furniture beside it.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from liqnav_core.geometry import Floats
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import sphere_directions

SAMPLES, MIN_SAMPLES = 40_000, 200
NEIGHBOURS = 12
CANDIDATES = 4
PARALLEL = math.cos(math.radians(15))
NEAR_HINT = math.cos(math.radians(40))
LAYER = 0.012  # half a layer's thickness, in radii of the scan
CELL = 0.06  # of plans, in radii
MIN_FLOOR_SHARE = 0.1  # of the scan's plan
MIN_CEILING_SHARE = 0.25  # of the broadest layer's plan


@dataclass(frozen=True, eq=False)
class Level:
    """In the scan's own coordinates. Heights are distances along `up` from its origin."""

    up: Floats
    floor: float
    ceiling: float | None
    top: float  # of the tallest things
    radius: float  # holds nine tenths of the Gaussians
    is_guessed: bool = False  # from how the photos were held, with no floor in sight


@dataclass(frozen=True, eq=False)
class _Surface:
    """Samples of a scan, about its middle and in radii."""

    points: Floats
    normals: Floats
    areas: Floats
    flatness: Floats
    brightness: Floats

    def facing(self, axis: Floats) -> NDArray[np.bool_]:
        return (np.abs(self.normals @ axis) > PARALLEL) & (self.flatness > 0.5)

    def cells(self, axis: Floats, size: float = CELL) -> NDArray[np.int64]:
        return plan_cells(self.points, axis, size)


def plan_cells(points: Floats, axis: Floats, size: float) -> NDArray[np.int64]:
    """The cell of a plan across `axis` that each point falls in."""
    return np.floor(points @ upright_rotation(axis)[:2].T / size).astype(np.int64) @ (1 << 20, 1)


def upright_rotation(up: Floats) -> Floats:
    """The smallest rotation that turns the unit vector `up` to +z."""
    axis = np.cross(up, (0, 0, 1))
    sine = float(np.linalg.norm(axis))
    axis = axis / sine if sine > 1e-9 else np.array([1.0, 0, 0])
    return scipy.spatial.transform.Rotation.from_rotvec(math.atan2(sine, up[2]) * axis).as_matrix()


def find_level(splats: Splats, near: Floats | None = None) -> Level | None:
    """None if there is no floor. `near` is roughly up."""
    opaque = np.flatnonzero(splats.opacities >= min(0.3, float(np.median(splats.opacities))))
    rows = np.random.default_rng(0).choice(opaque, min(SAMPLES, len(opaque)), replace=False)
    points = splats.means[rows].astype(float)
    middle, radius = _middle_and_radius(points)
    inside = np.linalg.norm(points - middle, axis=1) < 1.5 * radius
    if inside.sum() < MIN_SAMPLES:
        return None
    surface = _surface((points[inside] - middle) / radius, splats.colours[rows[inside]].clip(0, 1).mean(1))

    layers = [_broadest_layer(surface, axis) for axis in _common_normals(surface, near)]
    breadth, axis, height = max(layers, key=lambda layer: layer[0], default=(0, np.zeros(3), 0.0))
    if breadth == 0 or breadth < MIN_FLOOR_SHARE * len(np.unique(surface.cells(axis))):
        return None
    opposite = _opposite_layer(surface, axis, height)
    if near is not None:
        vote = float(axis @ near)
    elif opposite is not None:
        vote = _indoor_vote(surface, axis, *sorted((height, opposite)))
    else:
        vote = _outdoor_vote(surface, axis, height)
    sign = 1 if vote >= 0 else -1
    floor, *ceiling = sorted(sign * layer for layer in (height, opposite) if layer is not None)
    up, level_floor = _fitted_plane(surface, sign * axis, floor)
    base, top = float(middle @ up), float(np.quantile(surface.points @ up, 0.999))
    return Level(
        up,
        base + radius * level_floor,
        base + radius * (level_floor + ceiling[0] - floor) if ceiling else None,
        base + radius * top,
        radius,
    )


def _middle_and_radius(points: Floats) -> tuple[Floats, float]:
    """Far outliers move neither."""
    middle = np.median(points, axis=0)
    for _ in range(4):
        distances = np.linalg.norm(points - middle, axis=1)
        radius = float(np.quantile(distances, 0.9))
        middle = points[distances <= radius].mean(0)
    return middle, radius


def _surface(points: Floats, brightness: Floats) -> _Surface:
    """Normals come from neighbours, since a Gaussian's own shape often says little about the surface it is in."""
    distances, neighbours = scipy.spatial.cKDTree(points).query(points, NEIGHBOURS)
    offsets = points[neighbours] - points[neighbours].mean(1, keepdims=True)
    spreads, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    areas = distances[:, -1] ** 2
    flatness = 1 - spreads[:, 0] / (spreads[:, 1] + 1e-18)
    return _Surface(points, axes[:, :, 0], np.minimum(areas, np.quantile(areas, 0.9)) + 1e-18, flatness, brightness)


def _common_normals(surface: _Surface, near: Floats | None) -> list[Floats]:
    directions = sphere_directions(1200)[:600]
    if near is not None:
        directions = directions[np.abs(directions @ near) > NEAR_HINT]
    normals, weights = surface.normals[::4], (surface.areas * surface.flatness**4)[::4]
    support = (np.abs(directions.astype(np.float32) @ normals.T.astype(np.float32)) > PARALLEL) @ weights
    found: list[Floats] = []
    while len(found) < CANDIDATES and support.max() > 0:
        axis = directions[support.argmax()]
        support[np.abs(directions @ axis) > math.cos(math.radians(30))] = 0
        for _ in range(5):
            cosines = normals @ axis
            axis = (weights * np.sign(cosines) * (np.abs(cosines) > PARALLEL)) @ normals
            axis /= np.linalg.norm(axis)
        found.append(axis)
    return found


def _breadths(heights: Floats, cells: NDArray[np.int64]) -> tuple[int, float]:
    """The most cells that one layer covers, and that layer's height."""
    if len(heights) == 0:
        return 0, 0.0
    steps = np.round(heights / LAYER).astype(np.int64)
    covered = np.unique(np.concatenate([cells * 1024 + steps + 512 + shift for shift in (-1, 0, 1)]))
    counts = np.bincount(covered % 1024)
    return int(counts.max()), float(np.median(heights[np.abs(steps + 512 - counts.argmax()) <= 1]))


def _broadest_layer(surface: _Surface, axis: Floats) -> tuple[int, Floats, float]:
    """Its breadth in cells, its normal and its height."""
    for refit in (True, False):
        facing = surface.facing(axis)
        breadth, height = _breadths(surface.points[facing] @ axis, surface.cells(axis)[facing])
        if refit:
            axis, _ = _fitted_plane(surface, axis, height)
    return breadth, axis, height


def _fitted_plane(surface: _Surface, axis: Floats, height: float) -> tuple[Floats, float]:
    for _ in range(4):
        chosen = surface.facing(axis) & (np.abs(surface.points @ axis - height) < LAYER)
        if chosen.sum() < NEIGHBOURS:
            break
        points, weights = surface.points[chosen], surface.areas[chosen]
        normal = np.linalg.eigh(np.cov(points.T, aweights=weights, ddof=0))[1][:, 0]
        if abs(normal @ axis) < PARALLEL:
            break
        axis = normal * np.sign(normal @ axis)
        height = float(np.median(points @ axis))
    return axis, height


def _opposite_layer(surface: _Surface, axis: Floats, height: float) -> float | None:
    """The height of the layer that covers much of this one, as a floor and a ceiling cover each other."""
    heights, cells, facing = surface.points @ axis, surface.cells(axis, 2 * CELL), surface.facing(axis)
    plan = np.unique(cells[facing & (np.abs(heights - height) < 2 * LAYER)])
    covering = facing & (np.abs(heights - height) > 8 * LAYER) & np.isin(cells, plan)
    breadth, opposite = _breadths(heights[covering], cells[covering])
    between = (heights - height) * (heights - opposite) < 0
    beyond = (heights - opposite) * np.sign(opposite - height) > 0.15 * abs(opposite - height)
    walls = between & (np.abs(surface.normals @ axis) < 0.2) & (surface.flatness > 0.8)
    # Beds and tables cover a floor too, but the walls go on above them. Treetops do, but with no walls below.
    is_room = beyond.sum() < 0.3 * between.sum() and walls.sum() > 0.15 * between.sum()
    return opposite if is_room and breadth >= MIN_CEILING_SHARE * len(plan) else None


def _contrast(first: float, second: float) -> float:
    return (first - second) / (first + second + 1e-12)


def _habit(axis: Floats) -> float:
    """Settles ties: most files have +z or -y up."""
    return 0.03 * float(axis[2] - axis[1])


def _outdoor_vote(surface: _Surface, axis: Floats, height: float) -> float:
    """Positive if `axis` points up."""
    offsets = surface.points @ axis - height
    spare = 0.005 * len(offsets)  # so that a few strays around bare ground decide nothing
    return _contrast((offsets > 2 * LAYER).sum() + spare, (offsets < -2 * LAYER).sum() + spare) + _habit(axis)


def _indoor_vote(surface: _Surface, axis: Floats, low: float, high: float) -> float:
    """Positive if `low` is the floor. Furniture stands on a floor, and a ceiling is usually the paler of the two."""
    shares, cells = (surface.points @ axis - low) / (high - low), surface.cells(axis, CELL / 2)
    furnished = [len(np.unique(cells[np.abs(shares - middle) < 0.09])) for middle in (0.26, 0.74)]
    tops = [surface.areas[surface.facing(axis) & (np.abs(shares - middle) < 0.11)].sum() for middle in (0.28, 0.72)]
    pale = [float(np.median(surface.brightness[np.abs(shares - end).argsort()[:500]])) for end in (1, 0)]
    spare = 0.01 * surface.areas.sum()
    return _contrast(*furnished) + 0.5 * _contrast(*np.add(tops, spare)) + 0.3 * _contrast(*pale) + _habit(axis)
