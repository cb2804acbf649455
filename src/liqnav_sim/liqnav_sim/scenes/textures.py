"""Random surface patterns. A texture maps surface coordinates in metres, [N, 2], to colours [N, 3]."""

import colorsys
from collections.abc import Callable

import numpy as np
import scipy
from numpy.random import Generator
from numpy.typing import ArrayLike

from liqnav_core.geometry import Floats

Texture = Callable[[Floats], Floats]
Range = tuple[float, float]


def random_colour(rng: Generator, saturation: Range, value: Range, hue: Range = (0.0, 1.0)) -> Floats:
    return np.array(colorsys.hsv_to_rgb(rng.uniform(*hue) % 1, rng.uniform(*saturation), rng.uniform(*value)))


def vivid(rng: Generator) -> Floats:
    return random_colour(rng, (0.4, 1.0), (0.3, 0.95))


def muted(rng: Generator) -> Floats:
    return random_colour(rng, (0.0, 0.18), (0.5, 0.95))


def timber(rng: Generator) -> Floats:
    return random_colour(rng, (0.3, 0.65), (0.25, 0.8), hue=(0.04, 0.11))


def foliage(rng: Generator) -> Floats:
    return random_colour(rng, (0.45, 0.85), (0.3, 0.6), hue=(0.17, 0.35))


def noise(rng: Generator, size: ArrayLike, octaves: int = 3) -> Callable[[Floats], Floats]:
    """Smooth noise of about unit spread, whose largest features are `size` across."""
    lattice = rng.standard_normal((64, 64))

    def at(uv: Floats) -> Floats:
        cells = (uv / np.asarray(size)).T
        layers = [
            scipy.ndimage.map_coordinates(lattice, cells * 2.3**k, order=1, mode="grid-wrap") * 0.7**k
            for k in range(octaves)
        ]
        return np.sum(layers, axis=0)

    return at


def mottled(rng: Generator, colour: Floats, size: ArrayLike = 0.5, contrast: float = 0.06) -> Texture:
    field = noise(rng, size)
    return lambda uv: colour * (1 + contrast * field(uv))[:, None]


def patches(rng: Generator, first: Texture, second: Texture, size: float) -> Texture:
    """Mostly the first texture, with irregular patches of the second."""
    field = noise(rng, size)

    def at(uv: Floats) -> Floats:
        share = np.clip(3 * field(uv) - 1.5, 0, 1)[:, None]
        return (1 - share) * first(uv) + share * second(uv)

    return at


def tiles(rng: Generator, colour: Floats, size: tuple[float, float], stagger: float = 0.0) -> Texture:
    """Tiles, planks or bricks, each its own shade, with darker joints."""
    shades = 1 + rng.uniform(0.03, 0.16) * rng.standard_normal((37, 41))
    grain = mottled(rng, colour, np.array(size) / 2)

    def at(uv: Floats) -> Floats:
        cell = uv / size
        cell[:, 0] += stagger * np.floor(cell[:, 1])
        column, row = np.floor(cell).astype(int).T
        joint = (cell % 1 * size < 0.03).any(1)
        return grain(uv) * (shades[column % 37, row % 41] * np.where(joint, 0.75, 1))[:, None]

    return at


def painting(rng: Generator) -> Texture:
    """Swirls or blocks of strong colours."""
    palette = np.array([vivid(rng) if rng.random() < 0.7 else muted(rng) for _ in range(7)])
    field = noise(rng, rng.uniform(0.15, 0.8, 2), octaves=2)
    block = rng.uniform(0.08, 0.4, 2) if rng.random() < 0.4 else 0.001
    return lambda uv: palette[np.floor(2 * field(np.floor(uv / block) * block)).astype(int) % len(palette)]


def with_inset(base: Texture, inset: Texture, corner: ArrayLike, size: ArrayLike, frame: Floats) -> Texture:
    """A framed rectangle painted over a surface. One layer of Gaussians cannot flicker as two close ones would."""

    def at(uv: Floats) -> Floats:
        colours, local = base(uv), uv - np.asarray(corner)
        from_edge = np.minimum(local, np.asarray(size) - local).min(1)
        colours[from_edge > 0] = frame
        colours[from_edge > 0.06] = inset(local[from_edge > 0.06])
        return colours

    return at


def window_view(rng: Generator, height: float) -> Texture:
    """Sky above a ragged line of trees."""
    skyline, trees = noise(rng, 0.4), mottled(rng, foliage(rng), 0.15, 0.3)
    sky = random_colour(rng, (0.05, 0.55), (0.9, 1.0), hue=(0.54, 0.63))
    return lambda uv: np.where((uv[:, 1] > height * (0.35 + 0.1 * skyline(uv)))[:, None], sky, trees(uv))
