"""Shapes as Gaussians, with soft shadows baked in."""

import math
from collections.abc import Sequence

import numpy as np
import scipy
from numpy.random import Generator
from numpy.typing import NDArray

from liqnav_core.geometry import Floats
from liqnav_sim.scenes.coverage import within
from liqnav_sim.scenes.generated.finishes import UNLIT, spacing_of, texture_of
from liqnav_sim.scenes.generated.patches import Patches, cover, joined, square_to
from liqnav_sim.scenes.generated.shapes import Shape
from liqnav_sim.scenes.surfaces import LIGHT, lit
from liqnav_sim.splats.cloud import Splats

BUDGET = 480_000  # patches, hidden ones included, beyond which all are made larger
SIGMA_PER_SIDE = 0.7  # with less, a plain wall shows its lattice
LIFT = 0.002  # m off a surface, at which it is asked whether anything covers it
GLOOM, GLOOM_REACH = 0.75, 0.22  # how much nearby things darken a surface, and from how many metres
SHADOW = 0.38  # of the light, that comes straight from the sun


class Lighting:
    """Corners are darker, and outdoors the sun casts shadows."""

    def __init__(self, solid: NDArray[np.bool_], origin: Floats, cell: float, sunny: bool) -> None:
        self._origin, self._cell = origin, cell
        self._light = 1 - GLOOM * scipy.ndimage.gaussian_filter(
            solid.astype(np.float32), GLOOM_REACH / cell, truncate=2
        )
        if sunny:
            shade = np.zeros(solid.shape, np.float32)
            for level in range(solid.shape[2] - 2, -1, -1):
                above = np.maximum(shade[..., level + 1], solid[..., level + 1])
                shade[..., level] = scipy.ndimage.shift(above, -LIGHT[:2] / LIGHT[2], order=1)
            self._light *= 1.35 * (1 - SHADOW * shade)

    def at(self, points: Floats, normals: Floats) -> Floats:
        cells = (points + GLOOM_REACH * normals - self._origin) / self._cell
        return 1.08 * scipy.ndimage.map_coordinates(self._light, cells.T, order=1, mode="nearest")


def shape_splats(
    rng: Generator,
    shapes: Sequence[Shape],
    seen_from: tuple[Floats, Floats] = (np.full(3, -math.inf), np.full(3, math.inf)),
    lighting: Lighting | None = None,
) -> Splats:
    """The surfaces that face into the box `seen_from`, and that no other shape covers."""
    bounds = np.array([shape.bounds() for shape in shapes])
    hides = np.array([shape.material.finish != "leaves" for shape in shapes])
    coarseness = max(1.0, math.sqrt(sum(shape.area / spacing_of(shape) ** 2 for shape in shapes) / BUDGET))
    parts, colours, is_lit = [], [], []
    for shape, (low, high) in zip(shapes, bounds, strict=True):
        patches = cover(shape, coarseness * spacing_of(shape))
        patches = patches.select(within(patches.points + LIFT * patches.normals, *seen_from))
        near = hides & ((bounds[:, 0] < high + LIFT) & (bounds[:, 1] > low - LIFT)).all(1)
        patches = _uncovered(patches, [shapes[k] for k in np.flatnonzero(near).tolist() if shapes[k] is not shape])
        colour, finish = texture_of(rng, shape)(patches.uv), shape.material.finish
        colours.append(colour if finish in UNLIT else lit(colour, patches.normals, 0.86))
        is_lit.append(np.full(len(colour), finish not in UNLIT))
        parts.append(_ruffled(rng, patches) if finish == "leaves" else patches)
    every, colour = joined(parts), np.concatenate(colours)
    if lighting:
        colour *= np.where(np.concatenate(is_lit), lighting.at(every.points, every.normals), 1)[:, None]
    return _discs(every, colour)


def _uncovered(patches: Patches, others: list[Shape]) -> Patches:
    """Two close layers of Gaussians would show through each other."""
    lifted, kept = patches.points + LIFT * patches.normals, np.ones(len(patches.points), bool)
    for other in others:
        if (suspects := within(lifted, *np.array(other.bounds()))).any():
            near = patches.select(suspects)
            x, y, z = (near.corners() + LIFT * near.normals).T
            kept[suspects] &= ~other.touches((x, y, z), LIFT / 4).all(1)
    return patches.select(kept)


def _ruffled(rng: Generator, patches: Patches) -> Patches:
    normals = patches.normals + 0.6 * rng.standard_normal(patches.normals.shape)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    points = patches.points - patches.normals * patches.sizes[:, :1] * rng.uniform(0, 1.5, (len(normals), 1))
    return Patches(points, square_to(normals), normals, patches.sizes * (1.0, 0.65), patches.uv)


def _discs(patches: Patches, colours: Floats) -> Splats:
    # Turn z onto whichever of ±normal is nearer, after a twist about z that will bring x onto `across`.
    (x, y, z), (a, b, c) = patches.normals.T * np.where(patches.normals[:, 2] < 0, -1, 1), patches.across.T
    twist = np.arctan2(b - y * c / (1 + z), a - x * c / (1 + z)) / 2
    cos, sin = np.cos(twist) / np.sqrt(2 + 2 * z), np.sin(twist) / np.sqrt(2 + 2 * z)
    quaternions = np.column_stack([(1 + z) * cos, x * sin - y * cos, x * cos + y * sin, (1 + z) * sin])
    scales = SIGMA_PER_SIDE * np.column_stack([patches.sizes, np.minimum(*patches.sizes.T) / 20])
    return Splats.plain(patches.points, scales, np.clip(colours, 0, 1), 0.99, quaternions)
