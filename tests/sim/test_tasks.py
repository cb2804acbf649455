"""Free flight and users' own tasks, through Python, the commands and Gymnasium."""

import contextlib
import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import liqnav
from helpers import command, refusal
from liqnav_sim.environment import ENVIRONMENT_ID
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.tasks.episodes import Episodes
from liqnav_sim.tasks.loading import task_kind
from liqnav_sim.tasks.task import Setup
from liqnav_sim.vector_environment import VectorFlightEnv
from liqnav_sim.vehicle.state import VehicleState
from rig_helpers import ODD_RIG

SMALL = {"width": 32, "height": 24, "fov": 90}


class Climb(liqnav.Task):
    time_limit = 3.0

    def judge(self, states):
        return {"passed": states.position[:, 2] > 2, "sank": states.position[:, 2] < 0.7}

    def observe(self, states):
        return {"height": states.position[:, 2:]}

    def reward(self, before, after):
        return after.position[:, 2] - before.position[:, 2]

    def metrics(self, index):
        return {"answer": 42}


def ran(env, action, **reset):
    env.reset(**reset)
    steps = [env.step(action)]
    while not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(action))
    return sum(step[1] for step in steps), *steps[-1][2:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"task": "free", "camera": SMALL, "depth": True, "imu": True}, "depth dt image imu"),
        ({"task": "free", "goal": (1, 0, 1), "image": False, "velocity": True}, "dt goal velocity"),
        ({"task": Climb, "rig": ODD_RIG, "reward": "dense"}, "depth dt height image imu wide/depth wide/image"),
    ],
)
def test_any_task_and_rig_passes_gymnasiums_checker(small_room, options, names):
    env = gymnasium.make(ENVIRONMENT_ID, scene=small_room, render_mode="rgb_array", **options).unwrapped
    check_env(env)
    assert " ".join(sorted(env.observation_space)) == names


def test_free_flight_starts_as_told_and_ends_only_with_a_crash(small_room):
    env = gymnasium.make(ENVIRONMENT_ID, scene=small_room, task="free", camera=SMALL, depth=True, imu=True, rate=0.5)
    observation, info = env.reset(options={"position": np.array([1, -2, 1.5]), "yaw": math.pi / 2})
    assert [*info["position"], info["yaw"]] == pytest.approx([1, -2, 1.5, math.pi / 2])
    assert (observation["image"].shape, observation["depth"][12, 16]) == ((24, 32, 3), pytest.approx(5.5, abs=0.05))
    assert not any(any(env.step(np.zeros(4))[2:4]) for _ in range(35))
    reward, terminated, truncated, info = ran(env, [0.9, 0, 0, 0], options={"position": (1, -2, 1.5), "yaw": 0})
    assert (reward, terminated, truncated, info["outcome"]) == (0, True, False, "crashed")
    assert info["position"] == pytest.approx([3.9, -2, 1.5], abs=0.1)


def test_a_start_that_cannot_be_is_refused_and_loses_no_worker(small_room):
    with contextlib.closing(VectorFlightEnv(2, small_room, task="free", camera=SMALL)) as vector:
        for options, cause in [
            ({"position": (4, 0, 1)}, "touches the scene"),
            ({"position": (0, 0)}, "reset: position"),
        ]:
            with pytest.raises(liqnav.InputError, match=cause):
                vector.reset(options=options)
        assert vector.reset(options={"position": (1, 1, 1)})[1]["position"].tolist() == [[1, 1, 1]] * 2


def test_a_given_start_puts_the_first_ball_in_view_of_it(small_room):
    observation, info = liqnav.FlightEnv(small_room).reset(seed=0, options={"position": (0, 0, 1.2), "yaw": 2.0})
    assert [*info["position"], info["yaw"]] == pytest.approx([0, 0, 1.2, 2])
    assert 1 <= math.hypot(*info["target"][:2]) <= 2
    assert (np.ptp(observation["image"], axis=2) > 120).sum() > 30


def test_a_scan_with_no_floor_can_be_flown_from_a_given_start():
    scene, settings = Scene("dot", Splats.plain([(1, 0, -5)], 0.1, 1)), {"task": "free", "seconds": 6}
    world = liqnav.World(liqnav.sim_settings(start=(0, 0, -5), goal=(2, 0, -5), **settings), scene)
    assert liqnav.evaluate(world, None, 1)["outcomes"] == ["crashed"]
    with pytest.raises(liqnav.InputError, match="no room to fly"):
        liqnav.World(liqnav.sim_settings(**settings), scene)


@pytest.mark.parametrize(
    ("up", "outcome", "ends", "bonus"),
    [(1, "passed", (1, 0), 1), (-1, "sank", (1, 0), -1), (0.1, "timed_out", (0, 1), 0)],
)
def test_a_task_of_ones_own_judges_and_rewards(small_room, up, outcome, ends, bonus):
    start = {"options": {"position": (0, 0, 1.2)}}
    reward, *flags, info = ran(
        liqnav.FlightEnv(small_room, task=Climb, image=False, reward="dense"), [0, 0, up, 0], **start
    )
    assert (info["outcome"], tuple(flags), info["answer"]) == (outcome, ends, 42)
    assert reward == pytest.approx(info["position"][2] - 1.2 + bonus)
    assert ran(liqnav.FlightEnv(small_room, task=Climb, image=False), [0, 0, up, 0], **start)[0] == max(bonus, 0)


