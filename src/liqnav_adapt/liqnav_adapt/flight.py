"""Flies a rate controller on a plant, and keeps every tick."""

from typing import NamedTuple, Protocol

import numpy as np

from liqnav_adapt.learn.rollout import Policy
from liqnav_adapt.loop import Observer, hover_throttle, mix
from liqnav_adapt.plant import Plant
from liqnav_core.geometry import Floats


class Controller(Protocol):
    def start(self) -> Policy:
        """A map from observations to actions in [-1, 1], with no memory of earlier flights."""


class Flight(NamedTuple):
    """Each array is [ticks, flights, ...], and holds what was sensed at a tick and what was then commanded."""

    setpoints: Floats
    rates: Floats
    gyro: Floats
    rotor_speeds: Floats
    observations: Floats
    actions: Floats
    motor_commands: Floats

    def select(self, ticks: slice, flights: slice) -> "Flight":
        return Flight(*(values[ticks, flights] for values in self))


def fly(plant: Plant, controller: Controller, sticks: Floats, seed: int, exploration: float = 0.0) -> Flight:
    """Follow `sticks` [ticks, flights, 3] from rest. `exploration` is the σ of noise on the actions."""
    rng, policy = np.random.default_rng(seed), controller.start()
    flights, rotors, throttle = sticks.shape[1], len(plant.airframe.rotors), hover_throttle(plant.airframe)
    plant.reset(flights, rng)
    observe = Observer(sticks[0], plant.gyro, rotors)
    actions: Floats = np.zeros((flights, rotors))
    rows = []
    for setpoints in sticks:
        observations = observe(setpoints, plant.gyro, actions)
        actions = policy(observations)
        if exploration:
            actions = (actions + exploration * rng.standard_normal(actions.shape)).clip(-1, 1)
        commands = mix(actions, throttle)
        rows.append((plant.rates, plant.gyro, plant.rotor_speeds, observations, actions, commands))
        plant.step(commands)
    return Flight(sticks, *map(np.array, zip(*rows, strict=True)))
