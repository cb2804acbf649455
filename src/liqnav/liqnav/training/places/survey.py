"""Where a trained encoder knows its pose, and where it does not."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from liqnav.training.places.building import Building
from liqnav.training.places.views import AT_ONCE, Photographer
from liqnav_core.geometry import Floats, Pixels
from liqnav_sim.scenes.free_space import CRUISE_HEIGHT

CELL, MOST_CELLS, HEADINGS = 0.5, 900, 8
PLACED, FACED, SURE = 0.75, math.cos(math.radians(15)), 0.5  # m, an angle, and a probability
POOR = 0.6  # of the headings, under which a spot is worth filming again


class Spot(NamedTuple):
    x: float
    y: float
    area: float


class Survey(NamedTuple):
    points: Floats  # [K, 3]
    cell: float
    is_sure: np.ndarray  # [K, HEADINGS], from yaw 0 on: whether it was both sure and right
    errors: Floats  # [K, HEADINGS] metres

    def poor_spots(self) -> list[Spot]:
        """The largest first."""
        cells = np.round(self.points[:, :2] / self.cell).astype(int)
        where, is_poor = tuple((cells - cells.min(0)).T), np.zeros(np.ptp(cells, axis=0) + 1, bool)
        is_poor[where] = self.is_sure.mean(1) < POOR
        labels, count = ndimage.label(is_poor, np.ones((3, 3)))
        parts = [self.points[labels[where] == label, :2] for label in range(1, count + 1)]
        spots = [Spot._make([*part.mean(0).round(1).tolist(), round(len(part) * self.cell**2, 2)]) for part in parts]
        return sorted(spots, key=lambda spot: -spot.area)


def survey(rng: Generator, building: Building, photographer: Photographer, see: Callable[[Pixels], Floats]) -> Survey:
    """From new pictures at cruising height, which have been changed as in training."""
    starts, cell = building.starts, CELL
    starts = starts[np.argsort(np.abs(starts[:, 2] - building.scene.free_space.floor - CRUISE_HEIGHT), kind="stable")]
    while len(first := np.unique(np.round(starts[:, :2] / cell), axis=0, return_index=True)[1]) > MOST_CELLS:
        cell *= 1.1
    yaws = np.tile(np.arange(HEADINGS) * math.tau / HEADINGS, len(first))
    poses = np.column_stack([starts[first].repeat(HEADINGS, 0), yaws])
    pictures, _ = photographer.album(rng, poses)
    seen = np.concatenate([see(pictures[start : start + AT_ONCE]) for start in range(0, len(poses), AT_ONCE)])
    errors = np.linalg.norm(seen[:, :2] - poses[:, :2], axis=1)
    is_sure = (errors < PLACED) & (seen[:, 3] * np.cos(yaws) + seen[:, 4] * np.sin(yaws) > FACED) & (seen[:, 5] > SURE)
    return Survey(starts[first], cell, is_sure.reshape(-1, HEADINGS), errors.reshape(-1, HEADINGS))
