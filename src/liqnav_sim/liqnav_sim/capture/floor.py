"""Up, the floor and the ceiling, from the surfaces that the photos saw and from where they were taken."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from liqnav_core.geometry import Floats, Pose
from liqnav_sim.capture.depth_map import DepthMap
from liqnav_sim.capture.hints import up_from_poses
from liqnav_sim.capture.survey import Survey
from liqnav_sim.scenes.level import Level, plan_cells

SAMPLES = 300_000
NEAR = 2.5  # typical depths; beyond lies the view from the window
TILTS = np.radians([20, 14, 10, 7, 5, 5])  # within which a surface counts as level or upright, as up is found
LEVEL = math.cos(math.radians(20))
LAYER = 0.02  # half a layer's thickness, as a share of its distance from the cameras
CELL = 0.04  # of plans, in typical depths
FEWEST_CELLS = 25
LEAST_SHARE = 0.3  # of the broadest layer's plan, which may be a bed's or a table's
AMPLE_CELLS = 400  # a floor of this many says more about up than the walls do
LOWEST_SHARE = 0.005  # of the points; reflections and mismatches lie lower still


def level_from_photos(
    survey: Survey, maps: Sequence[DepthMap], up: Floats | None = None, rolls: Mapping[str, float] | None = None
) -> Level:
    """With too little floor in sight, the lowest points are taken to lie on it. `rolls` turn views upright."""
    cameras, cell = np.array([view.pose.position for view in survey.views]), CELL * survey.typical_depth
    points, normals = _surfaces(maps, NEAR * survey.typical_depth)
    if up is None:
        turns = Rotation.from_rotvec([((rolls or {}).get(view.name, 0), 0, 0) for view in survey.views]).as_matrix()
        rotations = np.array([view.pose.rotation for view in survey.views]) @ turns
        up = _plumb(normals, up_from_poses(list(map(Pose, cameras, rotations))))
        for _ in range(3):
            on_floor = _furthest_layer(points, normals, cameras, up, cell)
            if len(np.unique(plan_cells(points[on_floor], up, cell))) >= AMPLE_CELLS:
                up = _plumb(normals, up, points[on_floor])
    on_floor, on_ceiling = (_furthest_layer(points, normals, cameras, way, cell) for way in (up, -up))
    distances = np.linalg.norm(survey.points - np.median(cameras, axis=0), axis=1)
    radius = float(np.quantile(distances, 0.9))
    lowest, top = np.quantile(survey.points[distances < 1.5 * radius] @ up, (LOWEST_SHARE, 1 - LOWEST_SHARE)).tolist()
    floor, ceiling = (float(np.median(points[on] @ up)) if on.any() else None for on in (on_floor, on_ceiling))
    return Level(up, lowest if floor is None else floor, ceiling, top, radius, is_guessed=floor is None)


def _surfaces(maps: Sequence[DepthMap], reach: float) -> tuple[Floats, Floats]:
    """Points and their normals, toward the cameras."""
    step, points, normals = 1 + sum(each.depths.size for each in maps) // SAMPLES, [], []
    for each in map(DepthMap.bridged, maps):
        facing = each.normals()
        known = np.isfinite(facing[..., 0]) & (each.depths < reach)
        points.append(each.points()[known][::step])
        normals.append(facing[known][::step])
    return np.vstack(points), np.vstack(normals)


def _plumb(normals: Floats, up: Floats, floor: Floats | None = None) -> Floats:
    """Square to the walls and along the normals of level things, or else across the points of a broad floor."""
    for tilt in TILTS:
        cosines = np.abs(normals @ up)
        walls, levels = normals[cosines < math.sin(tilt)], normals[cosines > math.cos(tilt)]
        # Staying put costs a little, which settles what one wall alone leaves open.
        costs = (walls.T @ walls - levels.T @ levels) / max(len(normals), 1) - 0.01 * np.outer(up, up)
        if floor is not None:
            costs += 10 * (spread := np.cov(floor.T)) / np.trace(spread)
        axis = np.linalg.eigh(costs)[1][:, 0]
        up = axis * np.sign(axis @ up)
    return up


def _furthest_layer(points: Floats, normals: Floats, cameras: Floats, up: Floats, cell: float) -> NDArray[np.bool_]:
    """Which points lie in the broad, level layer that is furthest below the cameras."""
    drops = np.median(cameras @ up) - points @ up
    facing = (normals @ up > LEVEL) & (drops > cell)
    steps = np.round(np.log(np.maximum(drops / cell, 1)) / LAYER).astype(np.int64)
    covered, samples = np.unique(plan_cells(points[facing], up, cell) * 1024 + steps[facing], return_counts=True)
    covered = covered[samples > 1]
    areas = np.bincount(np.unique(np.concatenate([covered + shift for shift in (0, 1, 2)])) % 1024, minlength=2)[1:]
    if areas.max() < FEWEST_CELLS:
        return np.zeros(len(points), bool)
    step = np.flatnonzero(areas >= max(FEWEST_CELLS, LEAST_SHARE * areas.max()))[-1]
    while step and areas[step - 1] > areas[step]:
        step -= 1
    return facing & (np.abs(steps - step) <= 1)
