import json

import numpy as np
import pytest
import torch

from helpers import command, refusal
from liqnav.dataset import Dataset, write_dataset
from liqnav.jobs.workers import Workers
from liqnav.training.cloning import frozen_encoder, lessons, schedules
from liqnav.training.cloning.lessons import Lessons, check_match, window_starts
from liqnav.training.cloning.run import Cloning
from liqnav.training.cloning.tuning import Search, tune
from liqnav_core.errors import InputError
from liqnav_core.settings import override
from liqnav_policy.learn.augmentation import augmented, recoloured
from liqnav_policy.learn.heads import CfcHead
from liqnav_policy.learn.learner import Learner
from liqnav_policy.learn.networks import PaperPolicy
from liqnav_policy.learn.unroll import unroll
from liqnav_policy.paper_models import MODELS
from liqnav_policy.policy_file import Policy

BRIEF = {"window": 4, "shift": 200, "batch": 3, "epochs": 2}


def trainable(module):
    return sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)


@pytest.fixture(scope="module")
def data(paper_data):
    return Dataset(paper_data)


@pytest.fixture(scope="module")
def ideal(data):
    """Lessons through an encoder that makes no mistakes."""
    features = [np.column_stack([item.targets, np.ones(item.frames, np.float32)]) for item in data.episodes]
    return Lessons(data.episodes, Learner(0).encoder_weights(), features)


def test_the_parameter_counts_are_the_papers():
    liquid, lstm = PaperPolicy(MODELS["liquid"]), PaperPolicy(MODELS["lstm"])
    assert (trainable(liquid.encoder), trainable(liquid.head.cell), trainable(lstm.head)) == (103_652, 12_344, 308_004)
    assert liquid.encoder(torch.zeros(1, 3, 144, 256)).shape == (1, 1248)


@pytest.mark.parametrize(("steps", "batch"), [(1, 1), (2, 4), (3, 18), (20, 12)])
def test_unrolling_gives_the_outputs_and_gradients_of_stepping_the_cell(steps, batch):
    torch.manual_seed(steps)
    cell = CfcHead(9, 22222, None).cell.double()
    inputs, spans, start = (
        torch.rand(*shape).double() for shape in ((steps, batch, 9), (steps, batch, 1), (batch, 34))
    )
    state, outputs = start, []
    for step, span in zip(inputs, spans, strict=True):
        output, state = cell(step, state, span)
        outputs.append(output)
    results = (torch.stack(outputs), state), unroll(cell, inputs, spans, start)
    weights = [parameter for parameter in cell.parameters() if parameter.requires_grad]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(a.square().sum() + b.sum(), weights) for a, b in results))


@pytest.mark.parametrize("name", MODELS)
def test_each_model_exports_a_policy_that_steps_as_it_was_trained(tmp_path, data, name):
    cloning = Cloning(Lessons.end_to_end(data), override(MODELS[name], BRIEF | {"epochs": 1}), 0)
    cloning.run(tmp_path / "policy.onnx", "test")
    policy, network, (frames, dts, _) = (
        Policy(tmp_path / "policy.onnx"),
        cloning.cloner.network,
        data.episodes[0].clip(0, 5),
    )
    with torch.no_grad():
        features = network.eval().encoder(torch.from_numpy(frames).permute(0, 3, 1, 2) / 255)
        expected = network.over_window(features[:, None], torch.from_numpy(dts)[:, None, None])[:, 0]
    state = policy.initial_state()
    for frame, dt, wanted in zip(frames, dts, expected, strict=True):
        flown, state, *_ = policy.step({"image": frame, "dt": dt}, state)
        np.testing.assert_allclose(flown, wanted, atol=1e-4)
    feels_dt = not np.array_equal(*(policy.step({"image": frames[0], "dt": dt}, state).command for dt in (0.1, 1)))
    assert feels_dt == (name in ("liquid", "lstm-dt"))


