"""What the readers of every format share: the size limit, bounded reads, and the dropping of bad rows."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, offset_note
from liqnav_sim.splats.cloud import Splats

MAX_GAUSSIANS = 20_000_000
ROWS_PER_BATCH = 1 << 14  # keeps the temporary arrays in the cache
BYTES_PER_READ = 1 << 20

ANTIALIASED = "trained with antialiasing, which the renderer does not apply; the finest details will look bolder"
DEGREE_4 = "has SH degree 4; only degrees 0 to 3 are drawn"

logger = logging.getLogger(__name__)


class Decoded(NamedTuple):
    splats: Splats
    format: str
    warnings: Sequence[str] = ()
    offset: Floats | None = None


@dataclass(frozen=True)
class SplatFile:
    splats: Splats
    format: str
    dropped: int  # rows that could not be drawn
    warnings: Sequence[str] = ()
    offset: Floats | None = None  # subtracted from the file's coordinates, if they are far from the origin


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def load(path: Path, decode: Callable[[Path], Decoded]) -> SplatFile:
    """Run a decoder, naming the file in its errors. Rows that cannot be drawn are dropped, and counted in a warning."""
    try:
        with np.errstate(all="ignore"):
            splats, name, warnings, offset = decode(path)
        drawable = splats.drawable()
        dropped = int((~drawable).sum())
        kept = splats.select(drawable) if dropped else splats
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: too large for the free memory; crop or thin the scene") from error
    if not len(kept):
        raise InputError(f"{path}: none of its Gaussians can be drawn; their values are NaN or infinite")
    if dropped:
        warnings = [*warnings, f"dropped {dropped} of {len(splats)} Gaussians with NaN or infinite values"]
    if offset is None or not offset.any():
        offset = None
    else:
        warnings = [*warnings, offset_note(offset)]
    warn(path, warnings)
    return SplatFile(kept, name, dropped, warnings, offset)


def warn(path: Path, warnings: Sequence[str]) -> None:
    for warning in warnings:
        logger.warning("%s: %s", path, warning)


def truncated(detail: str) -> InputError:
    return InputError(f"truncated: {detail}; copy or export it again")


def damaged(detail: object) -> InputError:
    return InputError(f"damaged: {detail}; copy or export it again")


def check_count(count: int) -> None:
    if count == 0:
        raise InputError("holds no Gaussians")
    if count > MAX_GAUSSIANS:
        raise InputError(f"claims {count:,} Gaussians; the limit is {MAX_GAUSSIANS:,}, so crop or thin the scene")


def read_up_to(stream: Readable, size: int) -> bytearray:
    """Unlike `stream.read(size)`, this allocates only what the stream turns out to hold."""
    data = bytearray()
    while len(data) < size and (piece := stream.read(min(BYTES_PER_READ, size - len(data)))):
        data += piece
    return data


def in_batches(count: int, decode_rows: Callable[[slice], Splats]) -> Splats:
    """Join batches as they are decoded, so that the cloud is never held twice."""
    sample = decode_rows(slice(0, 1))
    names = [field.name for field in fields(Splats)]
    splats = Splats(*(np.empty((count, *getattr(sample, name).shape[1:]), np.float32) for name in names))
    for start in range(0, count, ROWS_PER_BATCH):
        rows = slice(start, min(start + ROWS_PER_BATCH, count))
        batch = decode_rows(rows)
        for name in names:
            getattr(splats, name)[rows] = getattr(batch, name)
    return splats


def unit(quaternions: Floats) -> Floats:
    return quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)


def complete_quaternions(stored: Floats, omitted: NDArray[np.integer]) -> Floats:
    """Unit quaternions from three components [N, 3] and the index [N] of the fourth, which is not negative."""
    is_omitted = np.arange(4) == omitted[:, None]
    quaternions = np.empty((len(stored), 4), np.float32)
    quaternions[~is_omitted] = stored.ravel()
    quaternions[is_omitted] = np.sqrt(np.maximum(0, 1 - (stored**2).sum(1)))
    return unit(quaternions)
