"""Which voxels of a splat scene are solid.

A Gaussian stops light over an area of 2π·opacity·σ₁·σ₂, its two largest deviations. That area is spread over the
voxels that it covers, and a voxel is solid once its share would shade enough of one face. Walls made of many small
Gaussians and of a few large ones come out alike, while faint floaters leave the air clear.
"""

import numpy as np
from numpy.typing import NDArray

from liqnav_core.geometry import Floats
from liqnav_sim.splats.cloud import Splats

VOXEL = 0.1  # m
MAX_SIGMA = 2.0  # m; larger Gaussians are sky and haze
SOLID_SHARE = 0.15
SPREAD = 1.5  # deviations out to which a Gaussian is sampled
SAMPLES_PER_BATCH = 1 << 18


def solid_voxels(splats: Splats) -> NDArray[np.int64]:
    """[N, 3] indices. Voxel i is centred on i·VOXEL."""
    if len(splats) == 0:
        return np.empty((0, 3), np.int64)
    border = round(2 * SPREAD * MAX_SIGMA / VOXEL)
    corner = np.floor(splats.means.min(0) / VOXEL).astype(np.int64) - border
    grid = tuple(np.ceil(splats.means.max(0) / VOXEL).astype(np.int64) + border - corner)
    sigmas = np.sort(splats.scales, axis=1)
    areas = 2 * np.pi * splats.opacities * sigmas[:, 1] * sigmas[:, 2]
    # Samples along the two long axes, in powers of two, at most 0.8 voxels apart.
    counts = 2 ** np.ceil(np.log2(np.maximum(sigmas[:, 1:] * (2.5 * SPREAD / VOXEL), 1))).astype(np.int64)
    pattern_ids = np.where(sigmas[:, 2] <= MAX_SIGMA, counts[:, 0] * 1024 + np.minimum(counts[:, 1], 1023), 0)

    tallies: list[tuple[NDArray[np.int64], Floats]] = [(np.empty(0, np.int64), np.empty(0))]
    for pattern_id in np.unique(pattern_ids[pattern_ids > 0]):
        pattern = _disc_pattern(*divmod(int(pattern_id), 1024))
        rows, step = np.flatnonzero(pattern_ids == pattern_id), max(1, SAMPLES_PER_BATCH // len(pattern))
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            cells = np.round(_sample(splats.select(batch), pattern) / VOXEL).astype(np.int64) - corner
            shares = (areas[batch] / len(pattern)).repeat(len(pattern))
            tallies.append(_totals(np.ravel_multi_index(tuple(cells.T), grid, mode="clip"), shares))
    keys, shaded = _totals(*(np.concatenate(column) for column in zip(*tallies, strict=True)))
    return np.stack(np.unravel_index(keys[shaded >= SOLID_SHARE * VOXEL**2], grid), 1) + corner


def _disc_pattern(across: int, along: int) -> Floats:
    """[M, 2] points on a grid inside a disc of radius SPREAD."""
    u, v = ((np.arange(count) + 0.5) * 2 / count - 1 for count in (across, along))
    points = np.stack(np.meshgrid(u, v), -1).reshape(-1, 2)
    return SPREAD * points[np.linalg.norm(points, axis=1) <= 1]


def _sample(splats: Splats, pattern: Floats) -> Floats:
    """[N·M, 3] points in the plane of each Gaussian's two longest axes."""
    longest = np.argsort(splats.scales, axis=1)[:, None, 1:]
    axes = np.take_along_axis(splats.axes(), longest, axis=2)
    return (splats.means[:, None] + pattern @ axes.transpose(0, 2, 1)).reshape(-1, 3)


def _totals(keys: NDArray[np.int64], weights: Floats) -> tuple[NDArray[np.int64], Floats]:
    unique, inverse = np.unique(keys, return_inverse=True)
    return unique, np.bincount(inverse, weights).astype(float, copy=False)
