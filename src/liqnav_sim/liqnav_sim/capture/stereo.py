"""Depth for far more pixels than COLMAP's features give, by plane sweeping.

Training can move a Gaussian only a few pixels, so it cannot find a surface that no Gaussian starts near.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from liqnav_core.camera import OPTICAL_FROM_FLU
from liqnav_core.geometry import Floats
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.survey import Survey, View

SIDE = 300  # px, about which pictures are swept
PLANES = 128
PARTNERS = 4
WINDOW = (5, 5)
SMOOTHING = 2.0  # px
NOISE_VARIANCE = 4.0  # grey levels squared; plainer windows match nothing
LEAST_SCORE = 0.1
SMALLEST_PATCH = 60  # px of like depth; smaller ones are chance matches
BEST_ANGLE = np.radians(12)  # between two views of a point
AGREEMENT = 0.03  # of the depth


def stereo_depths(survey: Survey, threads: int) -> list[tuple[View, Floats]]:
    """Each training view, shrunk, with its depths [H, W]. They are NaN unless another view finds the same."""
    views = [view.shrunk(max(1, round(max(view.planes.shape) / SIDE))) for view in survey.training]
    partners = [_partners(view, views, survey.points) for view in views]
    swept: dict[View, Floats] = {}
    with ThreadPoolExecutor(threads) as pool, progress_bar("stereo", len(views), "photo") as bar:
        for start in range(0, len(views), threads):  # in batches, so that Ctrl-C waits for one only
            batch = slice(start, start + threads)
            depths = pool.map(_sweep, views[batch], partners[batch], [survey.points] * threads)
            swept |= zip(views[batch], depths, strict=True)
            bar.update(len(views[batch]))
    return [(view, _confirmed(view, others, swept)) for view, others in zip(views, partners, strict=True)]


def _partners(view: View, views: Sequence[View], points: Floats) -> list[View]:
    """The views that share the most points with this one, seen from a little to the side."""
    worth = {}
    is_seen = np.zeros(len(points), bool)
    is_seen[view.points] = True
    for other in views:
        if other is not view and len(shared := points[other.points[is_seen[other.points]]]):
            first, second = shared - view.pose.position, shared - other.pose.position
            angles = np.arctan2(np.linalg.norm(np.cross(first, second), axis=1), (first * second).sum(1)) / BEST_ANGLE
            worth[other] = float((angles * np.exp(-angles)).sum())
    return sorted(worth, key=lambda other: -worth[other])[:PARTNERS]


def _rays_to_pixels(view: View) -> Floats:
    """From a direction in the world to homogeneous pixel indices."""
    return np.reshape(view.camera.ros_matrix(), (3, 3)) @ OPTICAL_FROM_FLU @ view.pose.rotation.T


def _contrast(view: View) -> Floats:
    """Grey levels with each window's mean and variance taken out, so that a product of two is their correlation."""
    grey = view.planes.mean(0, dtype=np.float32)
    grey -= cv2.blur(grey, WINDOW)
    return grey / np.sqrt(cv2.blur(grey * grey, WINDOW) + NOISE_VARIANCE)


def _sweep(view: View, partners: Sequence[View], points: Floats) -> Floats:
    size = (view.camera.width, view.camera.height)
    known = view.pose.to_local(points[view.points])[:, 0]
    if not partners or not (known > 0).any():
        return np.full(size[::-1], np.nan, np.float32)
    nearest, farthest = np.quantile(known[known > 0], (0.02, 0.98))
    nearnesses = np.linspace(0.6 / farthest, 2 / nearest, PLANES)
    own, scores = _contrast(view), np.zeros((PLANES, *size[::-1]), np.float32)
    for other in partners:
        theirs, at_infinity = _contrast(other), _rays_to_pixels(other) @ np.linalg.inv(_rays_to_pixels(view))
        parallax = np.outer(_rays_to_pixels(other) @ (view.pose.position - other.pose.position), (0, 0, 1))
        for score, nearness in zip(scores, nearnesses, strict=True):
            warp = at_infinity + nearness * parallax
            warped = cv2.warpPerspective(theirs, warp, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            # A partner that cannot see the spot adds nothing, and does not count against it.
            score += np.square(cv2.blur(own * warped, WINDOW).clip(0, 1))
    best, peak = np.zeros(size[::-1], np.uint8), np.zeros(size[::-1], np.float32)
    for plane, score in enumerate(scores):
        smooth = cv2.GaussianBlur(score, (0, 0), SMOOTHING)
        best[smooth > peak] = plane
        peak = np.maximum(peak, smooth)
    best[peak < LEAST_SCORE] = 0
    cv2.filterSpeckles(best, 0, SMALLEST_PATCH, 2)
    return np.where(best > 0, 1 / nearnesses[best], np.nan).astype(np.float32)


def _confirmed(view: View, partners: Sequence[View], depths: dict[View, Floats]) -> Floats:
    rows, columns = np.nonzero(np.isfinite(depths[view]))
    points = view.unproject(np.column_stack([columns, rows]) + 0.5, depths[view][rows, columns])
    agreed = np.zeros(len(points), bool)
    for other in partners:
        local = other.pose.to_local(points)
        pixels = other.camera.project(local)
        inside = (local[:, 0] > 0) & ((pixels >= 0) & (pixels < depths[other].shape[::-1])).all(1)
        across, down = pixels[inside].astype(int).T
        agreed[inside] |= np.abs(depths[other][down, across] / local[inside, 0] - 1) < AGREEMENT
    confirmed = np.full_like(depths[view], np.nan)
    confirmed[rows[agreed], columns[agreed]] = depths[view][rows[agreed], columns[agreed]]
    return confirmed
