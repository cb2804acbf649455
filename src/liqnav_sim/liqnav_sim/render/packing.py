"""The kernel's memory layout: chunks of neighbouring Gaussians, under a tree of boxes that can be skipped whole."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from liqnav_sim.render.binding import KernelSource, kernel
from liqnav_sim.render.frame import MIN_ALPHA
from liqnav_sim.splats.cloud import Splats

# These mirror kernel/kernel.h.
CHUNK_SIZE, CHUNK_FIELDS = 64, 13
BRANCHING, BRANCH_FIELDS = 16, 8
CACHE_LINE = 64


class PackedSplats:
    """Splats ready to draw. Pack once; then draw at any pose, as a scene or as a moving object."""

    def __init__(self, splats: Splats) -> None:
        self.source = splats  # for the renderers that have a layout of their own
        rows = np.flatnonzero((splats.opacities > MIN_ALPHA) & splats.drawable()).astype(np.int32)
        self.chunk_count = -(-len(rows) // CHUNK_SIZE)
        self.chunks = _aligned(self.chunk_count, CHUNK_FIELDS, CHUNK_SIZE)
        self.branches = _aligned(_branch_count(self.chunk_count), BRANCH_FIELDS, BRANCHING)
        source = ctypes.byref(KernelSource(splats))
        if not kernel().splat_pack(
            source, rows.ctypes.data, len(rows), self.chunks.ctypes.data, self.branches.ctypes.data
        ):
            raise MemoryError("no memory to pack these Gaussians")
        self.sh_rest = np.ascontiguousarray(splats.sh_rest[rows], np.float32)


def _branch_count(children: int) -> int:
    parents = -(-children // BRANCHING)
    return 1 if parents <= 1 else parents + _branch_count(parents)


def _aligned(count: int, fields: int, width: int) -> NDArray[np.float32]:
    """A vector that straddles two cache lines takes two loads."""
    size = 4 * count * fields * width
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % CACHE_LINE :][:size].view(np.float32).reshape(count, fields, width)
