"""Improves an actor by the exact gradient of simulated flights.

A learned critic finds a stable controller, but cannot tell 1.5°/s of error from 2.5. The plant is a few smooth
equations, so a flight can be followed backwards to find what each action was worth.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from liqnav_adapt.fleet import Draws, Fleet, fly_fleet
from liqnav_adapt.learn import Agent
from liqnav_adapt.merit import Merit, stick_weights
from liqnav_adapt.network import Layers, Network
from liqnav_adapt.sticks import AGGRESSIVE, GENTLE, draw_sticks
from liqnav_core.airframe import Airframe
from liqnav_core.gap import Gap
from liqnav_core.geometry import Floats

TICKS = 301
STICKS = (GENTLE, GENTLE, GENTLE, AGGRESSIVE)  # the flights take them in turn


class Group(NamedTuple):
    """Each lesson draws some flights from a group's cases."""

    cases: Sequence[tuple[Gap, float]]  # a plant and a throttle
    trim: Floats
    flights: int
    weight: float


class Lesson(NamedTuple):
    """Flights to learn from. Each value has a row for each, but for the draws, whose first axis is time."""

    fleet: Fleet
    trims: Floats
    weights: Floats
    draws: Draws


def lessons(airframe: Airframe, groups: Sequence[Group], rng: np.random.Generator) -> Iterator[Lesson]:
    gaps, throttles = zip(*(case for group in groups for case in group.cases), strict=True)
    fleet, sizes = Fleet.of(airframe, gaps, throttles), np.array([len(group.cases) for group in groups])
    own = np.repeat(np.arange(len(groups)), [group.flights for group in groups])
    sticks, trims = np.resize(STICKS, len(own)), np.array([group.trim for group in groups])[own]
    weights = stick_weights(sticks) * np.array([group.weight / group.flights for group in groups])[own]
    while True:
        rows = (sizes.cumsum() - sizes)[own] + rng.integers(sizes[own])
        draws = Draws.of(draw_sticks(TICKS, sticks, rng), len(airframe.rotors), rng)
        yield Lesson(fleet.take(rows), trims, weights / weights.sum(), draws)


def merit_gradient(agent: Agent, merit: Merit, lesson: Lesson) -> Floats:
    """Of the merit's logarithm, at the actor's weights."""
    actor = agent.actor
    slopes = _cost_slopes(actor.layers, actor.input_scale, lesson, merit, actor.odd)
    # An odd actor keeps its biases at zero.
    return -np.concatenate(
        [part for weight, bias in slopes for part in (np.ravel(weight), np.asarray(bias) * (not actor.odd))]
    )


def lesson_cost(layers: Layers, input_scale: Floats, lesson: Lesson, merit: Merit, odd: bool) -> Floats:
    network = Network.of_layers(layers, input_scale, lesson.trims.shape[1], odd).trimmed(lesson.trims)
    return merit.cost(fly_fleet(lesson.fleet, network, lesson.draws), lesson.weights)


_cost_slopes = jax.jit(jax.grad(lesson_cost), static_argnums=(3, 4))
