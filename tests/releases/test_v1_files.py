"""Files of version 1, as the release wrote them, must open with the same values, and unfinished work must go on."""

import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

import v1_work
from helpers import command, psnr
from liqnav.bags.reader import open_bag
from liqnav.dataset import Dataset
from liqnav.training.balls.recipe import load_recipe
from liqnav.training.rates.training import train_into
from liqnav_adapt.controller import RateController
from liqnav_adapt.graph import Graph
from liqnav_adapt.live.journal import Journal, version_of
from liqnav_adapt.rate_training import load_rate_recipe
from liqnav_adapt.settings import AdaptSettings, adapt_settings
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.gap import Gap
from liqnav_core.key import read_key
from liqnav_policy.policy_file import Policy
from liqnav_sim.scenes.scene import load_scene
from liqnav_sim.settings import sim_settings
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.gap import load_gap


def stored(path):
    return json.loads(Path(path).read_text())


def expected(part):
    return stored(f"expected/{part}.json")


def commands_of(path):
    return np.array(v1_work.commands_of(Policy(path), lambda image, dt: [{"image": image, "dt": dt}]))


def holds(new, old):
    """Later releases may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def outline(summary):
    if isinstance(summary, dict):
        return {key: outline(value) for key, value in summary.items()}
    return [outline(value) for value in summary] if isinstance(summary, list) else None


@pytest.fixture
def liqnav(capsys):
    return lambda line: command(capsys, *line.split())


def test_the_archive_names_no_machines_folders():
    summaries = [stored(path) for path in Path().rglob("*.json")]
    files = [file for each in summaries if isinstance(each, dict) for file in each.get("files", {}).values()]
    assert {Path(file).parts[1] for file in files} == {"results"}


def test_a_policy_gives_the_same_commands():
    policy = Policy("liquid.onnx")
    assert (policy.metadata["format_version"], policy.declared.camera) == ("1", POLICY_CAMERA)
    np.testing.assert_allclose(commands_of("liquid.onnx"), expected("training"), atol=1e-6)


def test_training_goes_on_to_the_same_policy(liqnav, caplog):
    """It was killed after its last practice flights, which have changed since."""
    liqnav(v1_work.TRAIN)
    assert "after step 17" in caplog.text
    np.testing.assert_allclose(commands_of("train/liquid.onnx"), expected("training"), atol=1e-4)


def test_cloning_goes_on_to_the_same_policy_behind_the_kept_encoder(liqnav, monkeypatch):
    monkeypatch.setattr("liqnav.training.cloning.frozen_encoder.train_encoder", None)
    losses, released = liqnav(f"{v1_work.CLONE} --epochs 2")["losses"], expected("cloning")
    assert losses[0] == released["losses"][0]
    assert losses == pytest.approx(released["losses"], rel=1e-2)
    np.testing.assert_allclose(commands_of("clone/paper.onnx"), released["commands"], atol=1e-3)


def test_a_search_keeps_its_trials_and_adds_more(liqnav, monkeypatch):
    monkeypatch.setattr("liqnav.training.cloning.frozen_encoder.train_encoder", None)
    released = stored("tune/summary.json")
    assert liqnav(f"{v1_work.TUNE} --trials 2") == released
    trials = liqnav(f"{v1_work.TUNE} --trials 3")["trials"]
    assert trials[:2] == expected("search")[:2]
    assert (trials[2]["number"], trials[2]["state"]) == (2, "complete")
    assert Path("tune/trials.log").read_text().count('"record"') == 3


def test_a_data_set_holds_the_same_steps_and_grows(liqnav):
    before = {path: path.read_bytes() for path in Path("data").glob("episode-*")}
    for episodes in (2, 4):
        data = Dataset("data")
        assert (len(data.episodes), data.inputs, data.cameras["image"].camera) == (episodes, ("image",), POLICY_CAMERA)
        clips = map(data.episode, range(2))
        found = [{"pixel_sum": int(f.sum()), "dt": dt.tolist(), "commands": c.tolist()} for f, dt, c in clips]
        assert found == expected("data_set")
        assert liqnav(f"{v1_work.COLLECT} --episodes 4")["flown"] == 4 - episodes
    assert before == {path: path.read_bytes() for path in before}


def test_a_scene_gives_the_same_picture(liqnav):
    assert len(load_scene("scene").splats) == expected("scenes")["gaussians"]
    liqnav("render scene --pose 0 0 1.2 30 -o now.png")
    assert psnr(cv2.imread("now.png"), cv2.imread("scene.png")) > 45


def test_a_capture_goes_on_from_its_checkpoint(liqnav, monkeypatch):
    monkeypatch.setattr("liqnav_sim.capture.training.seed_splats", None)
    result, released = liqnav(v1_work.CAPTURE), expected("capture")
    assert (result["placed"], result["steps"]) == (released["placed"], released["steps"])
    assert result["psnr"] == pytest.approx(released["psnr"], abs=0.5)


def test_airframes_gaps_and_settings_hold_the_same_values():
    released = expected("by_hand")
    assert len(released["airframes"]) == 3
    for name, values in released["airframes"].items():
        assert holds(load_airframe(f"config/airframes/{name}.yaml").model_dump(mode="json"), values)
    assert holds(load_gap(Path("config/gap.yaml")).model_dump(mode="json"), released["gap"])
    loaders = {"sim": sim_settings, "hard": sim_settings, "train": load_recipe, "rate": load_rate_recipe}
    for name, loader in (loaders | {"adapt": lambda file: adapt_settings("safe", file)}).items():
        file = Path(f"config/{name}.yaml")
        values = yaml.safe_load(file.read_text())
        values = values["simulator"]["ros__parameters"] if "simulator" in values else values
        assert holds(loader(file).model_dump(mode="json"), values), name


def test_a_controller_and_its_graph_give_the_same_actions():
    released, graph = expected("rate_control"), Graph.load("racer.tflite")
    observations, controller = np.float32(released["observations"]), RateController.load("racer.npz")
    assert controller.airframe == load_airframe("config/airframes/racer.yaml")
    np.testing.assert_allclose(controller.network()(observations), released["actions"], atol=1e-5)
    np.testing.assert_allclose(graph.run(observations), released["actions"], atol=1e-5)


def test_rate_training_goes_on_to_the_same_controller(caplog):
    caplog.set_level("INFO", "liqnav")
    released = expected("rate_control")
    trained = train_into(Path("rate/racer.npz"), load_airframe("racer"), load_rate_recipe(Path("rate.yaml")), 0)
    assert f"after step {released['steps_done']}" in caplog.text
    actions = trained.controller.network()(np.float32(released["observations"]))
    np.testing.assert_allclose(actions, released["resumed"], atol=1e-3)


def test_a_key_is_the_same_secret():
    assert read_key(Path("key")) == bytes.fromhex(Path("key").read_text())


def test_a_live_run_is_taken_up_after_its_last_step():
    before, original = stored("live/run-001/log.json"), RateController.load("racer.npz")
    journal = Journal(Path("live"), original, adapt_settings("safe", Path("adapt.yaml")), 0, restart=False)
    assert (journal.folder.name, journal.steps_done, journal.standing) == ("run-001", 1, 0)
    with np.load("live/run-001/telemetry-001.npz") as flown:
        assert set(flown) == set(Telemetry._fields)
    journal.finish()
    before["steps"][0]["graph"] = version_of(original)  # today's exporter writes other bytes
    assert holds(stored("live/run-001/log.json"), before | {"finished": True})


def test_bags_in_both_storages_hold_the_same_messages(liqnav):
    released, contents = expected("flight"), []
    for bag, storage in (("bag", "mcap"), ("bag_sqlite", "sqlite3")):
        info = liqnav(f"bag info {bag}")
        assert (info["storage"], info["topics"], info["notes"]) == (storage, released["topics"], [])
        with open_bag(Path(bag)) as opened:
            contents.append(Counter((each.topic.name, each.time_ns, bytes(each.data)) for each in opened.messages()))
    assert contents[0] == contents[1]
    assert liqnav("bag convert bag_sqlite -o converted")["frames"] == released["converted"]


def test_the_shipped_policy_reproduces_a_bags_flight(liqnav):
    released, summary = stored("replay/replay.json"), liqnav("bag replay bag -o again")
    assert holds(outline(summary), outline(released))
    for key in ("version", "images", "recorded", "compared", "reproduced", "same_policy"):
        assert summary[key] == released[key], key
    old, new = (np.genfromtxt(f"{folder}/replay.csv", delimiter=",", names=True) for folder in ("replay", "again"))
    for column in old.dtype.names:
        np.testing.assert_allclose(new[column], old[column], atol=1e-4)


def test_a_flights_summary_keeps_its_keys_and_its_course(liqnav):
    released, summary = stored("flight/summary.json"), liqnav(f"{v1_work.FLY} --video-size 128 64 -o flight")
    assert holds(outline(summary), outline(released))
    (old,), (new,) = released["checkpoints"], summary["checkpoints"]
    assert (new["colour"], new["outcome"]) == (old["colour"], old["outcome"])
    assert new["position"] == pytest.approx(old["position"])
    assert summary["metres"] == pytest.approx(released["metres"], rel=0.1)
    assert [stored(path) for path in Path("flight").glob("earlier/*/summary.json")] == [released]


def test_an_adaptations_summary_gives_back_its_settings_and_gaps():
    released = stored("adapt/summary.json")
    assert holds(AdaptSettings(**released["settings"]).model_dump(), released["settings"])
    assert Gap(**released["gap"]) == load_gap(Path("config/gap.yaml"))
    assert Gap(**released["fitted_gap"]).motor_gains == pytest.approx(released["gap"]["motor_gains"], abs=0.05)


def test_an_experiment_runs_afresh_beside_the_releases_runs_and_keeps_its_summary(liqnav):
    """Other code made those runs, so none is taken over."""
    released, runs = stored("lean/lean/summary.json"), set(Path("lean/lean/runs").iterdir())
    summary = liqnav(v1_work.EXPERIMENT)
    assert holds(outline(summary), outline(released))
    assert [stored(path) for path in Path("lean/lean").glob("earlier/*/summary.json")] == [released]
    assert len(set(Path("lean/lean/runs").iterdir()) - runs) == 3
    assert all(path.exists() for path in runs)
