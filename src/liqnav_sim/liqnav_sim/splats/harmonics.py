"""Real spherical harmonics up to degree 3, in the order and signs that splat files use."""

import math

import numpy as np

from liqnav_core.geometry import Floats

BAND_0 = 0.5 / math.sqrt(math.pi)
DEGREE_BY_REST_COUNT = {0: 0, 3: 1, 8: 2, 15: 3}


def rest_basis(directions: Floats) -> Floats:
    """The 15 basis functions above degree 0, [N, 15], at unit directions [N, 3]."""
    x, y, z = directions.T
    xx, yy, zz = x * x, y * y, z * z
    terms = [
        (3 / 4, -y),
        (3 / 4, z),
        (3 / 4, -x),
        (15 / 4, x * y),
        (15 / 4, -y * z),
        (5 / 16, 3 * zz - 1),
        (15 / 4, -x * z),
        (15 / 16, xx - yy),
        (35 / 32, -y * (3 * xx - yy)),
        (105 / 4, x * y * z),
        (21 / 32, -y * (5 * zz - 1)),
        (7 / 16, z * (5 * zz - 3)),
        (21 / 32, -x * (5 * zz - 1)),
        (105 / 16, z * (xx - yy)),
        (35 / 32, -x * (xx - 3 * yy)),
    ]
    return np.stack([math.sqrt(weight / math.pi) * polynomial for weight, polynomial in terms], 1)


def sphere_directions(count: int) -> Floats:
    """Unit vectors [count, 3] spread evenly over the sphere, on a golden-angle spiral."""
    index = np.arange(count) + 0.5
    z = 1 - 2 * index / count
    angle = math.pi * (3 - math.sqrt(5)) * index
    ring = np.sqrt(1 - z * z)
    return np.stack([ring * np.cos(angle), ring * np.sin(angle), z], 1)


def rotate_rest(rest: Floats, rotation: Floats) -> Floats:
    """Coefficients [N, K, 3] that show from `rotation @ d` the colour that `rest` showed from d."""
    count = rest.shape[1]
    directions = sphere_directions(64)
    # Each degree is closed under rotation, so this fit is exact.
    mixing = np.linalg.pinv(rest_basis(directions)) @ rest_basis(directions @ rotation)
    return mixing[:count, :count].astype(rest.dtype) @ rest
