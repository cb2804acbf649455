"""Anchored fine-tuning on an environment of your own: a pendulum that moves from strong gravity to weak.

Usage: python examples/anchored_pendulum.py [CHECKPOINT]
"""

import math
import sys
from typing import Any

import gymnasium
from gymnasium.wrappers import TransformReward

from liqnav_adapt.learn import Hyperparameters, evaluate, fine_tune, load, save, train

WORST_REWARD = math.pi**2 + 0.1 * 8**2 + 0.001 * 2**2  # Pendulum-v1's, without its sign


def pendulum(gravity: float) -> gymnasium.Env[Any, Any]:
    """An anchor multiplies values, so rewards must lie in [0, 1]."""
    return TransformReward(gymnasium.make("Pendulum-v1", g=gravity), lambda reward: 1 + float(reward) / WORST_REWARD)


def main(checkpoint: str = "out/pendulum.npz") -> None:
    source, target = pendulum(gravity=13), pendulum(gravity=4)
    settings = Hyperparameters(algorithm="ddpgx", input_scale=(1, 2, 0.4), critic_rate=3e-3, exploration=0.3)
    save(train(source, 16_000, settings, seed=0), checkpoint)

    # The checkpoint holds the source's buffer, so the anchor needs no source environment.
    original = load(checkpoint)
    agents = {
        "original": original,
        "naive": fine_tune(original, target, 8_000, anchor_weight=0),
        "anchored": fine_tune(original, target, 8_000, anchor_weight=1),
    }
    for name, agent in agents.items():
        print(f"{name:9} source {evaluate(agent, source):.1f}  target {evaluate(agent, target):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
