"""Where a scene was really scanned.

A scan also holds all that was seen from afar, such as the garden beyond a window. That backdrop can be far larger
than the place itself, but it is made of very few Gaussians.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from liqnav_core.geometry import Floats

RANGE = 100  # m from the middle of the scene; anything further is backdrop
ENOUGH_PER_SQUARE_METRE = 30
ENOUGH_SHARE_OF_TYPICAL = 0.05  # lets scenes that are coarse everywhere count too
SURROUNDINGS = 3  # m


class Coverage:
    """A map, in square metres seen from above, of where Gaussians are dense."""

    def __init__(self, means: Floats) -> None:
        self._middle = np.quantile(means, 0.5, axis=0, method="nearest")
        counts = np.zeros((2 * RANGE + 1, 2 * RANGE + 1), np.int64)
        in_range, cells = self._cells(means)
        np.add.at(counts, cells, in_range)
        typical = np.median(counts[cells])
        dense = counts >= max(1, min(ENOUGH_PER_SQUARE_METRE, ENOUGH_SHARE_OF_TYPICAL * typical))
        self._scanned = ndimage.binary_fill_holes(dense | ndimage.binary_closing(dense))
        self._surroundings = ndimage.binary_dilation(self._scanned, np.ones((3, 3), bool), SURROUNDINGS)

    def is_scanned(self, points: Floats) -> NDArray[np.bool_]:
        in_range, cells = self._cells(points)
        return in_range & self._scanned[cells]

    def is_near_scanned(self, points: Floats) -> NDArray[np.bool_]:
        in_range, cells = self._cells(points)
        return in_range & self._surroundings[cells]

    def _cells(self, points: Floats) -> tuple[NDArray[np.bool_], tuple[NDArray[np.intp], ...]]:
        offsets = points - self._middle
        cells = np.round(np.clip(offsets[:, :2], -RANGE, RANGE)).astype(np.intp) + RANGE
        return np.abs(offsets).max(1) < RANGE, tuple(cells.T)
