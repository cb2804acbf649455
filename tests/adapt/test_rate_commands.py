"""liqnav adapt and liqnav train-rate, as a user runs them."""

import json
import math
import subprocess

import cv2
import numpy as np
import pytest
import yaml

from helpers import BRIEF_ADAPTATION, BRIEF_TRIAL, LIQNAV, command, in_process, liqnav, refusal, wait_until
from learning_helpers import QUICK, Aim
from liqnav.training.rates import training
from liqnav_adapt.controller import SHIPPED_CONTROLLER, RateController
from liqnav_adapt.learn import load, save, train
from liqnav_adapt.rate_training import load_rate_recipe
from liqnav_core.errors import InputError
from liqnav_core.settings import override
from liqnav_sim.vehicle.airframe import load_airframe

GAP = "inertia_scale: [0.6, 0.6, 0.6]\nmotor_lag: 0.055\nvibration_deg: 6\n"
LOG = "tick_us,setpoint_roll,setpoint_pitch,setpoint_yaw\n" + "1389,40,-20,5\n" * 300


def succeeded(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_adapt_reports_before_and_after_with_plots(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    (tmp_path / "gap.yaml").write_text(f"{GAP}delay: 0.01\nmotor_gains: [1, 0.92, 1.05, 1]\n")
    out = tmp_path / "my $results"
    options = "--sticks", "log.csv", "--gap", "gap.yaml", "--out", out, "--json"
    summary = succeeded(liqnav("adapt", *BRIEF_ADAPTATION, *options, cwd=tmp_path))
    assert {path.name for path in out.iterdir()} == {"controller.npz", "flights.png", "steps.png", "summary.json"}
    assert json.loads((out / "summary.json").read_text()) == summary
    for measure in ("mae", "mae_aggressive", "mae_recorded", "smoothness", "power"):
        assert summary["after"][measure] < summary["original"][measure], measure
        assert summary["naive"][measure] > 0
        assert summary["pid_fitted"][measure] == pytest.approx(summary["pid"][measure], rel=0.5)
    assert summary["after"]["mae"] < summary["before"]["mae"] < 0.1 * summary["original"]["mae"]
    assert summary["fitted_gap"]["delay"] == pytest.approx(0.01, abs=0.001)
    assert len(RateController.load(out / "controller.npz").agent.target.buffer) > 0
    assert all(cv2.imread(str(out / name)).std() > 10 for name in ("flights.png", "steps.png"))


def test_a_killed_adaptation_leaves_its_last_accepted_controller(tmp_path):
    (tmp_path / "summary.json").write_text("an earlier run")
    (tmp_path / "checkpoint.npz").write_text("a killed run")
    with subprocess.Popen([LIQNAV, "adapt", "--method", "paper", "--out", tmp_path], stderr=subprocess.DEVNULL) as run:
        try:
            wait_until(
                lambda: (tmp_path / "earlier/001/checkpoint.npz").exists() and (tmp_path / "checkpoint.npz").exists()
            )
        finally:
            run.kill()
    assert RateController.load(tmp_path / "checkpoint.npz").agent.updates > RateController.load().agent.updates
    assert (tmp_path / "summary.json").read_text() == "an earlier run"
    assert (tmp_path / "earlier/001/checkpoint.npz").read_text() == "a killed run"


def test_a_controller_that_cannot_fly_replaces_nothing_and_one_that_can_keeps_the_earlier(tmp_path, capsys, caplog):
    earlier = {"mine.npz": b"good", "mine.png": b"a photo"}
    for name, content in earlier.items():
        (tmp_path / name).write_bytes(content)
    options = ("train-rate", "-o", tmp_path / "mine.npz", *BRIEF_TRIAL, "--steps")
    status, printed = in_process(capsys, (*options, 100))
    assert (status, json.loads(printed.out)["controller"]) == (1, str(tmp_path / "cannot-fly/mine.npz"))
    assert "mine.npz is not written: the controller cannot fly" in caplog.text
    assert {path.name: path.read_bytes() for path in tmp_path.glob("mine.*")} == earlier
    assert command(capsys, *options, 12_000)["problem"] is None
    assert {path.name: path.read_bytes() for path in tmp_path.glob("earlier/001/*")} == earlier
    assert load(tmp_path / "mine.npz").notes["steps"] == 12_000


def test_an_adaptation_that_still_oscillates_replaces_nothing(tmp_path, capsys):
    (tmp_path / "controller.npz").write_text("good")
    (config := tmp_path / "brief.yaml").write_text("updates: 5")
    options = ("adapt", "--method", "naive", "--config", config, "--steps", 1, *BRIEF_TRIAL, "-o", tmp_path)
    status, printed = in_process(capsys, options)
    summary = json.loads(printed.out)
    assert (status, (tmp_path / "controller.npz").read_text()) == (1, "good")
    assert summary["problem"].startswith("its MAE under gentle sticks is")
    assert RateController.load(summary["files"]["controller"]).agent.updates > RateController.load().agent.updates


def test_a_users_own_hexacopter_is_trained_and_adapted(tmp_path):
    angles = np.radians(30 + 60 * np.arange(6))
    rotors = [
        {"position": [0.11 * math.cos(angle), 0.11 * math.sin(angle)], "spin": ("cw", "ccw")[index % 2]}
        for index, angle in enumerate(angles)
    ]
    changes = {"name": "Six", "mass": 0.6, "inertia": [1.4e-3, 1.4e-3, 2.5e-3], "rotors": rotors}
    (tmp_path / "six.yaml").write_text(yaml.safe_dump(load_airframe("racer").model_dump(mode="json") | changes))
    options = "--airframe", "six.yaml", "-o", "six.npz", "--steps", 100_000, "--json"
    report = succeeded(liqnav("train-rate", *options, *BRIEF_TRIAL, cwd=tmp_path))
    assert report["learned"]["reward"] > 0.85
    assert {path.name for path in tmp_path.iterdir()} == {"six.yaml", "six.npz", "six.png"}

    assert "motor_gains: 4 are given, and Six has 6" in liqnav("adapt", "--controller", "six.npz", cwd=tmp_path).stderr
    (tmp_path / "gap.yaml").write_text(f"{GAP}delay: 0.008\nmotor_gains: [1, 0.92, 1.05, 1, 1, 0.95]\n")
    options = "--controller", "six.npz", "--gap", "gap.yaml", "--json"
    summary = succeeded(liqnav("adapt", *options, *BRIEF_ADAPTATION, cwd=tmp_path))
    assert summary["airframe"] == "Six"
    assert summary["after"]["mae"] < summary["before"]["mae"]


def test_interrupted_training_resumes_unless_it_was_another_run(tmp_path, monkeypatch):
    out, racer, recipe = tmp_path / "a.npz", load_airframe("racer"), override(load_rate_recipe(), {"steps": 8000})
    saved = []

    def save_and_stop_once(agent, path):
        save(agent, path)
        saved.append(agent.notes["steps"])
        if len(saved) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL", 0)
    monkeypatch.setattr(training, "save", save_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        training.train_into(out, racer, recipe, 0)
    with pytest.raises(InputError, match="different airframe, seed; pass --restart"):
        training.train_into(out, load_airframe("heavy"), recipe, 1)
    training.train_into(out, racer, recipe, 0)
    assert saved == [1600, 3200, 4800, 6400, 8000]
    assert load(out).updates == (8000 - recipe.warm_up) * recipe.updates_per_step
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["adapt", "--controller", "missing.npz"], "missing.npz"),
        (["adapt", "--controller", "wrong.yaml"], "not a liqnav agent checkpoint"),
        (["adapt", "--controller", "agent.npz"], "not a rate controller"),
        (["adapt", "--controller", "controller.npz", "--out", "."], "would replace it"),
        (["adapt", "--gap", "wrong.yaml"], "delay"),
        (["adapt", "--config", "wrong.yaml"], "delay"),
        (["adapt", "--sticks", "wrong.yaml"], "no header"),
        (["adapt", "--out", "wrong.yaml"], "wrong.yaml"),
        (["adapt", "--steps", "1001"], "1000"),
        (["train-rate", "--airframe", "wrong.yaml"], "mass"),
        (["train-rate", "-o", "wrong.yaml"], "must end in .npz"),
        (["experiment", "lean", "--effort", "nan"], "effort"),
    ],
)
def test_a_mistake_is_refused_before_any_work_and_changes_no_file(tmp_path, capsys, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wrong.yaml").write_text("delay: 8\n")
    (tmp_path / "controller.npz").write_bytes(SHIPPED_CONTROLLER.read_bytes())
    save(train(Aim(0, 7), 10, QUICK), tmp_path / "agent.npz")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in refusal(capsys, *arguments)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