def test_the_balls_dense_reward_favours_the_expert_on_the_way_too(small_room):
    env = liqnav.FlightEnv(small_room, task="single", image=False, reward="dense")
    info, rewards, ended = env.reset(seed=0)[1], [], False
    while not ended:
        _, reward, ended, _, info = env.step(info["expert"])
        rewards.append(reward)
    assert (np.mean(np.array(rewards) > 0) > 0.85, sum(rewards) > 2.5) == (True, True)
    assert ran(env, [-0.2, 0, 0, 0.5], seed=0)[0] < -1


def test_a_start_from_which_the_task_finds_no_point_is_drawn_again(small_room, monkeypatch):
    class Eastern(Climb):
        def reset(self, index, start, rng):
            self.goals[index] = self.open_point(rng, lambda _: start.position[0] > 0)

    monkeypatch.setattr("liqnav_sim.tasks.task.TRIES", 20)
    env = liqnav.FlightEnv(small_room, task=Eastern, image=False)
    assert all(env.reset(seed=seed)[1]["position"][0] > 0 for seed in range(10))
    with pytest.raises(liqnav.InputError, match="no point is clear enough"):
        env.reset(options={"position": (-1, 0, 1)})


def test_one_task_judges_many_vehicles_each_on_its_own_clock():
    episodes = Episodes(task_kind(settings := liqnav.sim_settings(), Climb), Setup(settings, 4))
    for index in range(4):
        episodes.begin(index, np.random.default_rng(index), liqnav.Start())
    rows = [VehicleState.level((0, 0, height), 0, (0, 0, 0), 0) for height in (2.5, 1, 1, 2.5)]
    episodes.judge(liqnav.States(rows, [1, 1, 3, 1], [False, False, False, True]))
    assert [episode.outcome for episode in episodes.latest] == ["passed", "pending", "timed_out", "crashed"]


def test_eval_counts_the_runs_of_free_flight_and_fly_repeats_one(tmp_path, capsys, room_file):
    options = ("--scene", room_file, "--up", "+z", "--task", "free", "--expert", "--goal", 5, 0, 1.2)
    assert "never ends; say how long" in refusal(capsys, "eval", *options, "--runs", 1)
    score = command(capsys, "eval", *options, "--runs", 8, "--seconds", 10, "--workers", 1)
    assert score["passed"] == score["outcomes"].count("passed") == 8 - score["failure_reasons"]["crashed"] > 0
    run = score["outcomes"].index("crashed")
    flight = command(capsys, "fly", *options, "--run", run, "--video-size", 64, 32, "-o", tmp_path)
    assert (flight["outcome"], flight["run"], flight["seconds"] < 10) == ("crashed", run, True)


def test_ctrl_c_ends_a_flight_that_has_no_end_and_keeps_its_log(small_room):
    def interrupt(moment):
        if moment.time >= 1:
            raise KeyboardInterrupt

    log = liqnav.fly(liqnav.World(liqnav.sim_settings(task="free"), small_room), None, watcher=interrupt)
    assert (log.episode.outcome, log.times[-1], log.episode.failed) == ("stopped", 1, False)
    with pytest.raises(KeyboardInterrupt):
        liqnav.fly(liqnav.World(liqnav.sim_settings(), small_room), None, watcher=interrupt)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("judge = liqnav.Task.judge", "judge: NotImplementedError: a task must define judge"),
        ("def judge(self, states): return True", "judge: must return a dict"),
        ("def judge(self, states): return {'passed': states.speed}", "judge: passed: must be booleans of shape [N]"),
        ("def judge(self, states): return {'passed': states.sped > 1}", "judge: line 5: AttributeError"),
        ("def reset(self, index): pass", "reset: TypeError"),
        ("def reset(self, index, start, rng): self.goals = [1, 2, 3]", "reset: must set its own row of the goals"),
        ("def __init__(self, setup): pass", "__init__: must call super().__init__(setup)"),
        ("def expert(self, states): return [0, 0, 0, 0]", "expert: must be numbers of shape [N, 4]"),
        ("expert = liqnav.Task.expert", "has no expert"),
        ("def reward(self, before, after): return [float('nan')]", "reward: must be finite"),
        ("def metrics(self, index): return {'a': 'far'}", "metrics: ValueError"),
        ("time_limit = None", "time_limit: must be a positive number"),
        ("rate = 500", "rate: Input should be less than or equal to 60"),
    ],
)
def test_a_task_that_breaks_the_interface_gets_one_message_naming_the_part(tmp_path, capsys, room_file, body, cause):
    sound = "    def judge(self, states): return {}\n    def expert(self, states): return [[0, 0, 0, 0]]"
    (file := tmp_path / "mine.py").write_text(f"import liqnav\nclass TASK(liqnav.Task):\n{sound}\n    {body}\n")
    options = ("--scene", room_file, "--up", "+z", "--task-file", file, "--seconds", 1)
    message = refusal(capsys, "eval", *options, "--expert", "--runs", 1)
    assert cause in message
    assert "mine" in message
