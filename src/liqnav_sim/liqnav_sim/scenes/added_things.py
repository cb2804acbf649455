"""Solid things that were not there when a place was scanned. They stand in sight of a route, and leave it open."""

import functools

import numpy as np
from numpy.random import Generator

from liqnav_core.geometry import Floats
from liqnav_core.routes import resampled
from liqnav_sim.scenes import props
from liqnav_sim.scenes.free_space import FreeSpace
from liqnav_sim.scenes.objects import Distractor
from liqnav_sim.scenes.walkers import FIGURES, figure
from liqnav_sim.splats.cloud import Splats

FURNITURE = (props.crates, props.pot_plant, props.table, props.sofa, props.signboard)
KINDS = 3 * len(FURNITURE) + FIGURES
BERTH = 0.5  # m from the route, beyond the airframe's radius
SPREAD = 2.0  # m from the route
LEAST_ROOM, ROOM_HEIGHT = 0.25, 0.6  # m around its middle, at this height; it may stand partly in a wall
TRIES = 200


def draw_things(rng: Generator, space: FreeSpace, count: int, route: Floats, radius: float) -> list[Distractor]:
    """Fewer, if the place is too narrow for them."""
    way, things = resampled(route, 0.2), []
    for _ in range(count):
        splats, reach, height = thing(int(rng.integers(KINDS)))
        spots = way[rng.integers(len(way), size=TRIES)] + SPREAD * rng.standard_normal((TRIES, 3))
        spots[:, 2] = space.floor
        aside = np.maximum(np.linalg.norm(spots[:, None, :2] - way[:, :2], axis=2) - reach, 0)
        gaps = np.hypot(aside, np.maximum(way[:, 2] - space.floor - height, 0)).min(1)
        has_room = space.clearance(np.add(spots, (0, 0, ROOM_HEIGHT))) >= LEAST_ROOM
        fitting = spots[(gaps >= radius + BERTH) & has_room & space.has_ground_under(spots)]
        things += [Distractor(splats, fitting[:1], 0.0, solid=True)] * (len(fitting) > 0)
    return things


@functools.cache
def thing(kind: int) -> tuple[Splats, float, float]:
    """With its radius and height. Flights meet only the first KINDS, so training takes others."""
    rng = np.random.default_rng(kind)
    splats = figure(kind) if kind % KINDS < FIGURES else FURNITURE[kind % len(FURNITURE)](rng)
    splats = props.placed(splats, 0, 0, rng.uniform(0, 2 * np.pi))
    return splats, float(np.linalg.norm(splats.means[:, :2], axis=1).max()), float(splats.means[:, 2].max())
