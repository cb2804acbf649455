"""Improves an actor by the exact gradient of simulated flights.

A learned critic finds a stable controller, but cannot tell 1.5°/s of error from 2.5. The plant is a few smooth
equations, so a flight can be followed backwards to find what each action was worth.
"""

import numpy as np

from liqnav_adapt.flight import Flight, fly
from liqnav_adapt.learn import Agent
from liqnav_adapt.loop import (
    HALF_REWARD_ERROR,
    ObserverSlopes,
    hover_throttle,
    mix_jacobian,
    steady_observation,
    tracking_reward,
)
from liqnav_adapt.network import Network
from liqnav_adapt.plant import Dynamics, RatePlant
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Floats


def flight_merit(flight: Flight, threshold: float) -> tuple[float, Floats, Floats]:
    """log(mean reward · w / (w + mean change of a motor command)), and its slopes at the rates and the commands."""
    errors, changes = flight.setpoints - flight.rates, np.diff(flight.motor_commands, axis=0)
    rewards, roughness = tracking_reward(errors), np.abs(changes).mean()
    at_rates = rewards[..., None] / rewards.sum() * np.sign(errors) / (3 * (HALF_REWARD_ERROR + np.abs(errors)))
    at_changes = np.sign(changes) / (changes.size * (threshold + roughness))
    at_commands = np.diff(at_changes, axis=0, prepend=0, append=0)
    return float(np.log(rewards.mean() * threshold / (threshold + roughness))), at_rates, at_commands


def merit_gradient(agent: Agent, trim: Floats, plant: RatePlant, sticks: Floats, seed: int, threshold: float) -> Floats:
    """The gradient of `flight_merit` at the actor's weights."""
    flight, actor = fly(plant, Network.of(agent).trimmed(trim), sticks, seed), agent.actor
    ticks, flights, rotors = flight.actions.shape
    trace = actor.look((flight.observations - steady_observation(trim)).reshape(ticks * flights, -1).astype(np.float32))
    outputs = np.eye(rotors, trace[-1].shape[1], dtype=np.float32)
    by_inputs = [actor.input_gradient(trace, np.tile(row, (ticks * flights, 1)), slice(None)) for row in outputs]
    jacobians = (np.stack(by_inputs, axis=1) * actor.input_scale).reshape(ticks, flights, rotors, -1)
    slopes = _output_slopes(flight, plant, jacobians, *flight_merit(flight, threshold)[1:])
    return actor.weight_gradient(trace, slopes.reshape(-1, rotors).astype(np.float32) @ outputs)


def _output_slopes(
    flight: Flight, plant: RatePlant, jacobians: Floats, by_rates: Floats, by_commands: Floats
) -> Floats:
    """[ticks, flights, rotors]: the merit's slope at the actor's outputs before their tanh, through later ticks."""
    airframe, dynamics = plant.airframe, Dynamics(plant.airframe, plant.gap)
    ticks, flights, rotors = flight.actions.shape
    whole, fraction = divmod(plant.gap.delay * RATE_LOOP_HZ, 1)
    mixing, squashing = mix_jacobian(flight.actions, hover_throttle(airframe)), 1 - flight.actions**2
    speeding = airframe.motor.speed_share_slope(flight.motor_commands)

    observer, slopes = ObserverSlopes(flights, rotors), np.zeros(flight.actions.shape)
    at_rates: Floats = np.zeros((flights, 3))
    at_speeds: Floats = np.zeros((flights, rotors))
    at_actions: Floats = np.zeros((flights, rotors))
    at_wanted = np.zeros((ticks + int(whole) + 1, flights, rotors))  # the speeds that reach the motors at each tick
    for tick in reversed(range(ticks)):
        following_speeds = flight.rotor_speeds[min(tick + 1, ticks - 1)]
        through_speeds, through_rates = dynamics.rate_change_slopes(following_speeds, flight.rates[tick], at_rates)
        at_speeds = at_speeds + through_speeds
        at_wanted[tick] = dynamics.motor_response * at_speeds
        at_speeds = at_speeds - at_wanted[tick]
        arriving = tick + int(whole)
        at_sent = (1 - fraction) * at_wanted[arriving] + fraction * at_wanted[arriving + 1]
        at_commands = by_commands[tick] + speeding[tick] * at_sent
        slopes[tick] = (at_actions + (at_commands[:, None] @ mixing[tick])[:, 0]) * squashing[tick]
        at_gyro, at_actions = observer((slopes[tick][:, None] @ jacobians[tick])[:, 0])
        at_rates = at_rates + through_rates + at_gyro + by_rates[tick]
    return slopes
