"""Furniture and people that the scan lacks: where they stand in training, and how the teacher gets round them."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from liqnav_core.geometry import Floats, Pose, yaw_rotation
from liqnav_sim.render.cpu import SplatObject
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.added_things import KINDS, thing
from liqnav_sim.scenes.free_space import FreeSpace

ASIDE, IN_THE_WAY, TALL = 0.8, 0.25, 1.1  # the mean numbers in a view; m, of those in the way
LANES, LANE_REACH = np.array([-0.55, -0.18, 0.18, 0.55]), 0.25  # m to the left; m to either side
NOTICED, NEAR, HEADROOM = 2.6, 0.8, 0.3  # m ahead, and above a thing
SIDESTEP, OUTER_LANES = 0.45, 0.35  # m/s; what a lane beside the way counts for


class Thing(NamedTuple):
    shown: SplatObject
    reach: float
    top: float


def things_ahead(rng: Generator, space: FreeSpace, pose: Floats, share: float) -> list[Thing]:
    found, (aside, in_the_way) = [], rng.poisson(share * np.array([ASIDE, IN_THE_WAY]))
    for blocks in [False] * aside + [True] * in_the_way:
        packed, reach, height = (models := _models(TALL * blocks))[rng.integers(len(models))]
        if blocks:
            ahead, left = reach + rng.uniform(0.3, NOTICED + 0.4), rng.normal(0, 0.4)
        else:
            ahead, left = 0.3 + rng.exponential(1.8), rng.choice([-1, 1]) * (reach + 0.35 + rng.exponential(0.7))
        offset = yaw_rotation(pose[3] + rng.normal(0, 0.1 if blocks else 0.3)) @ (ahead, left, 0)
        # One behind a wall would be taught as in the way, and could not be seen.
        if ahead > NOTICED or space.clearance(pose[:3] + np.linspace(0.2, 1, 8)[:, None] * offset).min() > 0.1:
            place = Pose.level((*(pose[:2] + offset[:2]), space.floor), rng.uniform(0, 2 * np.pi))
            found.append(Thing(SplatObject(packed, place), reach, space.floor + height))
    return found


def blocked_lanes(poses: Floats, things: Sequence[Sequence[Thing]]) -> Floats:
    """[N, lanes] from 0 for a free one, to 1 for one with a thing close ahead."""
    lanes = np.zeros((len(poses), len(LANES)))
    if rows := [row for row, own in enumerate(things) for _ in own]:
        x, y, reach, top = np.array([(*t.shown.pose.position[:2], t.reach, t.top) for own in things for t in own]).T
        x, y, (z, yaw) = x - poses[rows, 0], y - poses[rows, 1], poses[rows, 2:4].T
        ahead, left = x * np.cos(yaw) + y * np.sin(yaw), y * np.cos(yaw) - x * np.sin(yaw)
        nearness = np.clip((NOTICED + reach - ahead) / (NOTICED - NEAR), 0, 1) * (
            ahead > np.maximum(abs(left) - reach, 0)
        )
        nearness *= np.clip((top + HEADROOM - z) / 0.15, 0, 1)
        overlap = np.clip((LANE_REACH + reach[:, None] - abs(left[:, None] - LANES)) / 0.15, 0, 1)
        np.maximum.at(lanes, rows, nearness[:, None] * overlap)
    return lanes


def swerved(commands: Floats, lanes: Floats, sideways: Floats, openness: Floats) -> Floats:
    """It steps to the freer side, or keeps to the one that it is moving to, and stops short of what is still ahead."""
    ahead, commands = lanes[:, 1:3].max(1), commands.copy()
    side = np.sign(lanes @ (0.7, 1, -1, -0.7) + 1.5 * sideways + 1e-3)
    urge = np.maximum(np.minimum(1.5 * ahead, 1), OUTER_LANES * lanes.max(1)) * np.clip(commands[:, 0] / 0.25, 0, 1)
    commands[:, 0] *= 1 - np.clip((ahead - 0.55) / 0.4, 0, 1)
    commands[:, 1] += urge * (0.25 + 0.75 * openness) * (SIDESTEP * side - commands[:, 1])
    return commands


@functools.cache
def _models(least_height: float) -> list[tuple[PackedSplats, float, float]]:
    """None of those that `--objects` uses."""
    if least_height:
        return [model for model in _models(0.0) if model[2] >= least_height]
    return [(PackedSplats(splats), reach, height) for splats, reach, height in map(thing, range(KINDS, 3 * KINDS))]
