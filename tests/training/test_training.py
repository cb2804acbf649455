import json
import shutil

import numpy as np
import pytest
import torch

from helpers import command, room, write_ply
from liqnav.training.balls import run
from liqnav.training.balls.fleet import Fleet, frame_intervals
from liqnav.training.balls.frames import FramePainter
from liqnav.training.balls.practice import JUDGED_PER_FRAME, Practice
from liqnav.training.balls.recipe import load_recipe
from liqnav.training.balls.targets import HALF_SIZE, Look, paint_target
from liqnav.training.balls.views import Views
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose
from liqnav_policy.learn.encoders import Sightings
from liqnav_policy.learn.learner import Learner, Rollouts
from liqnav_policy.learn.muon import orthogonalised
from liqnav_policy.learn.networks import LiquidPolicy, export_network
from liqnav_policy.policy_file import Policy
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.targets import target_splats
from liqnav_sim.tasks.episodes import Episodes
from liqnav_sim.vehicle.airframe import SHIPPED


@pytest.fixture
def tiny(room_file):
    counts = {"views_per_scene": 4, "perception_steps": 4, "perception_batch": 4, "dagger_rounds": 2}
    return counts | {"episodes_per_round": 3, "episode_frames": 6, "decision_steps": 2, "scenes": [str(room_file)]}


def test_the_policy_file_computes_what_torch_does(tmp_path):
    rng, learner = np.random.default_rng(0), Learner(0)
    learner.learn_to_see(rng.integers(256, size=(4, 72, 128, 3), dtype=np.uint8), np.ones((4, 3)), np.ones(4), 0.5)
    export_network(learner.network, tmp_path / "policy.onnx", {})
    policy = Policy(tmp_path / "policy.onnx")
    state, torch_state, network = policy.initial_state(), torch.zeros(1, 34), learner.network.eval()
    for dt in (0.0, 0.03, 0.4, 2.5):
        image = rng.integers(256, size=(144, 256, 3), dtype=np.uint8)
        command, state, *_ = policy.step({"image": image, "dt": dt}, state)
        with torch.no_grad():
            expected, torch_state = network(torch.from_numpy(image[None]), torch.tensor([[dt]]), torch_state)
        np.testing.assert_allclose(command, expected[0], atol=1e-5)
        np.testing.assert_allclose(state, torch_state, atol=1e-5)


@pytest.mark.parametrize("batch", [2, 4, 12, 18])  # a batch as wide as a layer is where a wrong shape goes unnoticed
def test_each_row_of_a_batch_gets_its_own_dt(batch):
    torch.manual_seed(0)
    head, dts = LiquidPolicy().head, torch.linspace(0.1, 1, batch).view(1, batch, 1)
    features, state = torch.randn(1, 1, 5), torch.randn(1, 34)
    together = head(features.expand(1, batch, -1), dts, state.expand(batch, -1))[0][0]
    alone = torch.cat([head(features, dt, state)[0][0] for dt in dts.split(1, 1)])
    torch.testing.assert_close(together, alone)
    assert (together.diff(dim=0).abs().amax(1) > 1e-4).all()


def test_the_cfc_learns_all_four_axes():
    rng, learner = np.random.default_rng(0), Learner(0)
    features, dts = rng.uniform(-1, 1, (4, 64, 5)), rng.uniform(0.1, 1, (4, 64, 1))
    learner.remember(Rollouts(features, dts, 0.15 * features[..., :4]))
    for step in range(250):
        learner.learn_to_decide(rng, 64, step / 250)
    commands, _ = learner.decide(features[0], dts[0], None)
    assert np.abs(commands - 0.15 * features[0, :, :4]).mean(0).max() < 0.02


@pytest.mark.parametrize("offset", [(0.5, 0, 0), (0.45, 0.28, -0.1), (1.5, -0.6, 0.4)])
def test_a_painted_target_covers_the_pixels_that_a_rendered_one_does(offset):
    rendered = CpuRenderer(target_splats((1, 1, 1)).transformed(np.eye(3), offset)).render(POLICY_CAMERA, Pose())
    covered = np.isfinite(rendered.depth).reshape(72, 2, 128, 2).mean((1, 3))
    frame = np.zeros((72, 128, 3), np.uint8)
    paint_target(frame, np.array(offset), Look(np.full(3, 255.0), None, np.eye(3)[2], 1, 0, 1, 1))
    assert np.abs(frame[..., 0] / 255 - covered).sum() < 0.17 * covered.sum()


