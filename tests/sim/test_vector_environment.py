import contextlib
import multiprocessing
import re
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

from liqnav_core.errors import InputError
from liqnav_core.geometry import Command
from liqnav_sim.environment import ENVIRONMENT_ID, FlightEnv
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.settings import sim_settings
from liqnav_sim.tasks.free import Free
from liqnav_sim.vector_environment import VectorFlightEnv
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.compiled_vehicle import CompiledVehicle
from liqnav_sim.vehicle.pid_vehicle import PidVehicle
from liqnav_sim.world import World

TINY = {"camera": "32x18@67"}


@pytest.mark.parametrize("name", ["crazyflie", "heavy", "racer"])
def test_the_compiled_vehicle_flies_as_pybullet_does(name):
    rng, wind, vehicles = (
        np.random.default_rng(0),
        (2.0, -1.0, 0.3),
        [k(load_airframe(name)) for k in (CompiledVehicle, PidVehicle)],
    )
    for vehicle in vehicles:
        vehicle.reset((1, 2, 3), 2.5, rng, wind)
    for command in rng.uniform(-4, 4, (12, 4)).tolist():
        for vehicle in vehicles:
            for _ in range(100):
                vehicle.step(Command(*command), wind)
        ours, theirs = (
            np.hstack([s.position, s.quaternion, *s.axes, s.velocity, s.rates]) for s in (v.state for v in vehicles)
        )
        np.testing.assert_allclose(ours, theirs, atol=1e-7)


@pytest.mark.parametrize(
    ("changes", "outcomes"),
    [
        ({"task": "pair"}, {"passed", "lost_target"}),
        ({"task": "pair", "mount": "body", "wind": 2, "latency": 0.1, "irregular": True}, {"passed", "crashed"}),
        ({"task": "single", "rig": "picam", "latency": 0.5, "seconds": 6.1}, {"timed_out"}),
        ({"task": "goto", "rig": "d435"}, {"passed", "crashed"}),
        ({"task": "free", "seconds": 9}, {"passed", "crashed"}),
    ],
)
def test_skipping_ticks_ends_each_episode_on_the_same_tick_and_alike(small_room, changes, outcomes):
    settings, rng, seen = sim_settings(renderer="cpu", **changes), np.random.default_rng(0), set()
    quick = World(settings, small_room, vehicle=CompiledVehicle(load_airframe()))
    plain, inputs = World(settings, small_room), [name for name in ("imu", "odometry", "dt") if name in quick.provides]
    for run, noise in enumerate([0, 0, 0.05, 0.15, 0.4, 1]):
        for world in (quick, plain):
            world.reset(0, run)
        bias = rng.normal(0, noise, 4)
        while plain.episode.flying:
            command = Command(*((noise < 0.4) * np.array(plain.expert_command()) + bias * rng.uniform(0, 2)).tolist())
            ours, theirs = (world.advance(command, inputs) for world in (quick, plain))
            assert (quick.tick, ours.outcome) == (plain.tick, theirs.outcome)
            assert (ours.reward, ours.metrics) == (
                pytest.approx(theirs.reward, abs=1e-6),
                pytest.approx(theirs.metrics),
            )
            np.testing.assert_allclose(*(np.hstack([*s.observation.values()]) for s in (ours, theirs)), atol=1e-4)
        seen.add(plain.episode.outcome)
    assert seen >= outcomes


def test_most_ticks_are_skipped_but_a_subclasses_own_judge_sees_every_one(small_room, monkeypatch):
    class Watched(Free):
        def judge(self, states):
            return {}

    for kind, expected in ((Free, 2), (Watched, 24)):
        environment, asked = FlightEnv(small_room, task=kind, **TINY), []
        environment.reset(seed=0)
        monkeypatch.setattr(environment.world.task, "judge", lambda states, asked=asked: asked.append(states) or {})
        environment.step(np.zeros(4))
        assert len(asked) == expected


