"""The baseline: a PID that is tuned with the same care for smoothness as a network, and less for power."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from liqnav_adapt.arrays import namespace
from liqnav_adapt.fleet import Draws, Fleet, Flown, fly_fleet
from liqnav_adapt.learn.perceptron import Adam
from liqnav_adapt.loop import hover_throttle, mix
from liqnav_adapt.measures import LEAD_IN, WINDOW
from liqnav_adapt.merit import Merit, stick_weights
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import NO_GAP, Dynamics
from liqnav_adapt.sticks import AGGRESSIVE, GENTLE, draw_sticks
from liqnav_core.airframe import Airframe
from liqnav_core.gap import RATE_LOOP_HZ, Gap
from liqnav_core.geometry import Floats
from liqnav_core.pid_gains import axis_directions

GENERATIONS, STEPS = 60, 4  # gradient steps in each
FIRST_RATE, LAST_RATE = 0.2, 0.02
SETBACK = 0.01  # of the cost, or 0.7°/s
STICKS = np.array([GENTLE, GENTLE, GENTLE, AGGRESSIVE] * 2)

Flying = Callable[[Pid, Draws], Flown]  # a `jax.tree_util.Partial`


@dataclass
class _Logs:
    weights: Floats


def on_plant(airframe: Airframe, gap: Gap) -> Flying:
    return jax.tree_util.Partial(fly_fleet, Fleet.of(airframe, [gap]).repeated(len(STICKS)))


def tune_pid(
    airframe: Airframe,
    fly: Flying,
    threshold: float,
    generations: int = GENERATIONS,
    watch: Callable[[], object] | None = None,
) -> Pid:
    """By gradient descent on the gains' logarithms. `watch` is called after each generation."""
    rng, directions, merit = np.random.default_rng(0), axis_directions(airframe), Merit(airframe.motor, threshold)

    def drawn() -> Draws:
        return Draws.of(draw_sticks(LEAD_IN + WINDOW + 1, STICKS, rng), len(airframe.rotors), rng)

    def judged(logs: Floats) -> float:
        return float(np.nan_to_num(_cost(logs, directions, fly, trial, merit), nan=np.inf))

    # An oscillating flight's gradient points anywhere. So it starts from the best of ever softer guesses,
    # and a generation that ends far worse is undone.
    guess, trial = np.log(_first_guess(airframe)), drawn()
    best = min(((guess - softer * np.c_[[1, 1, 1, 1, 0]]).ravel() for softer in np.arange(0, 3.1, 0.5)), key=judged)
    logs, least = _Logs(best.copy()), judged(best)
    optimiser = Adam(logs, FIRST_RATE, "PID")
    for rate in np.geomspace(FIRST_RATE, LAST_RATE, generations):
        optimiser.rate = rate
        for _ in range(STEPS):
            slope = np.array(_slope(logs.weights, directions, fly, drawn(), merit), float)
            slope[~np.isfinite(slope)] = 0
            optimiser.ascend(-slope / (np.linalg.norm(slope) + 1e-12))
        if (cost := judged(logs.weights)) < least + SETBACK:
            best, least = logs.weights.copy(), min(cost, least)
        else:
            logs.weights = best.copy()
            optimiser = Adam(logs, rate, "PID")
        if watch:
            watch()
    return Pid(np.exp(best).reshape(-1, 3), directions)


@functools.partial(jax.jit, static_argnums=4)
def _cost(logs: Any, directions: Floats, fly: Flying, draws: Draws, merit: Merit) -> Floats:
    flown = fly(Pid(namespace(logs).exp(logs).reshape(-1, 3), directions), draws)
    return merit.cost(Flown._make(values[LEAD_IN:] for values in flown), stick_weights(STICKS))


_slope = jax.jit(jax.grad(_cost), static_argnums=4)


def _first_guess(airframe: Airframe) -> Floats:
    nudge, bandwidth = 0.01, 30 / RATE_LOOP_HZ
    speeds = airframe.motor.speed_share(mix(nudge * axis_directions(airframe), hover_throttle(airframe)))
    authority = Dynamics.of(airframe, NO_GAP).rate_change(speeds, 0 * speeds, np.zeros(3)).diagonal() / nudge
    # Yaw starts low, since the rotors' kick may make it answer several times as quickly.
    derivative = bandwidth * airframe.motor.lag * RATE_LOOP_HZ / authority * (1, 1, 0.05)
    proportional = bandwidth / authority * (1, 1, 0.5)
    return np.array([proportional, proportional / 150, derivative, derivative, np.full(3, 3.0)])
