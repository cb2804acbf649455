"""A furnished flight hall, generated from a seed."""

import math

import numpy as np
from numpy.random import Generator

from liqnav_sim.scenes import props, textures
from liqnav_sim.scenes.surfaces import column, panel
from liqnav_sim.scenes.textures import Texture, mottled, muted, tiles, timber, with_inset
from liqnav_sim.splats.cloud import Splats

LENGTH, WIDTH, HEIGHT = 18.0, 14.0, 4.0
BAY = 2.4  # m of wall for each piece of furniture, and each picture or window


def generate_hall(seed: int = 0) -> Splats:
    rng = np.random.default_rng([seed, 1])
    x, y = LENGTH / 2, WIDTH / 2
    parts = [
        panel((-x, -y, 0), (LENGTH, 0, 0), (0, WIDTH, 0), _floor(rng), 0.055),
        panel((-x, -y, HEIGHT), (0, WIDTH, 0), (LENGTH, 0, 0), _ceiling(rng), 0.1),
    ]
    for quarter, (length, distance) in enumerate([(LENGTH, y), (WIDTH, x)] * 2):
        parts.append(props.placed(_furnished_wall(rng, length, distance), 0, 0, quarter * math.pi / 2))
    for side in (-1, 1):
        parts.append(column((side * x / 2, side * y / 2, 0), (0.22, 0.22), HEIGHT, mottled(rng, muted(rng))))
        for prop, along in ((props.table, 0.55), (props.crates, 0.2)):
            parts.append(props.placed(prop(rng), side * x * along, -side * y * 0.6, rng.uniform(0, math.tau)))
    return Splats.join(parts)


def _floor(rng: Generator) -> Texture:
    floor = tiles(rng, timber(rng), (1.6, 0.22), 0.37) if rng.random() < 0.6 else tiles(rng, muted(rng), (0.8, 0.8))
    for _ in range(4):
        rug = tiles(rng, textures.vivid(rng), (0.45, 0.45))
        corner = rng.uniform((1, 1), (LENGTH - 4, WIDTH - 4))
        floor = with_inset(floor, rug, corner, rng.uniform(1.5, 3, 2), muted(rng))
    return floor


def _ceiling(rng: Generator) -> Texture:
    panels = tiles(rng, 1.2 * muted(rng), (1.2, 1.2))
    return lambda uv: np.where((uv % 3.6 < (1.2, 0.4)).all(1, keepdims=True), 2.0, panels(uv))


def _furnished_wall(rng: Generator, length: float, distance: float) -> Splats:
    """The wall at y = -distance, and what stands against it."""
    finishes = [
        mottled(rng, muted(rng), 0.8),
        mottled(rng, muted(rng), (0.1, 1.5)),
        tiles(rng, timber(rng), (0.45, 0.18), 0.5),
        tiles(rng, muted(rng), (0.9, 2.0)),
    ]
    surface = finishes[rng.integers(len(finishes))]
    furniture = []
    for start in np.arange(0.6, length - BAY, BAY):
        size = rng.uniform((0.7, 0.7), (2.0, 1.6))
        inset = textures.painting(rng) if rng.random() < 0.6 else textures.window_view(rng, size[1])
        surface = with_inset(surface, inset, (start + 0.2, rng.uniform(0.9, 1.7)), size, 0.4 * timber(rng))
        prop = props.INDOOR[rng.integers(len(props.INDOOR))](rng)
        furniture.append(props.placed(prop, start + BAY / 2 - length / 2, 0.6 - distance, 0))
    return Splats.join([panel((length / 2, -distance, 0), (-length, 0, 0), (0, 0, HEIGHT), surface, 0.045), *furniture])
