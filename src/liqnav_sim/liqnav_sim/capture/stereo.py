"""Depth for far more pixels than COLMAP's features give, by PatchMatch from coarse to fine.

Training can move a Gaussian only a few pixels, so it cannot find a surface that no Gaussian starts near.
"""

import ctypes
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from scipy.spatial import cKDTree

from liqnav_core.camera import OPTICAL_FROM_FLU
from liqnav_core.geometry import Floats
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.depth_map import DepthMap
from liqnav_sim.capture.survey import Survey, View
from liqnav_sim.render.binding import kernel

SIDE = 340  # px, about which pictures are matched
CELL = 2  # px at that size
WIDE_SEARCH, NARROW_SEARCH, FINE_SEARCH = (4, 4, 0.3), (2, 0, 0.05), (2, 0, 0.02)  # sweeps, leaps and stride
SPARSE_SEARCH = (8, 8, 0.3)  # few photos give few points, so their search starts further off
PARTNERS, FEWEST_SHARED = 7, 3  # points
BEST_ANGLE, LEAST_ANGLE = np.radians(10), np.radians(1.5)  # between two views of a point
LEAST_MATCH = 0.3
AGREEMENT = 0.02  # of the depth
FAR = 1.5  # typical depths
SMALLEST_PATCH = 12  # cells of like depth; smaller ones are chance matches


class _Photo(ctypes.Structure):
    _fields_ = (("grey", ctypes.c_void_p), ("size", ctypes.c_int32 * 2), ("warp", ctypes.c_float * 12))


def stereo_depths(survey: Survey, threads: int) -> list[DepthMap]:
    """For each training view. A depth is NaN unless other views find the same."""
    views = survey.training
    partners = [_partners(view, views, survey.points) for view in views]
    found: dict[View, DepthMap] = {}
    with ThreadPoolExecutor(threads) as pool, progress_bar("stereo", len(views), "photo") as bar:
        for start in range(0, len(views), threads):  # in batches, so that Ctrl-C waits for one only
            batch = slice(start, start + threads)
            depths = pool.map(_matched, views[batch], partners[batch], [survey] * threads)
            found |= zip(views[batch], depths, strict=True)
            bar.update(len(views[batch]))
    witnesses, far = 1 if survey.is_sparse else 2, FAR * survey.typical_depth
    return [
        _confirmed(found[view], [found[other] for other in others], witnesses, far)
        for view, others in zip(views, partners, strict=True)
    ]


def _rough_depths(view: View, points: Floats, pixels: Floats) -> Floats:
    """Those of the nearest of COLMAP's points."""
    local = view.pose.to_local(points[view.points])
    if not len(local := local[local[:, 0] > 0]):
        return np.full(len(pixels), np.nan)
    return local[cKDTree(view.camera.project(local)).query(pixels)[1], 0]


def _angles(points: Floats, first: View, second: View) -> Floats:
    one, other = points - first.pose.position, points - second.pose.position
    return np.arctan2(np.linalg.norm(np.cross(one, other), axis=1), (one * other).sum(1))