def test_augmentation_spans_the_papers_ranges_and_is_the_same_through_a_window():
    torch.manual_seed(0)
    grey = augmented(torch.tensor([0.45, 0.55]).expand(2, 2000, 3, 1, 2))
    torch.testing.assert_close(grey[0], grey[1])
    brightness, contrast = grey[0, :, 0, 0].mean(1) - 0.5, grey[0, :, 0, 0].diff() / 0.1
    assert [brightness.min(), brightness.max(), contrast.min(), contrast.max()] == pytest.approx(
        [-0.4, 0.4, 0.6, 1.4], abs=0.01
    )
    saturation = (
        -augmented(torch.tensor([0.55, 0.5, 0.5]).view(3, 1, 1).expand(1, 2000, 3, 1, 1))[0, :, :2, 0, 0].diff() / 0.05
    )
    assert [saturation.min(), saturation.max()] == pytest.approx([0.6, 1.4], abs=0.01)


def test_recolouring_spans_the_papers_ranges_too():
    torch.manual_seed(0)
    pixels = np.tile(np.array([(118,) * 3, (138,) * 3, (138, 123, 123)], np.uint8), (2, 1000, 1, 1, 1))
    first, second = recoloured(pixels)[:, :, 0].astype(float)
    np.testing.assert_equal(first, second)
    brightness, contrast = first[:, :2, 0].mean(1) / 255 - 0.5, (first[:, 1, 0] - first[:, 0, 0]) / 20
    saturation = (first[:, 2, 0] - first[:, 2, 1]) / 15 / contrast
    assert [brightness.min(), brightness.max()] == pytest.approx([-0.4, 0.4], abs=0.01)
    assert [*np.quantile(contrast, [0.01, 0.99]), *np.quantile(saturation, [0.02, 0.98])] == pytest.approx(
        [0.6, 1.4] * 2, abs=0.07
    )


def test_the_quick_schedule_spends_its_frames_on_ever_longer_windows_and_none_on_a_held_out_episode(ideal):
    schedule = schedules.QuickSchedule(ideal, MODELS["liquid"], 0, 20_000)
    windows = [window for step in range(schedule.steps) for window in schedule.batch(step)]
    lengths = [window.end - window.start for window in windows]
    assert (sorted(lengths), lengths[0], lengths[-1]) == (lengths, 1, 64)
    assert sum(lengths) == pytest.approx(20_000, rel=0.02)
    assert {window.episode for window in windows} == set(range(4)) - ideal.held_out(MODELS["liquid"])
    assert all(window.start >= 0 and window.end <= ideal.episodes[window.episode].frames for window in windows)
    assert 0 < schedule.share(schedule.steps - 1) < 0.01 < schedule.share(0) < 0.1


def test_frames_are_the_same_whether_or_not_they_are_kept(data, monkeypatch):
    monkeypatch.setattr(lessons, "FRAMES_KEPT", data.episodes[0].frames + 1)
    taught = Lessons.end_to_end(data)
    (part,) = taught.parts([lessons.Window(number, 3, 6) for number in (0, 1, 0)], "cpu")
    np.testing.assert_equal(part.inputs, np.stack([data.episodes[n].clip(3, 6).frames for n in (0, 1, 0)], 1))
    assert list(taught._decoded) == [0]


@pytest.mark.parametrize("name", ["liquid", "lstm-dt"])
def test_the_quick_schedule_learns_from_pixels_and_exports_commands_in_their_own_units(tmp_path, monkeypatch, name):
    monkeypatch.setattr(schedules, "STAGES", [schedules.Stage(1, 4, 1)])
    monkeypatch.setattr(schedules, "WARM_UP_STEPS", 5)
    pictures, commands = np.zeros((2, 144, 256, 3), np.uint8), np.array([(0.2, 0, 0.03, 0.1), (0.05, 0, -0.03, -0.1)])
    pictures[0, :, :128, 0] = pictures[1, :, 128:, 2] = 255
    with write_dataset(tmp_path / "data") as writer:
        for number in range(6):
            writer.begin_episode("drawn")
            writer.add(pictures[number % 2], 0.3, commands[number % 2])
    Cloning(Lessons.end_to_end(Dataset(tmp_path / "data")), MODELS[name], 0, frames=240).run(tmp_path / "a.onnx", "")
    policy = Policy(tmp_path / "a.onnx")
    flown = [policy.step({"image": picture, "dt": 0.3}, policy.initial_state()).command for picture in pictures]
    np.testing.assert_allclose(flown, commands, atol=0.02)


