"""The floors, ceilings and walls among the stereo depths. Lengths are in units in which typical depths are 4.

Thousands of depths give a plane far better than each gives its own place, and it holds across plain stretches too.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from liqnav_core.geometry import Floats
from liqnav_sim.capture.depth_map import DepthMap
from liqnav_sim.capture.survey import View
from liqnav_sim.scenes.level import upright_rotation

SAMPLES, FARTHEST = 250_000, 10.0
NOISE, GRAZING = 0.015, 0.35  # of a depth; the least share of that which counts across a plane
HEADINGS, MOST_HEADINGS = 180, 10  # of walls
FACING, UPRIGHT = 0.8, 0.4  # cosines
LAYER, CELL = 0.02, 0.15
FEWEST_POINTS, FEWEST_CELLS = 40, 90  # in a layer; in a plane, which is about 2 m² in a room
TRIES = 40  # for each direction
STIFFNESS = 0.3  # against tilting, as of points spread over this variance
OWN, SHADOWED = 2, 3  # deviations within which points are a plane's, and within which they make no other
REACH = 10  # cells past its points


class Plane(NamedTuple):
    normal: Floats  # toward the cameras
    offset: float
    to_cells: Floats  # [2, 3]
    corner: Floats  # [2]
    extent: NDArray[np.bool_]  # of its cells

    def seen_from(self, view: View) -> Floats:
        """Its depth at each pixel, or NaN."""
        eye, pixels = view.pose.position, view.pixels()
        rays, height = view.unproject(pixels, np.ones(len(pixels))) - eye, self.normal @ eye - self.offset
        depths = height / np.maximum(-rays @ self.normal, 1e-6)
        cells = ((eye + depths[:, None] * rays) @ self.to_cells.T - self.corner).astype(int)
        inside = self.extent[tuple(cells.clip(0, np.subtract(self.extent.shape, 1)).T)]
        return np.where(inside & (height > 0), depths, np.nan)


def find_planes(maps: Sequence[DepthMap], up: Floats) -> list[Plane]:
    step, parts = 1 + sum(int(np.isfinite(each.depths).sum()) for each in maps) // SAMPLES, []
    for each in maps:
        normals = each.bridged().normals(4)
        known = (each.depths < FARTHEST) & np.isfinite(normals[..., 0])
        points = each.points()[known][::step]
        parts.append(np.hstack([points, normals[known][::step], points - each.view.pose.position]))
    points, normals, rays = np.split(np.vstack(parts), 3, axis=1)
    planes, left = list[Plane](), np.ones(len(points), bool)
    for rough in (up, -up, *_wall_normals(normals, up)):
        if len(chosen := np.flatnonzero(left & (normals @ rough > FACING))) < FEWEST_CELLS:
            continue
        normal = _turned_square(rough, up, points[chosen])
        noise = NOISE * np.maximum(np.abs(rays[chosen] @ normal), GRAZING * np.linalg.norm(rays[chosen], axis=1))
        for plane, own in _planes_across(normal, points[chosen], noise + LAYER / 4):
            planes.append(plane)
            left[chosen[own]] = False
    return planes


def _wall_normals(normals: Floats, up: Floats) -> Floats:
    """The commonest first."""
    turn = upright_rotation(up)
    x, y, z = turn @ normals.T
    counts, edges = np.histogram(np.arctan2(y, x)[np.abs(z) < UPRIGHT], HEADINGS, (-np.pi, np.pi))
    counts = ndimage.gaussian_filter1d(counts.astype(float), 2.5, mode="wrap")
    peaks = np.flatnonzero(counts == ndimage.maximum_filter1d(counts, 15, mode="wrap"))
    headings = edges[peaks[np.argsort(-counts[peaks])[:MOST_HEADINGS]]] + np.pi / HEADINGS
    return np.column_stack([np.cos(headings), np.sin(headings)]) @ turn[:2]


def _turned_square(normal: Floats, up: Floats, points: Floats) -> Floats:
    """About the vertical, until the points lie in the thinnest layers. Their own normals are too rough for that."""
    turned = normal + np.linspace(-0.08, 0.08, 33)[:, None] * np.cross(up, normal)
    best = max(turned, key=lambda each: np.square(_layers(points @ each)[0]).sum())
    return best / np.linalg.norm(best)


def _layers(heights: Floats) -> tuple[Floats, float]:
    """How many lie in each, and the height of the fullest."""
    counts = ndimage.gaussian_filter1d(np.bincount(((heights - heights.min()) / LAYER).astype(int)).astype(float), 1.5)
    return counts, float(heights.min() + LAYER * (counts.argmax() + 0.5))


def _planes_across(normal: Floats, points: Floats, noise: Floats) -> Iterator[tuple[Plane, NDArray[np.bool_]]]:
    """With their points. Each is the largest patch of the fullest layer that is left."""
    axes = upright_rotation(normal)
    places, heights = points @ axes[:2].T, points @ normal
    corner = np.floor(places.min(0) / CELL) - REACH - 2
    cells = tuple((places / CELL - corner).astype(int).T)
    shape = tuple(each.max() + REACH + 3 for each in cells)
    free, untried = np.ones((2, len(points)), bool)

    def covered(chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.bincount(np.ravel_multi_index(cells, shape)[chosen], minlength=np.prod(shape)).reshape(shape) > 1

    for _ in range(TRIES):
        if not untried.any() or (fullest := _layers(heights[untried]))[0].max() < FEWEST_POINTS:
            return
        in_layer = untried & (np.abs(heights - fullest[1]) < 1.5 * noise)
        patches = ndimage.label(ndimage.binary_dilation(covered(in_layer), iterations=2))[0][cells]
        if not patches[in_layer].any():
            return
        in_patch = free & (patches == np.bincount(patches[in_layer])[1:].argmax() + 1)
        middle = places[in_layer & in_patch].mean(0)
        terms = np.column_stack([places - middle, np.ones(len(places))])
        fit = _fitted(terms[in_patch], heights[in_patch], noise[in_patch], fullest[1])
        errors = np.where(in_patch, np.abs(heights - terms @ fit) / noise, np.inf)
        untried &= ~(in_layer & in_patch | (errors < OWN))
        if (area := covered(errors < OWN)).sum() >= FEWEST_CELLS:
            free &= ~((errors < OWN) | (errors < SHADOWED) & area[cells])
            untried &= free
            tilted, offset = normal - fit[:2] @ axes[:2], fit[2] - fit[:2] @ middle
            extent = ndimage.distance_transform_edt(~area) <= REACH
            yield Plane(tilted, offset, axes[:2] / CELL, corner, extent), errors < OWN


def _fitted(terms: Floats, heights: Floats, noise: Floats, start: float) -> Floats:
    """Two slopes and a height, by reweighted least squares."""
    fit: Floats = np.array([0, 0, start])
    for _ in range(6):
        weights = (np.exp(-0.5 * ((heights - terms @ fit) / noise) ** 2) + 1e-12) / noise**2
        stiffness = np.diag([STIFFNESS, STIFFNESS, 0]) * weights.sum()
        fit = np.linalg.solve(weights * terms.T @ terms + stiffness, weights * terms.T @ heights)
    return fit
