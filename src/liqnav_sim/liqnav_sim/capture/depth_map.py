"""What one photo says about where things are."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import QhullError

from liqnav_core.geometry import Floats
from liqnav_sim.capture.survey import View

PLAIN = 12  # grey levels between neighbouring pixels
WELL_SHORT = 0.04  # of a depth


class DepthMap(NamedTuple):
    view: View
    depths: Floats  # [H, W] along its axis, and NaN where unknown

    def points(self) -> Floats:
        """[H, W, 3] in the world."""
        return self.view.unproject(self.view.pixels(), self.depths.ravel()).reshape(*self.depths.shape, 3)

    def normals(self, reach: int = 3) -> Floats:
        """[H, W, 3] toward the camera, across this many pixels to each side. NaN where those are unknown."""
        points = np.pad(self.points(), ((reach,), (reach,), (0,)), mode="edge")
        inner, before, after = slice(reach, -reach), slice(-2 * reach), slice(2 * reach, None)
        normals = np.cross(points[after, inner] - points[before, inner], points[inner, after] - points[inner, before])
        return normals / (np.linalg.norm(normals, axis=2, keepdims=True) + 1e-30)

    def depth_ratios(self, points: Floats) -> Floats:
        """Each point's depth over that of what the photo shows there: under one if it saw through the point."""
        pixels, depths, inside = self.view.locate(points)
        ratios = np.full(len(points), np.nan, np.float32)
        x, y = (pixels[inside] - 0.5).T
        ratios[inside] = depths[inside] / ndimage.map_coordinates(self.depths, (y, x), order=1, mode="nearest")
        return ratios

    def bridged(self, plain_only: bool = False) -> "DepthMap":
        """With flat triangles over the gaps between known depths, as over a plain wall between its edges.

        A gap that is not plain shows something that stereo could not match, such as a tree, and may be much nearer.
        """
        is_gap, depths, around = np.isnan(self.depths), self.depths.copy(), np.ones((3, 3), np.uint8)
        rim = ~is_gap & (cv2.dilate(is_gap.view(np.uint8), around) > 0)
        if plain_only:
            is_gap &= cv2.morphologyEx(self.view.planes[1], cv2.MORPH_GRADIENT, around) < PLAIN
        try:
            depths[is_gap] = 1 / LinearNDInterpolator(np.argwhere(rim), 1 / depths[rim])(np.argwhere(is_gap))
        except (QhullError, ValueError):  # under three are known, or they lie in a line
            return self
        return DepthMap(self.view, depths if self.view.masked is None else np.where(self.view.masked, np.nan, depths))

    def moved(self, origin: Floats, unit: float) -> "DepthMap":
        return DepthMap(self.view.moved(origin, unit), self.depths / unit)


def in_mid_air(points: Floats, maps: Sequence[DepthMap]) -> NDArray[np.bool_]:
    """Whether more photos saw through each point than saw something there."""
    through, there = np.zeros((2, len(points)), np.int16)
    for each in maps:
        ratios = each.depth_ratios(points)
        through += ratios < 1 - WELL_SHORT
        there += np.abs(ratios - 1) <= WELL_SHORT
    return (through > 1) & (through > there)
