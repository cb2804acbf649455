"""Many runs of a task, summed up with 95% intervals."""

import math
from collections import Counter
from typing import Any

import numpy as np
from scipy.special import stdtrit

from liqnav.flight import count_passed, fly_ticks
from liqnav_core.progress import progress_bar
from liqnav_policy.policy_file import Policy
from liqnav_policy.settings import GuardSettings
from liqnav_sim.scenes.targets import Colour
from liqnav_sim.task import Checkpoint, Hike, HikeState
from liqnav_sim.world import World

Z_95 = 1.959964


def evaluate(world: World, policy: Policy | None, runs: int, limits: GuardSettings | None = None) -> dict[str, Any]:
    """Run i is the same whatever the number of runs. With no policy, the expert flies."""
    hikes, length = [], world.settings.target_count
    with progress_bar("flying", runs * length, "target") as bar:
        for run in range(runs):
            world.reset(world.settings.seed, run)
            for _ in fly_ticks(world, policy, limits):
                if world.frame_is_due:
                    bar.update(run * length + len(world.hike.checkpoints) - 1 - bar.n)
            hikes.append(world.hike)
        bar.update(runs * length - bar.n)
    return summarise(hikes)


def summarise(hikes: list[Hike]) -> dict[str, Any]:
    checkpoints = [item for hike in hikes for item in hike.checkpoints]
    lengths = [count_passed(hike.checkpoints) for hike in hikes]
    return {
        "runs": len(hikes),
        **_tally(checkpoints),
        "by_colour": {c.value: _tally([item for item in checkpoints if item.target.colour is c]) for c in Colour},
        "failure_reasons": dict(Counter(item.outcome.value for item in checkpoints if item.outcome.failed)),
        "out_of_room": sum(hike.state is HikeState.OUT_OF_ROOM for hike in hikes),
        "mean_length": float(np.mean(lengths)),
        "mean_length_ci95": mean_interval(lengths, hikes[0].length),
        "lengths": lengths,
    }


def wilson_interval(passed: int, total: int) -> list[float]:
    if total == 0:
        return [0.0, 1.0]
    centre = (passed + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * math.sqrt(passed * (total - passed) / total + Z_95**2 / 4) / (total + Z_95**2)
    return [max(0.0, centre - half), min(1.0, centre + half)]


def mean_interval(lengths: list[int], longest: int) -> list[float]:
    """Student's t. One run says nothing of the spread."""
    if len(lengths) < 2:
        return [0.0, float(longest)]
    half = stdtrit(len(lengths) - 1, 0.975) * np.std(lengths, ddof=1) / math.sqrt(len(lengths))
    return np.clip(np.mean(lengths) + np.array([-half, half]), 0, longest).tolist()


def _tally(checkpoints: list[Checkpoint]) -> dict[str, Any]:
    passed, failed = count_passed(checkpoints), sum(item.outcome.failed for item in checkpoints)
    return {
        "passed": passed,
        "failed": failed,
        "pass_rate": passed / (passed + failed) if passed + failed else None,
        "pass_rate_ci95": wilson_interval(passed, passed + failed),
    }