@pytest.mark.parametrize(
    ("workers", "options"),
    [
        (2, {"depth": True, "lod": True, "reward": "dense"} | TINY),
        (0, {"rig": "aideck", "irregular": True}),
        (3, {"task": "free", "seconds": 1, "image": False, "depth": True} | TINY),
    ],
)
def test_it_gives_what_gymnasiums_own_vector_of_single_environments_does(small_room, workers, options):
    plain = SyncVectorEnv([lambda: FlightEnv(small_room, **options)] * 5)
    actions, mask = np.random.default_rng(0).uniform(-1.5, 1.5, (5, 4)), np.array([0, 1, 0, 0, 1], bool)
    with contextlib.closing(
        gymnasium.make_vec(ENVIRONMENT_ID, 5, scene=small_room, workers=workers, **options)
    ) as ours:
        assert (ours.observation_space, ours.action_space) == (plain.observation_space, plain.action_space)
        results = [
            [
                each.reset(seed=5),
                *(each.step(actions) for _ in range(12)),
                each.reset(options={"reset_mask": mask}),
                each.step(actions),
            ]
            for each in (ours, plain)
        ]
    np.testing.assert_equal(*results)
    assert any((step[2] | step[3]).any() for step in results[0][1:13])


def test_unseeded_environments_differ_and_answer_calls(small_room):
    with contextlib.closing(VectorFlightEnv(3, small_room, workers=2, render_mode="rgb_array", **TINY)) as vector:
        observations, infos = vector.reset()
        assert len(np.unique(infos["position"], axis=0)) == 3
        np.testing.assert_array_equal(vector.render(), observations["image"])
        vector.set_attr("note", [4, 5, 6])
        assert vector.get_attr("note") == (4, 5, 6)


def test_errors_reach_the_caller_and_leave_the_workers_running(small_room):
    others = set(multiprocessing.active_children())
    with contextlib.closing(VectorFlightEnv(4, small_room, workers=2, **TINY)) as vector:
        with pytest.raises(gymnasium.error.ResetNeeded):
            vector.step(np.zeros((4, 4)))
        with pytest.raises(InputError, match="touches the scene"):
            vector.reset(options={"position": (0, 0, -5)})
        first = vector.reset(seed=1)[1]["position"]
        for actions in (np.zeros((3, 4)), np.full((4, 4), np.nan)):
            with pytest.raises(InputError, match="4 rows of four finite numbers"):
                vector.step(actions)
        np.testing.assert_allclose(vector.step(np.zeros((4, 4)))[4]["position"], first, atol=1e-3)
        (set(multiprocessing.active_children()) - others).pop().kill()
        with pytest.raises(InputError, match="a worker died"):
            vector.step(np.zeros((4, 4)))
    assert set(multiprocessing.active_children()) <= others
    for options, cause in (
        ({"num_envs": 0}, "num_envs"),
        ({"num_envs": 2, "workers": 1, "renderer": "cuda"}, "a fork"),
    ):
        with pytest.raises(InputError, match=cause):
            VectorFlightEnv(scene=small_room, **options)


def test_workers_share_one_copy_of_the_scene(hall):
    # In a new process, since a worker also copies each page of its parent's heap that it touches.
    program = """
import multiprocessing, numpy, pathlib
from liqnav_sim.vector_environment import VectorFlightEnv
vector = VectorFlightEnv(2, "hall", workers=2)
vector.reset(seed=0)
for _ in range(5):
    vector.step(numpy.float32([[0, 0, 0, 1]] * 2))
print(pathlib.Path(f"/proc/{multiprocessing.active_children()[0].pid}/smaps_rollup").read_text())
"""
    report = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120)
    own_bytes = 1024 * int(re.search(r"Private_Dirty:\s+(\d+)", report)[1])
    assert own_bytes < PackedSplats(hall.splats).levels()[0].chunks.nbytes
