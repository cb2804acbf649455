"""Which voxels of a splat scene are solid.

A Gaussian stops light over an area of 2π·opacity·σ₁·σ₂, its two largest deviations. That area is spread over the
voxels that it covers, and a voxel is solid once its share would shade enough of one face. Walls made of many small
Gaussians and of a few large ones come out alike, while faint floaters leave the air clear.
"""

import ctypes

import numpy as np
from numpy.typing import NDArray

from liqnav_sim.render.binding import KernelSource, kernel
from liqnav_sim.splats.cloud import Splats

VOXEL = 0.1  # m
MAX_SIGMA = 2.0  # m; larger Gaussians are sky and haze
SOLID_SHARE = 0.15
SPREAD = 1.5  # deviations out to which a Gaussian is sampled
SAMPLE_SPACING = 0.8  # voxels, at most


def solid_voxels(splats: Splats) -> NDArray[np.int64]:
    """[N, 3] indices. Voxel i is centred on i·VOXEL."""
    if len(splats) == 0:
        return np.empty((0, 3), np.int64)
    origin = np.round(np.median(splats.means[:: 1 + len(splats) // 1000], axis=0) / VOXEL).astype(np.int64)
    samples_per_metre = 2 * SPREAD / (SAMPLE_SPACING * VOXEL)
    rule = (ctypes.c_double * 8)(VOXEL, SPREAD, MAX_SIGMA, samples_per_metre, SOLID_SHARE * VOXEL**2, *origin)
    count = ctypes.c_int64()
    voxels = kernel().splat_solids(ctypes.byref(KernelSource(splats)), len(splats), rule, ctypes.byref(count))
    if not voxels:
        raise MemoryError("no memory to find this scene's solid voxels")
    try:
        return np.ctypeslib.as_array(voxels, (count.value + 1, 3))[:-1] + origin
    finally:
        kernel().splat_solids_free(voxels)