def _partners(view: View, views: Sequence[View], points: Floats) -> list[View]:
    """Views from a little to the side, that together cover all of this one."""
    pixels = view.pixels(max(1, max(view.planes.shape) // 16))
    probes, worth = view.unproject(pixels, depths := _rough_depths(view, points, pixels)), {}
    is_seen = np.zeros(len(points), bool)
    is_seen[view.points] = True
    for other in views:
        if other is not view and (shared := is_seen[other.points].sum()) >= FEWEST_SHARED:
            _, theirs, inside = other.locate(probes)
            angles, zoom = _angles(probes, view, other) / BEST_ANGLE, theirs / depths
            trust = shared / (shared + 3 * FEWEST_SHARED)  # with few points in common, a wall may stand between
            worth[other] = np.where(inside, trust * angles * np.exp(1 - angles) * np.minimum(zoom, 1 / zoom), 0)
    chosen: list[View] = []
    wanted = np.ones(len(pixels))
    while worth and len(chosen) < PARTNERS:
        chosen.append(max(worth, key=lambda other: worth[other] @ wanted))
        wanted *= 1 - 0.6 * worth.pop(chosen[-1])
    return chosen


def _rays_to_pixels(view: View) -> Floats:
    """From a direction in the world to homogeneous pixel indices."""
    return np.reshape(view.camera.ros_matrix(), (3, 3)) @ OPTICAL_FROM_FLU @ view.pose.rotation.T


def _warp(own: View, other: View) -> Floats:
    shift = own.pose.position - other.pose.position
    return _rays_to_pixels(other) @ np.column_stack([np.linalg.inv(_rays_to_pixels(own)), shift])


def _matched(view: View, partners: Sequence[View], survey: Survey) -> DepthMap:
    """Each level starts from the last, and what a finer one cannot match keeps the coarser depth."""
    factor = max(1, round(max(view.planes.shape) / SIDE))
    coarse, cells = view.shrunk(2 * CELL * factor), view.shrunk(CELL * factor)
    rough = _rough_depths(coarse, survey.points, coarse.pixels()).reshape(coarse.planes.shape[1:])
    if not partners or np.isnan(rough).any():
        return DepthMap(cells, np.full(cells.planes.shape[1:], np.nan, np.float32))
    bounds = (ctypes.c_float * 2)(0.1 / rough.max(), 4 / rough.min())

    def searched(planes: Floats, shrinking: int, cell: int, search: tuple[int, int, float]) -> Floats:
        views = [each.shrunk(shrinking) for each in (view, *partners)]
        greys = [cv2.GaussianBlur(each.planes.mean(0, dtype=np.float32), (0, 0), 0.7) for each in views]
        pictures = [
            _Photo(grey.ctypes.data, grey.shape[::-1], tuple(_warp(views[0], each).ravel()))
            for each, grey in zip(views, greys, strict=True)
        ]
        listed, matches = (_Photo * len(views))(*pictures), np.empty(planes.shape[:2], np.float32)
        kernel().splat_stereo(listed, len(views), bounds, cell, *search, planes.ctypes.data, matches.ctypes.data)
        return matches

    planes = np.dstack([1 / rough, np.zeros((*rough.shape, 2))]).astype(np.float32)
    searched(planes, 2 * factor, CELL, SPARSE_SEARCH if survey.is_sparse else WIDE_SEARCH)
    planes = _enlarged(planes, *cells.planes.shape[1:])
    matches = searched(planes, factor, CELL, NARROW_SEARCH)
    nearness = np.where(matches > LEAST_MATCH, planes[..., 0], np.nan)
    if factor > 1:  # a patch that straddles an edge takes the near side's depth, so smaller ones end the search
        finer = next(each for each in range((factor + 1) // 2, 0, -1) if CELL * factor % each == 0)
        planes[..., 1:] *= finer / factor
        matches = searched(planes, finer, CELL * factor // finer, FINE_SEARCH)
        nearness = np.where(matches > LEAST_MATCH, planes[..., 0], nearness)
    return DepthMap(cells, 1 / nearness if cells.masked is None else np.where(cells.masked, np.nan, 1 / nearness))


def _enlarged(planes: Floats, height: int, width: int) -> Floats:
    """Planes [H, W, 3] of a smaller picture, each continued over the cells that it covers here."""
    zoom = round(width / planes.shape[1])
    rows, columns = np.indices((height, width))
    parents = np.minimum(rows // zoom, len(planes) - 1), np.minimum(columns // zoom, planes.shape[1] - 1)
    larger = planes[parents] / (1, zoom, zoom)
    for slope, own, parent in ((1, columns, parents[1]), (2, rows, parents[0])):
        larger[..., 0] += larger[..., slope] * CELL * (own + 0.5 - zoom * (parent + 0.5))
    return np.ascontiguousarray(larger, np.float32)


def _confirmed(own: DepthMap, partners: Sequence[DepthMap], witnesses: int, far: float) -> DepthMap:
    """The mean of what the views that agree say. Past `far` they need only agree that it is far."""
    points, shares, agreeing = own.points().reshape(-1, 3), np.ones(own.depths.size), np.zeros(own.depths.size)
    farness = np.maximum(own.depths.ravel() / far, 1)
    for other in partners:
        ratios, angles = other.depth_ratios(points), _angles(points, own.view, other.view)
        agrees = (np.abs(ratios - 1) < AGREEMENT * farness) & (angles * farness > LEAST_ANGLE)
        shares += np.where(agrees, ratios, 0)
        agreeing += agrees
    depths = own.depths * np.where(agreeing >= witnesses, (1 + agreeing) / shares, np.nan).reshape(own.depths.shape)
    steps = np.nan_to_num(np.log(np.minimum(depths / far, 2)) / AGREEMENT + 10_000).astype(np.int16)
    cv2.filterSpeckles(steps, 0, SMALLEST_PATCH, 3)
    return DepthMap(own.view, np.where(steps > 0, depths, np.nan).astype(np.float32))
