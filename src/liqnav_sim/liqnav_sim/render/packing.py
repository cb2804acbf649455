"""The kernel's memory layout: chunks of neighbouring Gaussians that can be skipped as one."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from liqnav_core.geometry import Floats
from liqnav_sim.render.frame import MIN_ALPHA
from liqnav_sim.splats.cloud import Splats

# These three mirror kernel/kernel.h.
CHUNK_SIZE = 64
CHUNK_FIELDS = 16
BOUNDS_PADDING = 16

CHUNKS_PER_BATCH = 1024  # keeps the temporary arrays small
INVISIBLE_LOG_OPACITY = -100.0


class PackedSplats:
    """Splats ready to draw. Pack once; then draw at any pose, as a scene or as a moving object."""

    def __init__(self, splats: Splats) -> None:
        self.source = splats  # for the renderers that have a layout of their own
        visible = np.flatnonzero((splats.opacities > MIN_ALPHA) & splats.drawable())
        reach = splats.scales[visible].max(1) * np.sqrt(2 * np.log(splats.opacities[visible] / MIN_ALPHA))
        # Reach counts as a fourth coordinate, so one huge Gaussian does not bloat a chunk of small ones.
        points = np.vstack([splats.means[visible].T, reach]).astype(np.float32, order="C")
        self.chunk_count = -(-len(visible) // CHUNK_SIZE)
        padding = self.chunk_count * CHUNK_SIZE - len(visible)
        order = _neighbour_order(points)
        order = np.concatenate([order, order[-1:].repeat(padding)])
        rows = visible[order]

        self.sh_rest = np.ascontiguousarray(splats.sh_rest.take(rows, axis=0), np.float32)
        self.bounds = _chunk_bounds(points.take(order, axis=1).reshape(4, self.chunk_count, CHUNK_SIZE))
        self.chunks = np.empty((self.chunk_count, CHUNK_FIELDS, CHUNK_SIZE), np.float32)
        plain = replace(splats, sh_rest=splats.sh_rest[:, :0])  # the harmonics are gathered already
        for start in range(0, self.chunk_count, CHUNKS_PER_BATCH):
            part = plain.select(rows[start * CHUNK_SIZE : (start + CHUNKS_PER_BATCH) * CHUNK_SIZE])
            fields = np.column_stack([part.means, part.axes().reshape(-1, 9), part.colours, np.log2(part.opacities)])
            self.chunks[start : start + CHUNKS_PER_BATCH] = fields.reshape(-1, CHUNK_SIZE, CHUNK_FIELDS).swapaxes(1, 2)
        self.chunks[-1:, -1, CHUNK_SIZE - padding :] = INVISIBLE_LOG_OPACITY


def _neighbour_order(points: Floats) -> NDArray[np.intp]:
    """The leaves of a k-d tree over points [D, N], split so that every leaf is one chunk."""
    order = np.arange(points.shape[1])
    spans = [(0, len(order))]
    while spans:
        start, stop = spans.pop()
        if stop - start <= CHUNK_SIZE:
            continue
        rows = order[start:stop]
        sample = points.take(rows[:: 1 + len(rows) // 1024], axis=1)
        widest = np.argmax(sample.max(1) - sample.min(1))
        split = -(-len(rows) // CHUNK_SIZE) // 2 * CHUNK_SIZE
        rows[:] = rows[points[widest].take(rows).argpartition(split)]
        spans += [(start, start + split), (start + split, stop)]
    return order


def _chunk_bounds(points: Floats) -> Floats:
    """[7, padded chunks]: the centre and half-size of each chunk's means, and its largest reach."""
    low, high = points.min(2), points.max(2)
    bounds = np.vstack([(low[:3] + high[:3]) / 2, (high[:3] - low[:3]) / 2, high[3]])
    return np.ascontiguousarray(np.pad(bounds, ((0, 0), (0, -bounds.shape[1] % BOUNDS_PADDING))))
