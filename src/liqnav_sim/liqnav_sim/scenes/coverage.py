"""Where a scene was really scanned.

A scan also holds all that was seen from afar, such as the garden beyond a window. That backdrop can be far larger
than the place itself, but it is made of very few Gaussians.
"""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from liqnav_core.geometry import Floats

RANGE = 100  # m from the middle of the scene; anything further is backdrop
SIDE = 2 * RANGE + 1
ENOUGH_PER_SQUARE_METRE = 30
ENOUGH_SHARE_OF_TYPICAL = 0.05  # lets scenes that are coarse everywhere count too
SURROUNDINGS = 3  # m


def within(points: NDArray[Any], low: NDArray[Any], high: NDArray[Any]) -> NDArray[np.bool_]:
    """Column by column, which is many times faster than reducing over rows of three."""
    x, y, z = ((low[k] < points[:, k]) & (points[:, k] < high[k]) for k in range(3))
    return x & y & z


class Coverage:
    """A map, in square metres seen from above, of where Gaussians are dense."""

    def __init__(self, means: Floats) -> None:
        self._middle = np.array([np.quantile(column, 0.5, method="nearest") for column in means.T])
        in_range, cells = self._cells(means)
        counts = np.bincount(cells[in_range], minlength=SIDE**2).reshape(SIDE, SIDE)
        typical = np.median(counts.take(cells))
        dense = counts >= max(1, min(ENOUGH_PER_SQUARE_METRE, ENOUGH_SHARE_OF_TYPICAL * typical))
        self._scanned = scipy.ndimage.binary_fill_holes(dense | scipy.ndimage.binary_closing(dense))
        self._surroundings = scipy.ndimage.binary_dilation(self._scanned, np.ones((3, 3), bool), SURROUNDINGS)

    def is_scanned(self, points: Floats) -> NDArray[np.bool_]:
        in_range, cells = self._cells(points)
        return in_range & self._scanned.take(cells)

    def is_near_scanned(self, points: Floats) -> NDArray[np.bool_]:
        in_range, cells = self._cells(points)
        return in_range & self._surroundings.take(cells)

    def _cells(self, points: Floats) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        x, y = (np.round(np.clip(points[:, k] - self._middle[k], -RANGE, RANGE)) + RANGE for k in (0, 1))
        return within(points, self._middle - RANGE, self._middle + RANGE), (x * SIDE + y).astype(np.intp)