@pytest.mark.parametrize("stop_after", [2, 5, 8])
def test_a_resumed_run_writes_the_same_policy_as_an_unbroken_one(tmp_path, tiny, monkeypatch, stop_after):
    recipe, save = load_recipe(**tiny), run.Training._save
    run.Training(recipe, tmp_path / "unbroken.onnx").run()

    def save_then_die(training):
        save(training)
        if training.steps_done == stop_after:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run, "CHECKPOINT_INTERVAL", 0)
        patch.setattr(run.Training, "_save", save_then_die)
        with pytest.raises(KeyboardInterrupt):
            run.Training(recipe, tmp_path / "resumed.onnx").run()
    assert not (tmp_path / "resumed.onnx").exists()
    resumed = run.Training(recipe, tmp_path / "resumed.onnx")
    assert resumed.steps_done == stop_after
    resumed.run()
    assert (tmp_path / "resumed.onnx").read_bytes() == (tmp_path / "unbroken.onnx").read_bytes()


def test_train_goes_from_nothing_to_a_policy_and_never_overwrites_another_runs(tmp_path, tiny, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.yaml").write_text(json.dumps(tiny))
    written = command(capsys, "train", "--config", "tiny.yaml", "--seed", 7)
    assert Policy(written["policy"]).metadata["command"] == "liqnav train --config tiny.yaml --seed 7 --json"

    out = tmp_path / "out/liquid.onnx"
    with pytest.raises(InputError, match="different seed; pass --restart"):
        run.Training(load_recipe(**tiny), out)
    run.checkpoint_path(out).write_bytes(run.checkpoint_path(out).read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged one; pass --restart"):
        run.Training(load_recipe(**tiny), out)
    before = {path.read_bytes() for path in out.parent.iterdir()}
    restarted = run.Training(load_recipe(**tiny), out, restart=True)
    assert restarted.steps_done == 0
    restarted.run()
    assert "learning to see" in capsys.readouterr().err
    assert {path.read_bytes() for path in out.parent.glob("earlier/*/*")} == before
    assert Policy(out).metadata["seed"] == "0"


@pytest.mark.parametrize("records_content", [True, False], ids=["", "as released"])
def test_training_goes_on_only_from_the_same_scenes_and_airframes(tmp_path, tiny, records_content):
    scene = write_ply(tmp_path / "room.ply", room((1, 1, 1)))
    airframe = shutil.copy(SHIPPED / "heavy.yaml", tmp_path / "mine.yaml")
    recipe, out = load_recipe(**tiny | {"scenes": [str(scene)], "airframes": [str(airframe)]}), tmp_path / "a.onnx"
    begun = run.Training(recipe, out)
    begun.steps_done = 3
    begun._save()
    if not records_content:
        stored = torch.load(run.checkpoint_path(out))
        del stored["notes"]["content"]
        torch.save(stored, run.checkpoint_path(out))
    assert run.Training(recipe, out).steps_done == 3
    if records_content:
        moved = str(shutil.copy(scene, tmp_path / "moved.ply"))
        assert run.Training(recipe.model_copy(update={"scenes": (moved,)}), out).steps_done == 3
    airframe.write_text(airframe.read_text().replace("mass: ", "mass: 0.01 #"))
    with pytest.raises(
        InputError, match="different airframes; pass --restart" if records_content else "mine.yaml held"
    ):
        run.Training(recipe, out)
    write_ply(scene, room((1, 1, 2)))
    with pytest.raises(InputError, match="different scenes, airframes" if records_content else "room.ply held"):
        run.Training(recipe, out)


def test_a_run_that_takes_anothers_encoder_keeps_it_and_learns_its_own_cfc(tmp_path, tiny):
    first = run.Training(load_recipe(**tiny), tmp_path / "first.onnx")
    first.run()
    second = run.Training(load_recipe(**tiny, seed=1), tmp_path / "second.onnx", encoder=run.checkpoint_path(first.out))
    second.run()
    ours, theirs = first.learner.network, second.learner.network
    torch.testing.assert_close(ours.encoder.state_dict(), theirs.encoder.state_dict(), rtol=0, atol=0)
    assert not torch.equal(ours.head.sensory[0].weight, theirs.head.sensory[0].weight)
    assert (
        run.Training(second.recipe, second.out, encoder=run.checkpoint_path(first.out)).steps_done == second.steps_done
    )
    first.learner = Learner(2)
    first._save()
    with pytest.raises(InputError, match="different encoder"):
        run.Training(second.recipe, second.out, encoder=run.checkpoint_path(first.out))


def test_taking_the_encoder_of_the_same_recipe_and_seed_writes_the_same_policy(tmp_path, tiny):
    run.Training(load_recipe(**tiny), first := tmp_path / "first.onnx").run()
    run.Training(load_recipe(**tiny), second := tmp_path / "second.onnx", encoder=run.checkpoint_path(first)).run()
    assert first.read_bytes() == second.read_bytes()


def test_of_two_sure_sightings_the_nearer_is_the_target_and_a_doubtful_one_is_not():
    logits, estimates = torch.full((1, 145), -10.0), torch.zeros(1, 4, 144)
    logits[0, [20, 90, 130, 144]] = torch.tensor([12.0, 5.0, -1.0, 0.0])
    estimates[0, 2, [20, 90, 130]] = torch.tensor([1.0, 0.9, 0.0])
    assert Sightings(logits, estimates).pooled()[0, 2] == pytest.approx(0.9)


def test_a_practice_vehicle_moves_alike_however_its_time_is_cut_into_frames():
    def after_a_second(command, frames, parts):
        fleet = Fleet(np.random.default_rng(0), load_recipe(wind=0), 20)
        for _ in range(frames):
            list(fleet.fly(np.tile(command, (20, 1)), np.full(20, 1 / frames), parts))
        return np.hstack([fleet.vehicles.pose, fleet.vehicles.velocity])

    straight, turning = (0.3, -0.1, 0.2, 0), (0.3, -0.1, 0.2, 0.4)
    np.testing.assert_allclose(after_a_second(straight, 1, 1), after_a_second(straight, 20, 1), atol=1e-9)
    slow, quick = after_a_second(turning, 1, JUDGED_PER_FRAME), after_a_second(turning, 20, JUDGED_PER_FRAME)
    np.testing.assert_allclose(slow[:, 2:], quick[:, 2:], atol=1e-9)
    np.testing.assert_allclose(slow[:, :2], quick[:, :2], atol=1e-3)  # an arc is flown as chords
    assert ((slow[:, :4] / turning)[:, [0, 2, 3]] > 0.1).all()


@pytest.mark.parametrize("yaw_sign", [1, -1], ids=["as it is", "turning the wrong way"])
def test_the_real_judge_passes_the_experts_practice_flights(monkeypatch, yaw_sign):
    begun, begin = [], Episodes.begin

    def note(episodes, index, *others):
        start = begin(episodes, index, *others)
        begun.append(episodes.latest[index])
        return start

    monkeypatch.setattr(Episodes, "begin", note)
    rng = np.random.default_rng(0)
    practice, intervals = Practice(rng, load_recipe(episodes_per_round=24)), frame_intervals(rng, 24)
    for _ in range(128):
        practice.fly(practice.labels() * (1, 1, 1, yaw_sign), next(intervals)[:, 0])
    passed, failed = sum(episode.passed for episode in begun), sum(episode.failed for episode in begun)
    assert passed > 48 + 20 * failed if yaw_sign == 1 else failed > 24 + 20 * passed


@pytest.mark.parametrize("shape", [(16, 27), (32, 144), (48, 432)])
def test_a_muon_step_keeps_the_gradients_directions_and_evens_their_lengths(shape):
    rng = np.random.default_rng(0)
    for scale in (1e-3, 1, 1e3):
        gradient = scale * rng.normal(size=shape) * rng.uniform(0.2, 1, (shape[0], 1))
        left, _, right = np.linalg.svd(gradient, full_matrices=False)
        lengths = left.T @ orthogonalised(torch.tensor(gradient)).numpy() @ right.T
        np.testing.assert_allclose(lengths, np.diag(np.diag(lengths)), atol=1e-6)
        np.testing.assert_allclose(np.diag(lengths), 0.95, atol=0.3)


@pytest.mark.parametrize("count", [60, 61])
def test_every_label_of_a_batch_points_at_its_colour_in_mirrored_frames_too(count, monkeypatch):
    monkeypatch.setattr("liqnav.training.balls.frames.RENDERED_SHARE", 0)
    monkeypatch.setattr(FramePainter, "scenery", lambda *_: np.full((72, 128, 3), 90, np.uint8))
    painter = FramePainter(Views(*[np.empty(0)] * 4), load_recipe(clutter=0, colour_cast=0))
    batch, agree = painter.labelled_batch(np.random.default_rng(0), count), []
    assert len(batch.image) == count
    for frame, index in np.argwhere(batch.turns):
        column, row = HALF_SIZE.project(batch.offsets[frame, index]).astype(int)
        if 0 <= column < 128 and 0 <= row < 72:
            red, _, blue = batch.image[frame, row, column].astype(int)
            agree.append(np.sign(red - blue) == batch.turns[frame, index])
    assert len(agree) > 2 * count
    assert np.mean(agree) > 0.97  # a highlight is white
