"""A cloud in the kernel's layout, and ever coarser copies of it."""

import ctypes
import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liqnav_sim.render.binding import KernelSource, kernel
from liqnav_sim.render.frame import MIN_ALPHA
from liqnav_sim.splats.cloud import MAX_COORDINATE, Splats

# These mirror kernel/kernel.h.
CHUNK_SIZE, CHUNK_FIELDS, SPLAT_FIELDS = 64, 14, 13
BRANCHING, BRANCH_FIELDS, REACH = 16, 8, 6
CACHE_LINE = 64

STEP = 2  # from one level's pixel to the next one's, at least; their fades must not meet
WORTH_A_LEVEL = 0.8  # of the finer level's Gaussians, at most
SAMPLED_CHUNKS = 128
MANY_CHUNKS = 30_000  # some seconds' work

logger = logging.getLogger(__name__)


class Level(NamedTuple):
    """Chunks of neighbouring Gaussians, under a tree of boxes that can be skipped whole."""

    chunks: NDArray[np.float32]
    branches: NDArray[np.float32]
    sh_rest: NDArray[np.float32]  # a row for each Gaussian, even if it is empty
    pixel: float = 0.0  # it is drawn where a pixel is at least this wide

    @property
    def changes(self) -> NDArray[np.uint64]:
        """[chunks, 2]: bits for the Gaussians that the finer, and the coarser level lacks."""
        return self.chunks[:, 0].view(np.uint64)[:, -4:-2]


class _Merged(NamedTuple):
    joined: NDArray[np.uint64]
    gaussians: NDArray[np.float32]
    sh_rest: NDArray[np.float32]
    is_new: NDArray[np.bool_]


def finest_level(splats: Splats) -> Level:
    rows = np.flatnonzero((splats.opacities > MIN_ALPHA) & splats.drawable()).astype(np.int32)
    return _packed(kernel().splat_pack, ctypes.byref(KernelSource(splats)), rows, splats.sh_rest)


def with_coarser_levels(finest: Level) -> list[Level]:
    levels, reaches = [finest], finest.branches[:, REACH]
    if len(finest.chunks) > MANY_CHUNKS:
        logger.info("merging %s Gaussians for level of detail", f"{len(finest.sh_rest):,}")
    pixel = (
        STEP ** math.floor(math.log(max(float(np.median(reaches[reaches > 0])) / 256, 1e-9), STEP))
        if reaches.any()
        else 1
    )
    while len((finer := levels[-1]).sh_rest) > CHUNK_SIZE // 2 and (pixel := pixel * STEP) < MAX_COORDINATE:
        if _is_worth_merging(finer, pixel):
            merged = _merged(finer.chunks, finer.sh_rest, pixel)
            finer.changes[:, 1], rows = merged.joined, np.arange(len(merged.gaussians), dtype=np.int32)
            level = _packed(kernel().splat_pack_merged, merged.gaussians.ctypes.data, rows, merged.sh_rest)
            is_new = np.pad(merged.is_new[rows], (0, -len(rows) % CHUNK_SIZE))
            level.changes[:, 0] = np.packbits(is_new, bitorder="little").view("<u8")
            levels.append(level._replace(pixel=pixel))
    return levels


def _is_worth_merging(level: Level, pixel: float) -> bool:
    """By a sample of its chunks."""
    picked = np.arange(0, len(level.chunks), 1 + len(level.chunks) // SAMPLED_CHUNKS)
    rows = (picked[:, None] * CHUNK_SIZE + np.arange(CHUNK_SIZE)).ravel()
    rows = rows[rows < len(level.sh_rest)]
    return len(_merged(level.chunks[picked], level.sh_rest[rows], pixel).gaussians) <= WORTH_A_LEVEL * len(rows)


def _merged(chunks: NDArray[np.float32], sh_rest: NDArray[np.float32], pixel: float) -> _Merged:
    most = len(sh_rest)
    out = _Merged(
        np.empty(len(chunks), np.uint64),
        np.empty((most, SPLAT_FIELDS), np.float32),
        np.empty_like(sh_rest),
        np.empty(most, bool),
    )
    arrays = (ctypes.c_void_p * len(out))(*(array.ctypes.data for array in out))
    count = kernel().splat_merge(chunks.ctypes.data, sh_rest.ctypes.data, most, sh_rest.shape[1], pixel, arrays)
    return _Merged(out.joined, out.gaussians[:count], out.sh_rest[:count], out.is_new[:count])


def _packed(pack: Callable[..., int], source: object, rows: NDArray[np.int32], sh_rest: np.ndarray) -> Level:
    """Leaves `rows` in their packed order."""
    count = -(-len(rows) // CHUNK_SIZE)
    chunks, branches = _zeros(count, CHUNK_FIELDS, CHUNK_SIZE), _zeros(_branch_count(count), BRANCH_FIELDS, BRANCHING)
    if not pack(source, rows.ctypes.data, len(rows), chunks.ctypes.data, branches.ctypes.data):
        raise MemoryError("no memory to pack these Gaussians")
    return Level(chunks, branches, np.ascontiguousarray(sh_rest[rows], np.float32))


def _branch_count(children: int) -> int:
    parents = -(-children // BRANCHING)
    return 1 if parents <= 1 else parents + _branch_count(parents)


def aligned(array: NDArray[np.float32]) -> NDArray[np.float32]:
    """A vector that straddles two cache lines takes two loads."""
    if array.ctypes.data % CACHE_LINE == 0:
        return array
    (moved := _zeros(*array.shape))[:] = array
    return moved


def _zeros(*shape: int) -> NDArray[np.float32]:
    size = 4 * math.prod(shape)
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % CACHE_LINE :][:size].view(np.float32).reshape(shape)
