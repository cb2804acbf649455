"""The Gaussians that training starts from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.capture.depth_map import WELL_SHORT, DepthMap, in_mid_air
from liqnav_sim.capture.survey import Survey
from liqnav_sim.scenes.surfaces import surfels
from liqnav_sim.splats.cloud import Splats

NEAREST, FEWEST = 5, 4
FIRST_OPACITY, FIRST_THICKNESS = 0.35, 0.3
SPARSER_WHERE_GUESSED = 0.25
PUSH, MOST_PUSHES = 1.06, 20


def seed_splats(
    survey: Survey, maps: Sequence[DepthMap], sh_degree: int, count: int, rng: np.random.Generator
) -> Splats:
    """Discs on the surfaces behind random pixels. Plain walls get some too, as deep as what is known around them."""
    parts, bridged = [np.empty((0, 13))], [each.bridged() for each in maps]
    for view, measured, spanned in zip(survey.training, maps, bridged, strict=True):
        if (filled := _filled(spanned, survey)) is None:
            continue
        places = rng.uniform(0, filled.depths.shape[::-1], (3 * count // len(maps) + 1, 2))
        cells, pixels = tuple(places.astype(int).T[::-1]), places * view.camera.fx / filled.view.camera.fx
        is_guess, points = np.isnan(measured.depths[cells]), view.unproject(pixels, filled.depths[cells])
        kept = (~is_guess | (rng.random(len(places)) < SPARSER_WHERE_GUESSED)) & view.shows(pixels)
        looks = [filled.normals()[cells], view.colours_at(pixels) / view.gain]
        parts.append(np.column_stack([points, points - view.pose.position, *looks, is_guess])[kept])
    means, rays, normals, colours, guessed = np.split(rng.permutation(np.vstack(parts))[:count], [3, 6, 9, 12], axis=1)
    if len(means) < FEWEST:
        raise InputError("the photos and their poses share too few points to start from; are the poses right?")
    is_guess = guessed[:, 0] > 0
    means[is_guess] = _pushed_back(means[is_guess], rays[is_guess], bridged)
    spacing = np.sqrt((cKDTree(means).query(means, [2, 3, 4])[0] ** 2).mean(1, keepdims=True))
    scales = 0.8 * spacing.clip(1e-4, 5 * np.median(spacing)) * (1, 1, FIRST_THICKNESS)
    splats = Splats.plain(means, scales, colours, FIRST_OPACITY, surfels(means, normals, 0, 1).quaternions)
    splats = replace(splats, sh_rest=np.zeros((len(splats), (sh_degree + 1) ** 2 - 1, 3), np.float32))
    return splats.select(~in_mid_air(means, maps))


def _filled(bridged: DepthMap, survey: Survey) -> DepthMap | None:
    """Past the last known depth, each pixel is as deep as the nearest known ones, or as COLMAP's points there."""
    view, depths = bridged.view, bridged.depths.flatten()
    (pixels, ahead, inside), is_known = view.locate(survey.points[view.points]), np.isfinite(depths)
    if len(known := np.append(depths[is_known], ahead[inside])) < NEAREST:
        return None
    nearest = cKDTree(np.vstack([view.pixels()[is_known], pixels[inside]])).query(view.pixels()[~is_known], NEAREST)[1]
    depths[~is_known] = np.median(known[nearest], axis=1)
    return DepthMap(view, depths.reshape(bridged.depths.shape))


def _pushed_back(points: Floats, rays: Floats, bridged: Sequence[DepthMap]) -> Floats:
    """Until no two photos see through them. A bridge from a near edge to a far one hangs in the air."""
    moving = np.arange(len(points))
    for push in range(MOST_PUSHES):
        through = np.sum([each.depth_ratios(points[moving]) < 1 - WELL_SHORT for each in bridged], axis=0)
        moving = moving[through > 1]
        points[moving] += rays[moving] * (PUSH - 1) * PUSH**push
    return points
