"""The depths toward which training draws what each pixel shows.

Colours alone leave a plain surface free to bulge, and a slanted one to be a few broad Gaussians at one depth each.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu

from liqnav_core.geometry import Floats
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.depth_map import DepthMap
from liqnav_sim.capture.gaussians import DEPTH_REACH
from liqnav_sim.capture.planes import Plane, find_planes
from liqnav_sim.capture.survey import View

WEIGHT = 0.6  # of a share of the depth, against the photo's loss
STEP = 1.15  # between neighbouring depths, at an edge
AGREES = 0.025  # of a depth
MAJORITY, SILENCE = 0.5, 0.003  # of the votes; of a vote, that a pixel with no depth casts for no plane
NO_PLANE = 0.3  # the agreement that a plane must beat
FEWEST_PIXELS = 30
EDGE, LOOSEST = 6.0, 1e-3  # grey levels across which votes spread less; how well they cross any edge
HOLD = 0.005  # of a vote on its own pixel, so that it spreads over about fourteen


def guide_for(depths: DepthMap, view: View) -> Floats:
    """A lesson's guide, at the size of `view`, which shows the same."""
    nearness = np.nan_to_num(1 / depths.depths).astype(np.float32)
    weights = WEIGHT * (cv2.dilate(nearness, np.ones((3, 3), np.uint8)) < STEP * nearness).astype(np.float32)
    zoom, size = view.camera.fx / depths.view.camera.fx, (view.camera.width, view.camera.height)
    enlarging = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]])
    return np.stack([cv2.warpAffine(plane, enlarging, size) for plane in (weights, weights * nearness)])


def with_planes(maps: Sequence[DepthMap], up: Floats) -> list[DepthMap]:
    planes, flat = find_planes(maps, up), []
    with progress_bar("finding floors and walls", len(maps), "photo") as bar:
        for each in maps:
            flat.append(_flattened(each, planes))
            bar.update()
    return flat


def _flattened(stereo: DepthMap, planes: Sequence[Plane]) -> DepthMap:
    """Each stereo depth votes for the planes that it lies on, or for none, and votes spread as far as an edge."""
    view, measured, candidates, agreements = stereo.view, stereo.depths.ravel(), [], []
    for depths in (plane.seen_from(view) for plane in planes):
        agreement = np.nan_to_num(np.exp(-0.5 * (np.log(measured / depths) / AGREES) ** 2))
        if (agreement > 0.6).sum() > FEWEST_PIXELS:
            candidates.append(depths)
            agreements.append(agreement)
    if not candidates:
        return stereo
    votes = np.array(agreements) ** 3
    shares = _spread(view, votes / (votes.sum(0) + NO_PLANE**3), np.isfinite(measured) + SILENCE)
    shares *= np.isfinite(candidates)
    best = np.take_along_axis(np.array(candidates), shares.argmax(0)[None], 0)[0]
    is_before = measured < (1 - DEPTH_REACH) * best  # a pole of the wall's colour would be outvoted
    is_flat = (shares.sum(0) > MAJORITY) & ~is_before & view.shows(view.pixels())
    return DepthMap(view, np.where(is_flat, best, measured).reshape(stereo.depths.shape).astype(np.float32))


def _spread(view: View, votes: Floats, worth: Floats) -> Floats:
    """Each pixel's shares [K, N] of the votes, by random walks (Grady, 2006)."""
    numbers, colours = np.arange(len(worth)).reshape(view.planes.shape[1:]), view.rgb.reshape(-1, 3) / view.gain
    here, there = np.append(numbers[:, 1:], numbers[1:]), np.append(numbers[:, :-1], numbers[:-1])
    ease = np.exp(-np.linalg.norm(colours[here] - colours[there], axis=1) / EDGE) + LOOSEST
    links = sparse.coo_array((ease, (here, there)), (len(worth),) * 2)
    system = laplacian(links + links.T) + sparse.diags(HOLD * worth)
    return splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(HOLD * votes.T).T
