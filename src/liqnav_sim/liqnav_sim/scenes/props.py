"""Furniture and outdoor objects. Each stands on the origin, with its back towards -y."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from liqnav_core.geometry import yaw_rotation
from liqnav_sim.scenes.surfaces import box, column, leaves, panel
from liqnav_sim.scenes.textures import foliage, mottled, muted, painting, tiles, timber, vivid
from liqnav_sim.splats.cloud import Splats

Prop = Callable[[Generator], Splats]


def placed(prop: Splats, x: float, y: float, yaw: float) -> Splats:
    return prop.transformed(yaw_rotation(yaw), (x, y, 0))


def table(rng: Generator) -> Splats:
    width, wood = rng.uniform(1.2, 1.9), mottled(rng, timber(rng), (0.8, 0.08), 0.12)
    parts = [box((0, 0, 0.7), (width, 0.8, 0.05), wood)]
    for x, y in itertools.product((-width / 2 + 0.08, width / 2 - 0.08), (-0.32, 0.32)):
        parts.append(box((x, y, 0), (0.05, 0.05, 0.7), wood, 0.025))
    for x in rng.uniform(-0.45, 0.45, 3):
        parts.append(box((x, rng.uniform(-0.2, 0.2), 0.75), rng.uniform(0.08, 0.35, 3), mottled(rng, vivid(rng)), 0.02))
    return Splats.join(parts)


def sofa(rng: Generator) -> Splats:
    cloth = mottled(rng, vivid(rng) if rng.random() < 0.5 else muted(rng), 0.2)
    parts = [box((0, 0.1, 0), (1.6, 0.65, 0.42), cloth), box((0, -0.33, 0), (1.6, 0.2, 0.85), cloth)]
    for side in (-1, 1):
        parts.append(box((side * 0.9, 0, 0), (0.2, 0.85, 0.6), cloth))
        parts.append(box((side * 0.5, -0.12, 0.42), (0.4, 0.14, 0.38), mottled(rng, vivid(rng), 0.1), 0.025))
    return Splats.join(parts)


def bookcase(rng: Generator) -> Splats:
    wood, shelves = mottled(rng, timber(rng), (0.08, 0.8), 0.12), int(rng.integers(3, 6))
    parts = [box((side * 0.72, -0.2, 0), (0.04, 0.36, 0.42 * shelves), wood) for side in (-1, 1)]
    for level in range(shelves + 1):
        parts.append(box((0, -0.2, 0.42 * level), (1.44, 0.36, 0.03), wood))
    for level, x in itertools.product(range(shelves), np.arange(-0.62, 0.65, 0.125)):
        if rng.random() < 0.7:
            size = (rng.uniform(0.05, 0.12), 0.2, rng.uniform(0.18, 0.35))
            parts.append(box((x, -0.16, 0.42 * level + 0.03), size, mottled(rng, vivid(rng)), 0.03))
    return Splats.join(parts)


def lockers(rng: Generator) -> Splats:
    return box((0, -0.15, 0), (rng.uniform(0.8, 1.6), 0.5, 1.9), tiles(rng, vivid(rng), (0.4, 0.95)), 0.03)


def crates(rng: Generator) -> Splats:
    parts, top = [], 0.0
    for side in np.sort(rng.uniform(0.35, 0.85, rng.integers(1, 4)))[::-1]:
        paint = tiles(rng, timber(rng), (1.0, 0.14)) if rng.random() < 0.5 else mottled(rng, vivid(rng))
        parts.append(placed(box((0, 0, top), (side, side, side), paint, 0.03), 0, 0, rng.uniform(-0.4, 0.4)))
        top += side
    return Splats.join(parts)


def pot_plant(rng: Generator) -> Splats:
    height = rng.uniform(0.4, 0.8)
    pot = column((0, 0, 0), (0.16, 0.24), 0.45, mottled(rng, vivid(rng)), 0.03)
    return Splats.join([pot, leaves(rng, (0, 0, 0.4 + height), (0.4, 0.4, height), foliage(rng), 0.04)])


def tree(rng: Generator) -> Splats:
    height, crown = rng.uniform(2.6, 4.0), rng.uniform(1.0, 1.9)
    trunk = column((0, 0, 0), (0.2, 0.12), height, mottled(rng, 0.6 * timber(rng), (0.08, 0.6), 0.25), 0.05)
    return Splats.join([trunk, leaves(rng, (0, 0, height + crown / 2), (crown, crown, crown), foliage(rng), 0.12)])


def bush(rng: Generator) -> Splats:
    radii = rng.uniform(0.4, 0.9, 3)
    centre = (0, 0, 0.8 * radii[2])
    blossom = leaves(rng, centre, 1.05 * radii, vivid(rng), 0.05).select(slice(None, None, int(rng.integers(4, 40))))
    return Splats.join([leaves(rng, centre, radii, foliage(rng), 0.06), blossom])


def tent(rng: Generator) -> Splats:
    cloth, width, height = mottled(rng, vivid(rng)), rng.uniform(0.8, 1.4), rng.uniform(1.1, 2.0)
    sides = [panel((s * 1.1, s * width, 0), (-s * 2.2, 0, 0), (0, -s * width, height), cloth, 0.05) for s in (-1, 1)]
    return Splats.join(sides)


def signboard(rng: Generator) -> Splats:
    post = column((0, 0, 0), (0.04, 0.04), 1.1, mottled(rng, muted(rng)), 0.03)
    return Splats.join([post, panel((-0.6, 0, 1.1), (1.2, 0, 0), (0, 0, 0.9), painting(rng), 0.03)])


INDOOR: tuple[Prop, ...] = (table, sofa, bookcase, lockers, crates, pot_plant)
OUTDOOR: tuple[Prop, ...] = (tree, tree, tree, bush, bush, tent, signboard, crates, table)