def test_the_quick_schedule_is_the_default_and_resumes_and_takes_several_data_sets(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(schedules, "STAGES", [schedules.Stage(1, 2, 0.5), schedules.Stage(2, 1, 0.5)])
    monkeypatch.setattr("liqnav.cli.learning.cloning.QUICK_FRAMES", 8)
    rng, weights = np.random.default_rng(0), []
    for name in "ab":
        with write_dataset(tmp_path / name) as writer:
            for _ in range(2):
                writer.begin_episode(name)
                for dt in (0, 0.3, 0.5):
                    writer.add(rng.integers(0, 255, (144, 256, 3), np.uint8), dt, rng.random(4))
    options = "train", "--data", tmp_path / "a", tmp_path / "b", "--threads", 1, "-o"
    for name, stops in (("unbroken", [()]), ("resumed", [("--minutes", 1e-5), ()])):
        for stop in stops:
            report = command(capsys, *options, tmp_path / f"{name}.onnx", *stop)
        assert (report["frames"], report["steps"]) == (8, 4)
        weights.append(torch.load(report["checkpoint"])["network"])
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert "different frames" in refusal(capsys, *options, report["policy"], "--schedule", "paper")
    assert "different data" in refusal(capsys, *options, report["policy"], "--data", tmp_path / "a")

    begun = command(capsys, *options, tmp_path / "paper.onnx", "--epochs", 1)
    assert (begun["frames"], command(capsys, *options, begun["policy"], "--minutes", 1e-9)["planned_steps"]) == (
        None,
        300,
    )
    assert "different frames" in refusal(capsys, *options, begun["policy"], "--schedule", "quick")


def test_windows_are_64_long_and_16_apart_and_whole_episodes_are_held_out(ideal):
    assert (window_starts(112, 64, 16), window_starts(100, 64, 16), window_starts(30, 64, 16)) == (
        [0, 16, 32, 48],
        [0, 16, 32, 36],
        [0],
    )
    training, validation = ideal.split(MODELS["liquid"])
    assert {window.end - window.start for window in training + validation} == {64}
    assert {window.episode for window in training}.isdisjoint(window.episode for window in validation)


@pytest.mark.parametrize("name", ["liquid", "lstm-dt"])
def test_cloning_learns_the_experts_commands(ideal, name):
    cloning = Cloning(ideal, override(MODELS[name], {"learning_rate": 0.005, "units": 32}), 0)
    losses = [cloning.step() for _ in range(120)]
    assert np.mean(losses[-10:]) < 0.5 * np.concatenate([item.commands for item in ideal.episodes]).var(0).mean()


def test_a_stopped_run_goes_on_to_the_same_policy_and_refuses_another_recipe(tmp_path, capsys, paper_data):
    (config := tmp_path / "brief.yaml").write_text(json.dumps(BRIEF))
    options, weights = ("train", "--data", paper_data, "--config", config, "--threads", 1), []
    for name, stops in (("unbroken", [()]), ("resumed", [("--minutes", 1e-5), ("--epochs", 1), ()])):
        for stop in stops:
            report = command(capsys, *options, "-o", tmp_path / f"{name}.onnx", *stop)
        assert (report["steps"], len(report["losses"])) == (4, 2)
        weights.append(torch.load(report["checkpoint"])["network"])
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert "different seed; pass --restart" in refusal(capsys, *options, "-o", tmp_path / "resumed.onnx", "--seed", 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--model", "lstm"), "come at irregular intervals, and the model lstm is trained on a steady 3 Hz"),
        (("--model", "liquid-9hz"), "a steady 9 Hz (--rate 9)"),
        (("--wind", 0), "--wind cannot change a data set"),
        (("--frames", 9, "--epochs", 1), "--epochs does not go with the quick schedule"),
        (("--data", ".", "..", "--frozen-eye"), "takes one data set"),
        (("--data", "."), "not a data set"),
    ],
)
def test_a_data_set_that_does_not_match_is_refused_with_the_reason(tmp_path, capsys, paper_data, options, cause):
    assert cause in refusal(capsys, "train", "--data", paper_data, "-o", tmp_path / "policy.onnx", *options)


