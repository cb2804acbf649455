import json

import numpy as np
import pytest
import torch

from helpers import liqnav
from liqnav.training import run
from liqnav.training.recipe import load_recipe
from liqnav.training.targets import Look, paint_target
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose
from liqnav_policy.learn.export import export_policy
from liqnav_policy.learn.learner import Episodes, Learner
from liqnav_policy.learn.network import Decision
from liqnav_policy.policy_file import Policy
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.targets import target_splats


@pytest.fixture
def tiny(room_file):
    counts = {"views_per_scene": 4, "perception_steps": 4, "perception_batch": 4, "dagger_rounds": 2}
    return counts | {"episodes_per_round": 3, "episode_frames": 6, "decision_steps": 2, "scenes": [str(room_file)]}


def test_the_policy_file_computes_what_torch_does(tmp_path):
    rng, learner = np.random.default_rng(0), Learner(0)
    learner.learn_to_see(rng.integers(256, size=(4, 72, 128, 3), dtype=np.uint8), np.ones((4, 3)), np.ones(4), 0.5)
    export_policy(learner.network, tmp_path / "policy.onnx", {})
    policy = Policy(tmp_path / "policy.onnx")
    state, torch_state = policy.initial_state(), torch.zeros(1, 34)
    for dt in (0.0, 0.03, 0.4, 2.5):
        image = rng.integers(256, size=(144, 256, 3), dtype=np.uint8)
        command, state = policy.step(image, dt, state)
        with torch.no_grad():
            expected, torch_state = learner.network(torch.from_numpy(image[None]), torch.tensor([[dt]]), torch_state)
        np.testing.assert_allclose(command, expected[0], atol=1e-5)
        np.testing.assert_allclose(state, torch_state, atol=1e-5)


@pytest.mark.parametrize("batch", [2, 4, 12, 18])  # a batch as wide as a layer is where a wrong shape goes unnoticed
def test_each_row_of_a_batch_gets_its_own_dt(batch):
    torch.manual_seed(0)
    decision, dts = Decision(), torch.linspace(0.1, 1, batch)[:, None]
    features, state = torch.randn(1, 5), torch.randn(1, 34)
    together, _ = decision(features.expand(batch, -1), dts, state.expand(batch, -1))
    alone = torch.cat([decision(features, dt[None], state)[0] for dt in dts])
    torch.testing.assert_close(together, alone)
    assert (together.diff(dim=0).abs().amax(1) > 1e-4).all()


def test_the_cfc_learns_all_four_axes():
    rng, learner = np.random.default_rng(0), Learner(0)
    features, dts = rng.uniform(-1, 1, (4, 64, 5)), rng.uniform(0.1, 1, (4, 64, 1))
    learner.remember(Episodes(features, dts, 0.15 * features[..., :4]))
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


def test_train_goes_from_nothing_to_a_policy_and_never_overwrites_another_runs_checkpoint(tmp_path, tiny):
    (tmp_path / "tiny.yaml").write_text(json.dumps(tiny))
    done = liqnav("train", "--config", "tiny.yaml", "--seed", 7, "--json", cwd=tmp_path)
    written = json.loads(done.stdout)
    assert "learning to see" in done.stderr
    assert Policy(written["policy"]).metadata["command"] == "liqnav train --config tiny.yaml --seed 7 --json"

    out = tmp_path / "out/liquid.onnx"
    with pytest.raises(InputError, match="different seed; pass --restart"):
        run.Training(load_recipe(**tiny), out)
    run.checkpoint_path(out).write_bytes(run.checkpoint_path(out).read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged one; pass --restart"):
        run.Training(load_recipe(**tiny), out)
    assert run.Training(load_recipe(**tiny), out, restart=True).steps_done == 0
