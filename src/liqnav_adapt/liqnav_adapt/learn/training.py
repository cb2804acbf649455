"""Training on a source environment, and fine-tuning on a target."""

import copy
import math
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from liqnav_adapt.learn.agent import Agent
from liqnav_adapt.learn.algorithms import ALGORITHMS
from liqnav_adapt.learn.experience import transitions
from liqnav_adapt.learn.hyperparameters import Hyperparameters
from liqnav_adapt.learn.rollout import Environment, Rollout
from liqnav_core.errors import InputError

ROUND = 50  # steps of each environment between bursts of updates

Watcher = Callable[[Agent, int], object]


def train(
    environment: Environment,
    steps: int,
    settings: Hyperparameters | None = None,
    seed: int = 0,
    watch: Watcher | None = None,
) -> Agent:
    """A new agent, trained for `steps` steps. `watch(agent, steps_done)` is called after every round."""
    settings, rollout = settings or Hyperparameters(), Rollout(environment, seed)
    agent = ALGORITHMS[settings.algorithm](rollout.observation_size, rollout.low, rollout.high, settings, seed)
    learn(agent, rollout, steps, watch)
    return agent


def fine_tune(
    agent: Agent,
    environment: Environment,
    steps: int,
    anchor_weight: float = 1.0,
    seed: int = 0,
    watch: Watcher | None = None,
) -> Agent:
    """A copy of `agent`, tuned on a target environment and anchored to its source. Weight 0 is naive fine-tuning."""
    rollout = Rollout(environment, seed)
    _check_spaces(agent, rollout)
    tuned = copy.deepcopy(agent)
    tuned.rng = np.random.default_rng(seed)
    tuned.anchor(anchor_weight)
    learn(tuned, rollout, steps, watch)
    return tuned


def evaluate(agent: Agent, environment: gymnasium.Env[Any, Any], episodes: int = 10, seed: int = 0) -> float:
    """The mean return of whole episodes without exploration. The environment must end them."""
    _check_spaces(agent, Rollout(environment, seed))
    total = 0.0
    for episode in range(episodes):
        observation, ended = environment.reset(seed=seed + episode)[0], False
        while not ended:
            observation, reward, terminated, truncated, _ = environment.step(agent.act(observation))
            total, ended = total + float(reward), terminated or truncated
    return total / episodes


def _check_spaces(agent: Agent, rollout: Rollout) -> None:
    if rollout.observation_size != agent.observation_size:
        raise InputError(
            f"the agent observes {agent.observation_size} values, and this environment {rollout.observation_size}"
        )
    if not (np.array_equal(rollout.low, agent.low) and np.array_equal(rollout.high, agent.high)):
        raise InputError(
            f"the agent's actions run from {agent.low} to {agent.high}, and this environment's from {rollout.low} to "
            f"{rollout.high}"
        )


def learn(agent: Agent, rollout: Rollout, steps: int, watch: Watcher | None = None, done: int = 0) -> None:
    """Collect and update in turn, from step `done` until `steps`."""
    settings, buffer = agent.settings, agent.domains[0].buffer

    def updates_due(step: int) -> int:
        return int(max(step - settings.warm_up, 0) * settings.updates_per_step)

    while done < steps:
        length = min(ROUND, math.ceil((steps - done) / rollout.count))
        buffer.add(transitions(rollout.run(agent.explore, length), settings.discount, settings.lookahead))
        share = 1 - (1 - settings.final_rate_share) * done / steps
        agent.set_rates(share * settings.actor_rate, share * settings.critic_rate)
        before, done = done, min(done + length * rollout.count, steps)
        agent.update(updates_due(done) - updates_due(before))
        if watch:
            watch(agent, done)
