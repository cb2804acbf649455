"""The closed loop and the Gymnasium environments."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, VectorEnv

from liqnav.bench.figure import Figure, in_turns, seconds, timed_in_turns
from liqnav.bench.subject import Subject
from liqnav.flight import fly_episode
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Pose
from liqnav_policy.policy_file import Policy
from liqnav_sim.environment import FlightEnv
from liqnav_sim.settings import sim_settings
from liqnav_sim.vector_environment import VectorFlightEnv
from liqnav_sim.world import World

RUNS = 3
STEPS, VEHICLES, SMALL_CAMERA = 100, 32, "128x72@90"


def closed_loop(subject: Subject) -> Iterator[Figure]:
    """The shipped policy flies pairs at 3 Hz, on one thread."""
    policy = Policy()
    worlds = {
        name: World(sim_settings(task="pair", rate=3.0, threads=1, renderer=name), subject.scene)
        for name in ("cpu", "pybullet")
    }

    def pace(world: World) -> float:
        flown = []

        def fly() -> None:
            for run in range(RUNS):
                world.reset(0, run)
                fly_episode(world, policy)
                flown.append(world.time)

        elapsed = seconds(fly)
        return sum(flown) / elapsed

    paces = in_turns(subject.rounds, {name: functools.partial(pace, world) for name, world in worlds.items()})
    yield Figure(
        "closed_loop", "Closed loop at 3 Hz", paces["cpu"], "× real time", paces["pybullet"], "PyBullet's camera"
    )

    def look(world: World, poses: list[Pose]) -> None:
        for pose in poses:
            world.view(POLICY_CAMERA, pose)

    looks = {name: functools.partial(look, world, subject.poses) for name, world in worlds.items()}
    times = timed_in_turns(subject.rounds, looks, len(subject.poses))
    yield Figure("camera", "Frame with a target", times["cpu"], "ms", times["pybullet"], "PyBullet's camera")


def environments(subject: Subject) -> Iterator[Figure]:
    """The expert flies pairs at 3 Hz, seeing 128×72 pictures with depth, on two workers."""
    settings = sim_settings(task="pair", camera=SMALL_CAMERA, threads=1, renderer="cpu")

    def one_each() -> FlightEnv:
        environment = FlightEnv(subject.scene, settings, depth=True)
        environment.world = World(settings, subject.scene, renderer=environment.world.renderer)
        return environment

    def step(environment: VectorEnv[Any, Any, Any]) -> float:
        def fly() -> None:
            _, info = environment.reset(seed=0)
            for _ in range(STEPS):
                *_, info = environment.step(np.asarray(info["expert"]))

        return STEPS * environment.num_envs / seconds(fly)

    vectors = {
        "plain": AsyncVectorEnv([one_each] * 2, context="fork"),
        "exact": VectorFlightEnv(VEHICLES, subject.scene, settings, workers=2, depth=True),
        "lod": VectorFlightEnv(VEHICLES, subject.scene, settings, workers=2, depth=True, lod=True),
    }
    with contextlib.ExitStack() as stack:
        measures = {
            name: functools.partial(step, stack.enter_context(contextlib.closing(each)))
            for name, each in vectors.items()
        }
        rates = in_turns(subject.rounds, measures)
    for key, name, label in (("environment", "exact", ""), ("environment_lod", "lod", ", lod")):
        label = f"Gymnasium, {VEHICLES} vehicles at 128×72 with depth{label}"
        yield Figure(key, label, rates[name], "steps/s", rates["plain"], "a process and PyBullet for each of two")
