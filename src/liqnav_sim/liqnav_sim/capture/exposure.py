"""How each photo differs from the others that show the same points: in exposure and white balance, and in sharpness.

Training would answer a changing exposure with fog, and a blurred photo with blur.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from liqnav_core.geometry import Floats
from liqnav_sim.capture.survey import Survey, View

PATCH = 4  # px
USABLE = (0.08, 0.92)  # darker colours are noise, and brighter ones are clipped
FEWEST_POINTS = 20
ROUNDS = 150  # a difference passes along a video only slowly
SMOOTHING, SURROUNDINGS = 0.8, 11  # px
BLURRED, NEIGHBOURS = 0.5, 9  # of the sharpness of the better photos among so many in a row
COVERED_SHARE = 0.95  # of a blurred photo, that two sharp ones must show for it to be spared
NEARBY = 0.4  # of its depth


def with_gains(survey: Survey) -> Survey:
    """Fits each colour seen at one of COLMAP's points as the point's own colour times its photo's gain."""
    points, logs = [], []
    for view in survey.views:
        small = view.shrunk(PATCH)
        colours = small.colours_at(pixels := small.locate(survey.points[view.points])[0])
        usable = ((colours > USABLE[0]) & (colours < USABLE[1])).all(1) & small.shows(pixels)
        points.append(view.points[usable])
        logs.append(np.log(colours[usable]))
    gains = _factors(points, logs, len(survey.points))
    return Survey([replace(view, gain=gain) for view, gain in zip(survey.views, gains, strict=True)], survey.points)


def with_blur_marked(survey: Survey) -> Survey:
    """A blurred photo is still better than none, so it stays in use unless others from nearby show all of it."""
    logs = [np.log(_sharpness(view, survey.points)) for view in survey.views]
    factors = _factors([view.points for view in survey.views], logs, len(survey.points)).min(1)
    factors /= ndimage.percentile_filter(factors, 75, NEIGHBOURS)
    blurred = {
        view for view, factor in zip(survey.views, factors, strict=True) if factor < BLURRED and len(view.points)
    }
    sharp = [view for view in survey.training if view not in blurred]
    spared = {view for view in blurred if _is_covered(view, sharp, survey.points)}
    return Survey([replace(view, is_blurred=view in spared) for view in survey.views], survey.points)


def _is_covered(view: View, others: Sequence[View], points: Floats) -> bool:
    depth, pixels = np.median(view.locate(points[view.points])[1]), view.pixels(max(view.planes.shape) // 16)
    probes, sights = view.unproject(pixels, np.full(len(pixels), depth)), np.zeros(len(pixels))
    for other in others:
        if math.dist(other.pose.position, view.pose.position) < NEARBY * depth:
            sights += other.locate(probes)[2]
    return bool(np.mean(sights >= 2) >= COVERED_SHARE)


def _sharpness(view: View, points: Floats) -> Floats:
    """[N, 4]: the curvature around each point. A shake blurs along one direction only, so each of four is measured."""
    grey, cells = view.planes[1] / np.float32(view.gain[1]), view.cells(view.locate(points[view.points])[0])
    grey = cv2.GaussianBlur(grey, (0, 0), SMOOTHING)
    xx, yy, xy = (cv2.Sobel(grey, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    curvatures = xx, yy, (xx + yy) / 2 + xy, (xx + yy) / 2 - xy
    return np.column_stack([cv2.blur(np.abs(each), (SURROUNDINGS,) * 2)[cells] for each in curvatures]) + 1


def _factors(points: Sequence[NDArray[np.intp]], logs: Sequence[Floats], count: int) -> Floats:
    """[views, K]. Each view's values [N, K] are taken for its points' own, times its factors."""
    offsets, rows = np.zeros((len(points), logs[0].shape[1])), np.concatenate(points)
    counts = np.maximum(np.bincount(rows, minlength=count), 1)[:, None]
    for _ in range(ROUNDS):
        evened = np.vstack([seen - offset for seen, offset in zip(logs, offsets, strict=True)])
        own = np.column_stack([np.bincount(rows, channel, count) for channel in evened.T]) / counts
        for offset, seen, which in zip(offsets, logs, points, strict=True):
            if len(which) >= FEWEST_POINTS:
                offset[:] = np.mean(seen - own[which], axis=0)
        offsets -= np.median(offsets, axis=0)
    return np.exp(offsets)
