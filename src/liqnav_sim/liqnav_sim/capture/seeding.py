"""The Gaussians that training starts from."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from liqnav_core.errors import InputError
from liqnav_sim.capture.stereo import stereo_depths
from liqnav_sim.capture.survey import Survey
from liqnav_sim.splats.cloud import Splats

NEAREST = 9
FIRST_OPACITY = 0.3
SPARSER_WHERE_GUESSED = 0.25


def seed_splats(survey: Survey, sh_degree: int, count: int, rng: np.random.Generator, threads: int) -> Splats:
    """Points behind random pixels, each as deep as the known pixels around it. Plain walls get some too."""
    points, colours = [], []
    for view, depths in stereo_depths(survey, threads):
        rows, columns = np.nonzero(np.isfinite(depths))
        local = view.pose.to_local(survey.points[view.points])
        local = local[local[:, 0] > 0]
        known = np.vstack([np.column_stack([columns, rows]) + 0.5, view.camera.project(local)])
        if len(known) < NEAREST:
            continue
        pixels = rng.uniform(0, depths.shape[::-1], (int(count / SPARSER_WHERE_GUESSED) // len(survey.training) + 1, 2))
        gaps, nearest = cKDTree(known).query(pixels, NEAREST)
        kept = ((gaps[:, -1] < 4) | (rng.random(len(pixels)) < SPARSER_WHERE_GUESSED)) & view.shows(pixels)
        ahead = np.median(np.concatenate([depths[rows, columns], local[:, 0]])[nearest[kept]], axis=1)
        points.append(view.unproject(pixels[kept], ahead))
        colours.append(view.colours_at(pixels[kept]) / view.gain)
    if sum(map(len, points)) < 4:
        raise InputError("the photos and their poses share too few points to start from; are the poses right?")
    chosen = rng.permutation(sum(map(len, points)))[:count]
    means = np.vstack(points)[chosen]
    spacing = np.sqrt((cKDTree(means).query(means, [2, 3, 4])[0] ** 2).mean(1, keepdims=True))
    splats = Splats.plain(
        means, 0.7 * spacing.clip(1e-4, 5 * np.median(spacing)), np.vstack(colours)[chosen], FIRST_OPACITY
    )
    return replace(splats, sh_rest=np.zeros((len(splats), (sh_degree + 1) ** 2 - 1, 3), np.float32))