def test_a_bags_data_is_matched_by_its_measured_rate_and_has_no_labels_for_a_frozen_encoder(tmp_path):
    with write_dataset(tmp_path / "data") as writer:
        for _ in range(2):
            writer.begin_episode("bag")
            for dt in (0, 0.31, 0.35, 0.33):
                writer.add(np.zeros((144, 256, 3), np.uint8), dt, np.zeros(4))
    data = Dataset(tmp_path / "data")
    for name in ("liquid", "liquid-3hz", "lstm"):
        check_match(data, MODELS[name])
    with pytest.raises(InputError, match=r"intervals of 0.310 to 0.350 s, and the model liquid-9hz"):
        check_match(data, MODELS["liquid-9hz"])
    with pytest.raises(InputError, match="needs the targets' positions"):
        frozen_encoder.train_encoder(data)


def test_tuning_prunes_at_the_median_and_is_the_same_after_a_stop(tmp_path, ideal):
    search = Search(ideal, override(MODELS["liquid"], BRIEF | {"epochs": 5, "batch": 8}), seed=0, wave=4)
    unbroken = tune(search, 14, tmp_path / "unbroken", Workers(1))
    tune(search, 6, tmp_path / "resumed", Workers(1))
    journal = tmp_path / "resumed/trials.log"
    *earlier, _, last = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join([*earlier, last, last[:50]]))  # trial 5 finished before 4, and a kill cut that short
    released = json.loads((tmp_path / "resumed/study.json").read_text())
    del released["eye"]
    (tmp_path / "resumed/study.json").write_text(json.dumps(released))
    assert tune(search, 14, tmp_path / "resumed", Workers(1)) == unbroken
    pruned = [trial for trial in unbroken if trial["state"] == "pruned"]
    assert pruned
    for trial in pruned:
        earlier = [other for other in unbroken[: trial["number"] // 4 * 4] if other["state"] == "complete"]
        assert min(trial["losses"]) > np.median([other["losses"][len(trial["losses"]) - 1] for other in earlier])
    with pytest.raises(InputError, match="made with different seed"):
        tune(search._replace(seed=1), 14, tmp_path / "resumed", Workers(1))
    (tmp_path / "resumed/study.json").unlink()
    with pytest.raises(InputError, match=r"holds trials, and no study\.json"):
        tune(search._replace(seed=1), 14, tmp_path / "resumed", Workers(1))


def test_tune_writes_settings_that_train_takes(tmp_path, capsys, paper_data, monkeypatch):
    monkeypatch.setattr(frozen_encoder, "STEPS", 2)
    shared = ("--data", paper_data, "--frozen-eye", "--epochs", 1)
    best = command(capsys, "tune", *shared, "--model", "lstm-dt", "--trials", 2, "--workers", 1, "-o", tmp_path)["best"]
    report = command(capsys, "train", *shared, "--config", tmp_path / "best.yaml", "-o", tmp_path / "best.onnx")
    assert report["losses"] == best["losses"]
    assert Policy(report["policy"]).initial_state().shape == (1, 2 * best["params"]["units"])

    monkeypatch.setattr(frozen_encoder, "STEPS", 3)
    assert "different encoder" in refusal(
        capsys, "train", *shared, "--config", tmp_path / "best.yaml", "-o", report["policy"]
    )
    assert "different eye" in refusal(capsys, "tune", *shared, "--model", "lstm-dt", "-o", tmp_path)
