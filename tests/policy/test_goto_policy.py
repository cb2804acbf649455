"""The shipped goto.onnx, through its file alone."""

import json
import math

import numpy as np
import pytest

from liqnav.evaluation.runs import evaluate
from liqnav.training.goto.recipe import load_goto_recipe
from liqnav_policy.python_policy import load_policy
from liqnav_sim.settings import sim_settings
from liqnav_sim.world import World


@pytest.fixture(scope="module")
def policy():
    return load_policy("goto")


def test_it_was_trained_by_the_default_recipe_on_generated_scenes_alone(policy):
    recipe = json.loads(policy.metadata["recipe"])
    assert (recipe, recipe["scenes"]) == (load_goto_recipe().model_dump(mode="json"), [])
    assert set(policy.inputs) >= {"depth", "goal", "velocity"}


@pytest.mark.parametrize("reading", [math.nan, 0.0])
def test_it_holds_still_when_blind_and_flies_on_after(policy, reading):
    state, commands = policy.initial_state(), []
    for value in [6.0] * 10 + [reading] * 10 + [6.0] * 10:
        depth = np.full((56, 96), value, np.float32)
        command, state, *_ = policy.step({"depth": depth, "goal": [5, 0, 0], "velocity": [0, 0, 0], "dt": 0.1}, state)
        commands.append(command)
    assert min(commands[9][0], commands[29][0]) > 0.5
    assert not np.any(commands[10:20])


def test_any_input_gives_a_finite_command_within_its_limits(policy):
    rng, state, limits = np.random.default_rng(0), policy.initial_state(), policy.declared.limits
    for _ in range(200):
        depth = rng.choice(np.float32([np.nan, np.inf, -np.inf, -1, 0, 1e-9, 0.5, 3, 1e30]), (56, 96))
        goal, velocity = rng.standard_normal((2, 3)) * rng.choice([0, 1, 30, 1e6], (2, 1))
        given = {"depth": depth, "goal": goal, "velocity": velocity, "dt": rng.choice([0, 1e-6, 0.1, 100])}
        (forward, left, up, turn), state, *_ = policy.step(given, state)
        assert math.hypot(forward, left) <= limits.max_horizontal_speed + 1e-5
        assert abs(up) <= limits.max_vertical_speed
        assert abs(turn) <= limits.max_yaw_rate


def test_it_does_not_fly_into_what_is_too_near_to_measure(policy):
    state, depth = policy.initial_state(), np.full((56, 96), -np.inf, np.float32)
    for _ in range(20):
        command, state, *_ = policy.step({"depth": depth, "goal": [5, 0, 0], "velocity": [0, 0, 0], "dt": 0.1}, state)
        assert command[0] < 0.05


@pytest.mark.parametrize(("lag", "period"), [(0.2, 1 / 30), (1.3, 0.2)])
def test_it_flies_among_posts_in_a_world_that_shares_no_code_with_ours(policy, lag, period):
    camera, rng = policy.declared.camera, np.random.default_rng(0)
    left, up = (camera.cx - np.arange(96) - 0.5) / camera.fx, (camera.cy - np.arange(56)[:, None] - 0.5) / camera.fy
    for _ in range(5):
        posts = rng.uniform(-0.25, 0.25, (8, 2)) + [(x, y + x % 4 / 2) for x in (2, 4) for y in (-3, -1, 1, 3)]
        position, velocity, yaw, goal = np.array([0, 0, 1.2]), np.zeros(3), rng.uniform(-3, 3), np.array([7, 0, 1.5])
        state, sideways = policy.initial_state(), []
        for step in range(round(30 / period)):
            axes = np.array([[math.cos(yaw), math.sin(yaw), 0], [-math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]])
            rays, offsets = axes[0, :2] + left[:, None] * axes[1, :2], posts - position[:2]
            middle, length = rays @ offsets.T / (rays**2).sum(1)[:, None], np.linalg.norm(rays, axis=1)[:, None]
            chord = 0.2**2 - (offsets**2).sum(1) + (middle * length) ** 2
            hits = np.where((chord > 0) & (middle > 0), middle - np.sqrt(np.abs(chord)) / length, np.inf).min(1)
            depth = np.minimum(hits, np.where(up < 0, position[2] / -up, np.inf)).astype(np.float32)
            given = {"depth": depth, "goal": axes @ (goal - position), "velocity": axes @ velocity}
            command, state, *_ = policy.step(given | {"dt": period * (step > 0)}, state)
            velocity += (1 - math.exp(-period / lag)) * (command[:3] @ axes - velocity)
            position, yaw = position + period * velocity, yaw + period * command[3]
            assert np.linalg.norm(posts - position[:2], axis=1).min() > 0.2 + 0.15
            if np.linalg.norm(velocity) > 0.6:
                sideways.append(abs(math.atan2(*(axes @ velocity)[1::-1])))
        assert math.dist(position, goal) < 0.35
        assert np.linalg.norm(velocity) < 0.1
        assert np.percentile(sideways, 90) < math.radians(87 / 2)


@pytest.mark.parametrize("changes", [{}, {"map": True}, {"rig": "d435", "lag": 1.0, "latency": 0.1, "wind": 2}])
def test_it_flies_the_flat(policy, flat, changes):
    runs = 2 if "rig" in changes else 5
    assert evaluate(World(sim_settings(task="goto", threads=1, **changes), flat), policy, runs)["passed"] == runs
