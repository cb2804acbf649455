"""Scores a policy on each of its bars, and prints a row for each as it finishes.

python benchmarks/policy_bars.py DATA [--policy FILE] [--only WORD] [--share 0.5] [--lod]
"""

import argparse
import math
from pathlib import Path
from typing import Any

from liqnav.evaluation.runs import Evaluation, evaluate_on
from liqnav.jobs.workers import Workers
from liqnav.jobs.worlds import shared_world
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Command
from liqnav_policy.interface import BasePolicy
from liqnav_policy.pilot import Pilot
from liqnav_policy.python_policy import load_policy
from liqnav_sim.settings import HARD, SimSettings, sim_settings
from liqnav_sim.timing import TICK_RATE, tick_nanoseconds

RATES = (1, 2, 5, 10, 20, 30)
STILL_SECONDS, STILL_METRES = 5, 0.05


def cases(data: Path) -> dict[str, tuple[SimSettings, int]]:
    """Settings and runs, by name."""
    scenes: dict[str, dict[str, Any]] = {name: {"scene": name} for name in ("hall", "outdoor")}
    scenes |= {name: {"scene": str(data / f"scenes/{name}.compressed.ply")} for name in ("flat", "campsite")}
    real = ("flat", "campsite")
    return (
        {"corner, hall": (sim_settings(task="corner"), 200)}
        | {f"single, {name}": (sim_settings(task="single", **scenes[name]), 200) for name in ("hall", *real)}
        | {f"hard, {name}": (sim_settings(HARD, task="pair", **scenes[name]), 100) for name in ("hall", *real)}
        | {f"pair, {name}": (sim_settings(task="pair", **scenes[name]), 150) for name in real}
        | {f"rate {hz} Hz, flat": (sim_settings(task="pair", rate=hz, **scenes["flat"]), 50) for hz in RATES}
        | {f"hike, hall, seed {seed}": (sim_settings(task="hike", seed=seed), 1) for seed in range(10)}
        | {"long, hall": (sim_settings(task="hike", seed=10), 52)}
        | {f"still, {name}": (sim_settings(task="single", **place), 100) for name, place in scenes.items()}
    )


def held_still(sim: SimSettings, policy: BasePolicy, runs: int) -> str:
    """From each run's start, with its target taken away."""
    world, still, exactly = shared_world(sim), 0, 0
    for run in range(runs):
        world.reset(sim.seed, run)
        pilot, start, yaw, command, moved = Pilot(policy), world.state.position, world.state.yaw, Command(), False
        for _ in range(STILL_SECONDS * TICK_RATE):
            if world.frame_is_due:
                image = world.renderer.render(POLICY_CAMERA, world.rig.main.pose(world.state)).rgb
                command = pilot.command({"image": image}, tick_nanoseconds(world.tick))
                if not (moved := moved or any(command)) and world.tick:
                    break  # with no command and no state, every later frame is the same
            world.step(command)
        exactly += not moved
        still += math.dist([*world.state.position, world.state.yaw], [*start, yaw]) < STILL_METRES
    return f"{still} of {runs} stay within 5 cm and 3°; {exactly} give no command at all"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with scenes/flat.compressed.ply and the campsite")
    parser.add_argument("--policy", help="a file, or paper")
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose names hold one of these")
    parser.add_argument("--share", type=float, default=1.0, help="of each row's runs")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--lod", action="store_true")
    arguments = parser.parse_args()
    policy = load_policy(arguments.policy)
    for name, (sim, runs) in cases(arguments.data).items():
        if not any(word in name for word in arguments.only):
            continue
        runs, sim = max(1, round(runs * arguments.share)), sim.model_copy(update={"threads": 1, "lod": arguments.lod})
        if name.startswith("still"):
            print(f"{name}: {held_still(sim, policy, runs)}", flush=True)
            continue
        score = evaluate_on(Workers(arguments.workers), Evaluation(sim, Path(policy.name)), runs)
        tallies = {"all": score, **score["by_colour"]}
        counts = ", ".join(f"{key} {t['passed']} of {t['passed'] + t['failed']}" for key, t in tallies.items())
        low, high = score["pass_rate_ci95"]
        print(
            f"{name}: {counts} [{low:.1%}, {high:.1%}] {score['failure_reasons']}, no room {score['out_of_room']}",
            flush=True,
        )


if __name__ == "__main__":
    main()
