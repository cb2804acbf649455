"""Scores a goto policy or a baseline on each of its bars, and prints a row for each.

python benchmarks/goto_bars.py DATA [--policy FILE|straight|planner] [--only bars stop rates speeds movers]
"""

import argparse
import functools
import math
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from goto_baselines import CRUISE, Hurried, LocalPlanner, Straight
from liqnav.evaluation.scores import wilson_interval
from liqnav.flight import fly_episode, for_scoring, limits_of
from liqnav.jobs.workers import Workers
from liqnav.jobs.worlds import shared_world
from liqnav_core.progress import progress_bar
from liqnav_core.settings import override
from liqnav_policy.interface import BasePolicy
from liqnav_policy.python_policy import as_policy, load_policy
from liqnav_sim.settings import sim_settings
from liqnav_sim.world import World

SPEEDS, MOVERS, SCENE_SEEDS = (1.0, 1.7, 2.5, 3.0, 4.0, 6.0), (1, 3, 6), range(101, 106)
OWN_LAG = 0.35  # s, of the Crazyflie's velocity loop
# Twice a D435's noise and five times its holes, on a camera that tilts with the body, and odometry that drifts.
ROUGH_DEPTH = {"near": 0.2, "far": 10, "noise": 0.02, "holes": 0.05, "baseline": 0.05}
ROUGH_RIG = {
    "cameras": {"camera": {"width": 96, "height": 56, "fov": 87, "mount": "body", "depth": ROUGH_DEPTH}},
    "odometry": {"yaw_drift_deg": 2, "position_walk": 0.01},
}
ROUGH = {"rig": ROUGH_RIG, "latency": 0.1, "wind": 2.0, "lag": 1.0}


class Case(NamedTuple):
    scenes: list[str]  # which share its routes
    settings: dict[str, Any]
    speed: float = CRUISE
    guard: dict[str, Any] | None = None


def cases(data: Path) -> dict[str, Case]:
    flat, campsite = ([str(data / f"scenes/{name}.compressed.ply")] for name in ("flat", "campsite"))
    built = {kind: [f"{kind}:{seed}" for seed in SCENE_SEEDS] for kind in ("apartment", "forest", "warehouse")}
    return {
        "bars: flat": Case(flat, {}),
        "bars: campsite": Case(campsite, {}),
        "bars: generated": Case([name for names in built.values() for name in names], {}),
        "bars: map": Case(flat, {"map": True}),
        "bars: rough flat": Case(flat, ROUGH),
        "bars: rough campsite": Case(campsite, ROUGH),
        "stop: flat": Case(flat, {}, guard={"obstacle_stop": True}),
        "stop: map": Case(flat, {"map": True}, guard={"obstacle_stop": True}),
        "stop: map, an aircraft's margin": Case(flat, {"map": True}, guard={"obstacle_stop": True, "keep_clear": 0.3}),
        **{f"rates: {hz} Hz": Case(flat, {"rate": hz}) for hz in (5, 30)},
        **{f"speeds: {speed:g} m/s": Case(built["forest"], {"rate": 30}, speed) for speed in SPEEDS},
        **{f"movers: {count}": Case(built["warehouse"], {"movers": count}) for count in MOVERS},
    }


@functools.cache
def pilot(name: str, speed: float, radius: float, lag: float, latency: float) -> BasePolicy:
    if name == "straight":
        return as_policy(Straight(load_policy("goto")))
    if name == "planner":
        return as_policy(LocalPlanner(load_policy("goto"), radius, lag or OWN_LAG, latency))
    return load_policy(name) if speed == CRUISE else as_policy(Hurried(load_policy(name), speed / CRUISE))


def flown(world: World, name: str, case: Case, run: int) -> dict[str, Any]:
    sim, speeds = world.settings, [0.0]
    policy = pilot(name, case.speed, world.vehicle.airframe.radius, sim.lag, sim.latency)
    world.reset(sim.seed, run)
    limits = override(for_scoring(limits_of(policy, world.settings)), case.guard or {})
    episode = fly_episode(world, policy, limits, lambda _: speeds.append(math.hypot(*world.state.velocity)))
    return {"outcome": episode.outcome, "top_speed": max(speeds), **episode.metrics}


def row(case: Case, arguments: argparse.Namespace) -> str:
    each, flights = math.ceil(arguments.routes / len(case.scenes)), []
    with progress_bar("flying", each * len(case.scenes), "route") as bar:
        for scene in case.scenes:
            sim = sim_settings(task="goto", scene=scene, seed=arguments.seed, threads=1, **case.settings)
            job = functools.partial(flown, shared_world(sim), arguments.policy, case)
            for run, flight in Workers(arguments.workers).run(job, range(each), fork=True):
                flights.append(flight)
                bar.update()
                if arguments.failures and flight["outcome"] != "passed":
                    print(f"{scene}, run {run}: {flight['outcome']}", flush=True)
    count, outcomes = len(flights), Counter(flight["outcome"] for flight in flights)
    means = [np.mean([flight[key] for flight in flights]) for key in ("spl", "mean_speed", "top_speed")]
    low, high = wilson_interval(outcomes["passed"], count)
    arrived = f"{outcomes['passed']} of {count}, {outcomes['passed'] / count:.1%} [{low:.1%}, {high:.1%}]"
    return " | ".join([arrived, str(outcomes["crashed"]), *(f"{mean:.2f}" for mean in means)])


def step_time(name: str) -> str:
    policy, times = load_policy(name), []
    world = World(sim_settings(task="goto", scene="apartment", threads=1))
    world.use_camera(policy.declared.camera)
    observation = world.observation(policy.inputs) | {"dt": np.array([0.1], np.float32)}
    state = policy.initial_state()
    for _ in range(5000):
        began = time.perf_counter()
        state = policy.step(observation, state).state
        times.append(1000 * (time.perf_counter() - began))
    return "a step takes {:.3f} ms at the median, and {:.3f} ms at the 99th percentile".format(
        *np.percentile(times, [50, 99])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with scenes/flat.compressed.ply and the campsite")
    parser.add_argument("--policy", default="goto", help="a file, or a baseline: straight or planner")
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose names hold one of these")
    parser.add_argument("--routes", type=int, default=300, help="for each row")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--failures", action="store_true", help="name each, for `liqnav fly --run`")
    arguments = parser.parse_args()
    if arguments.policy not in ("straight", "planner"):
        print(step_time(arguments.policy))
    print("| | Arrive [95% interval] | Crash | SPL | Mean speed | Top speed |\n|---|---|---|---|---|---|")
    for name, case in cases(arguments.data).items():
        if any(word in name for word in arguments.only):
            print(f"| {name} | {row(case, arguments)} |", flush=True)


if __name__ == "__main__":
    main()
