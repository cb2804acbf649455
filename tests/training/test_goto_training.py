import json

import numpy as np
import pytest
import torch

from helpers import command, refusal
from liqnav.training.goto import run
from liqnav.training.goto.arenas import generated_arena
from liqnav.training.goto.practice import Practice
from liqnav.training.goto.recipe import load_goto_recipe
from liqnav.training.goto.teacher import risk_gradient
from liqnav_core.errors import InputError
from liqnav_policy.learn.goto_learner import GotoLearner, Steps
from liqnav_policy.learn.goto_network import FURTHEST, POOL, POOLED
from liqnav_policy.policy_file import Policy

TINY = {"layouts": 1, "rounds": 3, "vehicles": 4, "frames": 32, "passes": 1}


@pytest.fixture(scope="module")
def arenas():
    return [generated_arena(0, 0.07, number) for number in (0, 1, 3)]


def test_the_teacher_arrives_in_every_kind_of_scene(arenas):
    recipe = load_goto_recipe(vehicles=48)
    practice = Practice(np.random.default_rng(0), recipe, arenas, 0.07, POOLED, FURTHEST)
    for _ in range(300):
        practice.fly(np.clip(practice.frame().wanted, -recipe.speed, recipe.speed))
    assert practice.outcomes["passed"] > 0.9 * practice.outcomes.total() > 60


def test_going_down_the_risk_s_gradient_keeps_careless_vehicles_from_crashing(arenas):
    def crashes(steps):
        practice = Practice(np.random.default_rng(1), load_goto_recipe(vehicles=48), arenas, 0.07, POOLED, FURTHEST)
        for _ in range(100):
            truth, commands = practice.frame().truth, np.tile([0.8, 0, 0, 0], (48, 1))
            for _ in range(steps):
                commands -= 0.1 * risk_gradient(commands, truth, 0.07)
            practice.fly(commands)
        return practice.outcomes["crashed"]

    assert crashes(8) < 0.2 * crashes(0)


@pytest.mark.parametrize("head", ["cfc", "gru", "none"])
def test_the_policy_file_commands_what_the_learner_does_and_only_a_memory_remembers(tmp_path, head):
    rng, learner = np.random.default_rng(0), GotoLearner(head, 1.7, 0)
    learner.export(tmp_path / "goto.onnx", {})
    policy, memory, last = Policy(tmp_path / "goto.onnx"), learner.blank_memory(1), np.zeros((1, 4), np.float32)
    state = policy.initial_state()
    for dt in (0.0, 0.03, 0.2, 2.0):
        pooled = rng.choice(np.float32([np.nan, 0.3, 1, 2.5, 7, np.inf]), (1, POOLED.height, POOLED.width))
        goal, velocity = rng.standard_normal((2, 1, 3), np.float32)
        given = {"depth": pooled[0].repeat(POOL, 0).repeat(POOL, 1), "goal": goal[0], "velocity": velocity[0], "dt": dt}
        last, memory = learner.decide(Steps(learner.channels(pooled), goal, velocity, last, np.float32([[dt]]), memory))
        answer, state, *_ = policy.step(given, state)
        np.testing.assert_allclose(answer, last[0], atol=1e-5)
    assert np.allclose(policy.step(given, policy.initial_state()).command, answer, atol=1e-6) == (head == "none")


def test_learning_lowers_the_loss(arenas):
    recipe, learner, rng = (
        load_goto_recipe(vehicles=16, frames=64),
        GotoLearner("cfc", 1.7, 0),
        np.random.default_rng(0),
    )
    flights = run.fly_round(learner, rng, recipe, arenas, 0.07, 0.0)
    first, _, last = (run.learn_from(flights, learner, rng, passes, 0.07, 0.1) for passes in (1, 16, 1))
    assert last < 0.6 * first


def test_an_interrupted_run_resumes_to_the_same_weights_and_another_recipe_does_not(tmp_path, monkeypatch, arenas):
    monkeypatch.setattr(run, "generated_arena", lambda *_: arenas[0])
    recipe, learn, rounds = load_goto_recipe(**TINY), run.learn_from, iter([True, False])
    (whole := run.GotoTraining(recipe, tmp_path / "whole.onnx", 1)).run()

    def interrupted(*arguments):
        if not next(rounds):
            raise KeyboardInterrupt
        return learn(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(run, "learn_from", interrupted)
        run.GotoTraining(recipe, tmp_path / "broken.onnx", 1).run()
    with pytest.raises(InputError, match="--restart"):
        run.GotoTraining(load_goto_recipe(**TINY, seed=1), tmp_path / "broken.onnx", 1)
    resumed = run.GotoTraining(recipe, tmp_path / "broken.onnx", 1)
    assert resumed.rounds_done == 1
    resumed.run()
    torch.testing.assert_close(resumed.learner.network.state_dict(), whole.learner.network.state_dict(), rtol=0, atol=0)


def test_minutes_are_planned_once_and_a_scene_of_one_s_own_is_practised_in(capsys, tmp_path, room_file):
    (config := tmp_path / "tiny.yaml").write_text(json.dumps(TINY))
    options = ("--task", "goto", "--config", config, "--scene", room_file, "--threads", 1, "-o", tmp_path / "goto.onnx")
    first, again = (command(capsys, "train", *options, "--minutes", 0.001) for _ in range(2))
    recipe = json.loads(Policy(tmp_path / "goto.onnx").metadata["recipe"])
    assert (first["rounds"], again["rounds"], recipe["rounds"], again["last_round"]) == (1, 1, 1, {})
    assert recipe["scenes"] == [str(room_file)]


@pytest.mark.parametrize(
    ("option", "words"),
    [("--eye a", "--eye"), ("--epochs 3", "--epochs"), ("--task-file a.py", "--task-file"), ("--scene a.ply", "a.ply")],
)
def test_what_does_not_suit_goto_is_refused_at_once(capsys, tmp_path, option, words):
    assert words in refusal(capsys, "train", "--task", "goto", "-o", tmp_path / "goto.onnx", *option.split())
    assert not list(tmp_path.iterdir())
