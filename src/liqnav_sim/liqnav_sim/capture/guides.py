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
from liqnav_sim.capture.depth_map import DepthMap
from liqnav_sim.capture.planes import Plane
from liqnav_sim.capture.survey import View

WEIGHT = 0.6  # of a share of the depth, against the photo's loss
STEP = 1.15  # between neighbouring depths, at an edge
STEREO_AGREES, FIT_AGREES, FIT_WORTH = 0.02, 0.04, 0.4  # shares of a depth; of a stereo depth's vote
NO_PLANE, FADING = 0.3, 0.3  # the agreement that a plane must beat; what each cell past its points takes from that
FEWEST_PIXELS = 30
EDGE, LOOSEST = 6.0, 1e-3  # grey levels across which votes spread less; how well they cross any edge
HOLD = 0.01  # of a vote on its own pixel, so that it spreads over about ten


def guide_for(depths: DepthMap, view: View) -> Floats:
    """A lesson's guide, at the size of `view`, which shows the same."""
    nearness = np.nan_to_num(1 / depths.depths).astype(np.float32)
    weights = WEIGHT * (cv2.dilate(nearness, np.ones((3, 3), np.uint8)) < STEP * nearness).astype(np.float32)
    zoom, size = view.camera.fx / depths.view.camera.fx, (view.camera.width, view.camera.height)
    enlarging = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]])
    return np.stack([cv2.warpAffine(plane, enlarging, size) for plane in (weights, weights * nearness)])


def flattened(stereo: DepthMap, fitted: Floats, planes: Sequence[Plane]) -> DepthMap:
    """A plane's depth where a pixel shows one. Stereo and the fit so far vote, and votes spread as far as an edge."""
    view, opinions, candidates, agreements = stereo.view, np.stack([stereo.depths.ravel(), fitted.ravel()]), [], []
    for depths, distances in (plane.seen_from(view) for plane in planes):
        errors = np.log(opinions / depths) / [[STEREO_AGREES], [FIT_AGREES]]
        agreement = np.nan_to_num(np.exp(-0.5 * errors**2)) / (1 + FADING * distances)
        if (agreement > 0.6).sum() > FEWEST_PIXELS:
            candidates.append(depths)
            agreements.append(agreement)
    if not candidates:
        return stereo
    votes, worth = np.array(agreements) ** 3, np.isfinite(opinions) * [[1], [FIT_WORTH]]
    votes = (worth * votes / (votes.sum(0) + NO_PLANE**3)).sum(1)
    shares = _spread(view, votes, np.maximum(worth.sum(0), FIT_WORTH)) * np.isfinite(candidates)
    best = np.take_along_axis(np.array(candidates), shares.argmax(0)[None], 0)[0]
    is_flat = (shares.sum(0) > 0.5) & view.shows(view.pixels())
    return DepthMap(view, np.where(is_flat, best, opinions[0]).reshape(stereo.depths.shape).astype(np.float32))


def _spread(view: View, votes: Floats, worth: Floats) -> Floats:
    """Each pixel's shares [K, N] of the votes, by random walks (Grady, 2006)."""
    numbers, colours = np.arange(len(worth)).reshape(view.planes.shape[1:]), view.rgb.reshape(-1, 3) / view.gain
    here, there = np.append(numbers[:, 1:], numbers[1:]), np.append(numbers[:, :-1], numbers[:-1])
    ease = np.exp(-np.linalg.norm(colours[here] - colours[there], axis=1) / EDGE) + LOOSEST
    links = sparse.coo_array((ease, (here, there)), (len(worth),) * 2)
    system = laplacian(links + links.T) + sparse.diags(HOLD * worth)
    return splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(HOLD * votes.T).T
