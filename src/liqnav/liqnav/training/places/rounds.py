"""DAgger: the learner flies, the teacher says what it should have done, and it learns from all such flights so far."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from liqnav.training.goto.teacher import Situation, risk_gradient
from liqnav.training.places.building import Building
from liqnav.training.places.practice import Practice
from liqnav.training.places.recipe import PlacesRecipe
from liqnav_core.geometry import Floats
from liqnav_policy.learn.places_learner import PlacesLearner, Steps

WINDOW, WINDOWS = 24, 48  # frames through which gradients run, and how many such make an update
WOBBLE = (0.15, 0.15, 0.1, 0.3)  # noise on some vehicles' commands, so that flights hold recoveries
HARSHER = 1.15  # than the encoder's lessons, so that the head sees it fail
RISK_SHARE = 0.7


class Flights(NamedTuple):
    """Each array is [T, N, ...]."""

    cues: np.ndarray
    dt: np.ndarray
    memory: np.ndarray
    wanted: np.ndarray
    pose: np.ndarray
    velocity: np.ndarray
    lag: np.ndarray
    latency: np.ndarray


def fly_round(
    learner: PlacesLearner, rng: Generator, recipe: PlacesRecipe, practice: Practice, teacher_share: float
) -> Flights:
    count, frames = recipe.vehicles, []
    teacher_flies = rng.random((count, 1)) < teacher_share
    wobble, (memory, before) = np.maximum(rng.uniform(-1, 1, (count, 1)), 0) * WOBBLE, learner.blank_state(count)
    noise, commands = np.zeros((2, count, 4))
    for _ in range(recipe.frames):
        renewed = practice.new_looks()
        seen = learner.see(practice.pictures(), HARSHER * recipe.change, renewed, practice.credulity)
        dt, (wanted, truth) = practice.dt[:, None].astype(np.float32), practice.lesson(seen)
        step = Steps(learner.cues(seen, practice.places, before, commands, dt), dt, memory)
        frames.append((*step, wanted, *truth[1:]))
        (own, arrived, memory), before = learner.decide(step), seen
        commands = np.where(teacher_flies, wanted[:, :4].clip(-1.5, 1.5), own)
        noise[:] = 0.85 * noise + 0.5 * wobble * rng.standard_normal(noise.shape)
        practice.fly(commands + noise, np.where(teacher_flies[:, 0], wanted[:, 4] == 1, arrived > 0.5))
    return Flights(*(np.stack(column).astype(np.float32) for column in zip(*frames, strict=True)))


def learn_from(
    rounds: Sequence[Flights], learner: PlacesLearner, rng: Generator, building: Building, steps: int, progress: float
) -> float:
    """Each window starts from a memory that an earlier network left, so the latest flights count for most."""
    flights, losses = Flights(*(np.concatenate(parts, 1) for parts in zip(*rounds, strict=True))), []
    frames, count = flights.dt.shape[:2]
    for _ in range(steps):
        vehicles = (count * np.sqrt(rng.random(WINDOWS))).astype(int)
        starts = rng.integers(-WINDOW // 2, frames - WINDOW + 1, WINDOWS).clip(0)
        window = Flights(*(each[starts + np.arange(WINDOW)[:, None], vehicles] for each in flights))
        truth = Situation(np.repeat(building.room, WINDOW * WINDOWS), *map(np.concatenate, window[4:]))
        risk = functools.partial(_risk, truth, building.radius)
        losses.append(learner.learn_to_fly(Steps(*window[:3]), window.wanted, risk, progress))
    return float(np.mean(losses))


def _risk(truth: Situation, radius: float, commands: Floats) -> Floats:
    return RISK_SHARE * risk_gradient(commands.reshape(-1, 4), truth, radius).reshape(commands.shape)
