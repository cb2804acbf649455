"""Shapes covered in flat Gaussians, with simple lighting baked in."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from liqnav_core.geometry import Floats
from liqnav_sim.scenes.textures import Texture
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import sphere_directions

LIGHT = np.array([0.35, 0.25, 0.9])
SIGMA_PER_SPACING = 0.62  # more would blur textures; this lets 4% of the light through at worst
FINE = 0.04  # m between Gaussians on furniture


def surfels(points: Floats, normals: ArrayLike, colours: ArrayLike, spacing: float) -> Splats:
    """Opaque discs that face along their normals and close up into a surface."""
    x, y, z = np.broadcast_to(normals, points.shape).T
    # A disc looks the same from both sides, so turn z onto whichever of ±normal is nearer.
    side = np.where(z < 0, -1.0, 1.0)
    quaternions = np.stack([1 + side * z, -side * y, side * x, np.zeros_like(x)], 1)
    quaternions /= np.linalg.norm(quaternions, axis=1, keepdims=True)
    sigma = SIGMA_PER_SPACING * spacing
    return Splats.plain(points, (sigma, sigma, sigma / 20), np.clip(colours, 0, 1), 0.99, quaternions)


def lit(colours: ArrayLike, normals: Floats, ambient: float = 0.8) -> Floats:
    return np.asarray(colours) * (ambient + (1 - ambient) * (normals @ LIGHT))[..., None]


def _grid(width: float, height: float, spacing: float) -> Floats:
    counts = [max(1, math.ceil(length / spacing)) for length in (width, height)]
    u, v = ((np.arange(count) + 0.5) * length / count for count, length in zip(counts, (width, height), strict=True))
    return np.stack(np.meshgrid(u, v), -1).reshape(-1, 2)


def panel(corner: ArrayLike, across: ArrayLike, up: ArrayLike, texture: Texture, spacing: float = FINE) -> Splats:
    """A rectangle that faces along across × up."""
    edges = np.array([across, up], float)
    lengths = np.linalg.norm(edges, axis=1)
    directions = edges / lengths[:, None]
    uv, normal = _grid(lengths[0], lengths[1], spacing), np.cross(*directions)
    return surfels(np.asarray(corner) + uv @ directions, normal, lit(texture(uv), normal), spacing)


def box(base: ArrayLike, size: ArrayLike, texture: Texture, spacing: float = FINE) -> Splats:
    """A closed box that stands on `base`, the middle of its underside."""
    x, y, z = np.diag(np.asarray(size, float))
    low = np.asarray(base) - (x + y) / 2
    faces = [(low, x, z), (low + x, y, z), (low + x + y, -x, z), (low + y, -y, z), (low + z, x, y), (low, y, x)]
    return Splats.join([panel(*face, texture, spacing) for face in faces])


def column(
    base: ArrayLike, radii: tuple[float, float], height: float, texture: Texture, spacing: float = FINE
) -> Splats:
    """An upright tube or cone, with its bottom and top radius."""
    uv = _grid(math.tau * max(radii), height, spacing)
    angle, radius = uv[:, 0] / max(radii), np.interp(uv[:, 1], (0, height), radii)
    normals = np.stack([np.cos(angle), np.sin(angle), np.zeros(len(uv))], 1)
    points = np.asarray(base) + normals * radius[:, None] + np.outer(uv[:, 1], (0, 0, 1))
    return surfels(points, normals, lit(texture(uv), normals), spacing)


def leaves(rng: Generator, centre: ArrayLike, radii: ArrayLike, colour: Floats, leaf: float) -> Splats:
    """A ragged ellipsoid of randomly turned leaves."""
    count = int(14 * (np.mean(np.asarray(radii)) / leaf) ** 2)
    outward = sphere_directions(count)
    points = np.asarray(centre) + outward * np.asarray(radii) * rng.uniform(0.55, 1.05, (count, 1))
    normals = outward + rng.standard_normal((count, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return surfels(points, normals, lit(colour * rng.uniform(0.5, 1.4, (count, 1)), outward, 0.7), leaf * 0.8)
