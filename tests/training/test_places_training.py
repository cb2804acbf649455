import json
from pathlib import Path

import numpy as np
import pytest
import torch

from helpers import block, command, refusal, write_ply
from liqnav.training.places import run, things, views
from liqnav.training.places.building import Building
from liqnav.training.places.practice import Practice
from liqnav.training.places.recipe import load_places_recipe
from liqnav.training.places.run import PlacesTraining
from liqnav_core.geometry import Pose
from liqnav_policy.learn.looks import Looks, restyled
from liqnav_policy.learn.places_learner import PlacesLearner
from liqnav_policy.policy_file import Policy
from liqnav_sim.render.cpu import SplatObject
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.scene import load_scene
from liqnav_sim.splats.cloud import Splats

BRIEF = {"views": 300, "seeing_steps": 3, "batch": 32, "rounds": 2, "vehicles": 9, "frames": 32, "flying_steps": 2}
PERSON = PackedSplats(block((0, 0, 0), (0.4, 0.4, 1.8), 0.2)), 0.3, 1.8
SCENE = """version: 1
splats: scan.ply
places: [{name: coin café, x: -2, y: 0, z: 1.2}, {name: <i>$5</i>, x: 2, y: 0, z: 1.2}]
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Two places, with a wall between them that is open at +y."""
    parts = [block((0, 0, 0), (7, 5, 3), 0.2), block((0, -0.7, 0), (0.2, 3.6, 3))]
    write_ply((folder := tmp_path_factory.mktemp("halves")) / "scan.ply", Splats.join(parts))
    (folder / "scene.yaml").write_text(SCENE, "utf-8")
    return str(folder)


@pytest.fixture(autouse=True)
def small_surroundings(monkeypatch, scene):
    threads = torch.get_num_threads()
    for module in (run, views):
        monkeypatch.setattr(module, "OTHER_BUILDINGS", (scene, scene))
    monkeypatch.setattr(things, "_models", lambda _: [PERSON])
    yield
    torch.set_num_threads(threads)


def test_the_table_leads_round_the_wall_in_the_heading_frame(scene):
    learner = PlacesLearner(Building(load_scene(scene), 0.06).chart(), "cfc", 0.8, 0)
    poses = np.array([(-1, -1, 1.2, 0), (-1, -1, 1.2, np.pi / 2), (1.7, 0, 1.2, 0), (1.7, 0, 0.7, 0)])
    seen = np.column_stack([poses[:, :3], np.cos(poses[:, 3]), np.sin(poses[:, 3]), np.ones((4, 2)), np.zeros((4, 5))])
    seen, dt = seen.astype(np.float32), np.zeros((4, 1), np.float32)
    near = learner.cues(seen, np.ones(4, np.int64), seen, np.zeros((4, 4)), dt)[:, :3]
    assert near[0, 1] > 0.4 > abs(near[0, 0])
    assert near[1] == pytest.approx([near[0, 1], -near[0, 0], near[0, 2]], abs=1e-5)
    assert near[2] == pytest.approx([0.3, 0, 0], abs=0.03)
    assert near[3, 2] > 0.3


def test_the_encoder_learns_its_pose_and_to_tell_another_building(scene):
    training = PlacesTraining(load_places_recipe(change=0), scene, Path(scene, "unused.onnx"), 1)
    rng, learner = np.random.default_rng(0), training.learner
    poses, pictures = (
        np.hstack([training.building.poses(rng, 32), rng.integers(2, size=(32, 4))]),
        rng.integers(0, 255, (32, 9, 16, 4), np.uint8).repeat(4, 1).repeat(4, 2),
    )
    poses[:4] = np.nan
    for step in range(50):
        learner.learn_to_see(pictures, poses, 0, step / 50)
    seen = learner.see(pictures, 0)
    assert np.median(np.linalg.norm(seen[4:, :3] - poses[4:, :3], axis=1)) < 0.2
    assert np.median(seen[4:, 3] * np.cos(poses[4:, 3]) + seen[4:, 4] * np.sin(poses[4:, 3])) > 0.99
    assert seen[:4, 7].min() > 0.5 > seen[4:, 7].max()
    assert np.mean((seen[4:, 8:] > 0.5) == poses[4:, 4:]) > 0.95


def test_the_teacher_steps_round_what_stands_in_its_way_and_flies_over_what_is_low():
    rng, count = np.random.default_rng(0), 200
    centres, tops = np.column_stack([np.full(count, 3), rng.uniform(-0.5, 0.5, count)]), rng.choice([0.7, 1.8], count)
    standing = [
        [things.Thing(SplatObject(PERSON[0], Pose.level((*at, 0), 0)), 0.3, top)]
        for at, top in zip(centres, tops, strict=True)
    ]
    poses, velocity, nearest = np.tile([0, 0, 1.2, 0], (count, 1)), np.zeros((count, 2)), np.full(count, np.inf)
    for _ in range(120):
        lanes = things.blocked_lanes(poses, standing)
        velocity += 0.25 * (
            things.swerved(np.tile([0.8, 0, 0, 0], (count, 1)), lanes, velocity[:, 1], np.ones(count))[:, :2] - velocity
        )
        poses[:, :2] += 0.1 * velocity
        nearest = np.minimum(nearest, np.linalg.norm(poses[:, :2] - centres, axis=1))
    assert poses[:, 0].min() > 5
    assert nearest[tops > 1].min() > 0.5
    assert not poses[tops < 1, 1].any()


def test_no_thing_is_taught_as_in_the_way_from_behind_a_wall(scene):
    rng, space, pose = np.random.default_rng(0), load_scene(scene).free_space, np.array([-1.2, -1, 1.2, 0])
    drawn = [thing.shown.pose.position for _ in range(300) for thing in things.things_ahead(rng, space, pose, 2)]
    near = [x for x, y, _ in drawn if np.hypot(x + 1.2, y + 1) < 2.5 and y < 1]
    assert len(near) > 20
    assert max(near) < 0


def test_a_rough_position_will_do_only_far_off_and_where_the_way_is_the_same(scene):
    training = PlacesTraining(load_places_recipe(vehicles=3), scene, Path(scene, "unused.onnx"), 1)
    practice = Practice(
        np.random.default_rng(0), training.recipe, training.building, training._other, training._cameras
    )
    practice.places[:] = 1
    true, sighted = np.tile([-0.8, -1.5, 1.2], (3, 1)), np.array([(-0.8, -0.5, 1.2)] * 2 + [(0.6, -1.5, 1.2)])
    assert practice._is_near_enough(sighted, true, np.array([2, 0.5, 2])).tolist() == [True, False, False]


def test_clouds_change_what_is_far_and_leave_what_is_near():
    pictures, generator = torch.full((8, 36, 64, 4), 100, dtype=torch.uint8), torch.Generator().manual_seed(0)
    pictures[:, :18, :, 3], pictures[:, 18:, :, 3] = 255, 0
    looks = Looks.drawn(8, 0, generator)._replace(dapple=Looks.drawn(8, 1, generator).dapple)
    images = restyled(pictures, looks, generator)
    assert images[:, :, :18].std() > 0.03
    torch.testing.assert_close(images[:, :, 18:], torch.full((8, 3, 18, 64), 100 / 255))


def test_training_writes_a_policy_and_a_map_and_resumes_to_the_same_file(scene, tmp_path, capsys, monkeypatch):
    (config := tmp_path / "brief.yaml").write_text(json.dumps(BRIEF))
    options = "train", "--task", "places", "--scene", scene, "--config", config, "--threads", 1
    made = command(capsys, *options, "-o", tmp_path / "whole.onnx")
    assert made["places"] == ["coin café", "<i>$5</i>"]
    assert Path(made["map"]).stat().st_size > 10_000
    assert made["poor_spots"][0]["area"] > 10

    monkeypatch.setattr(run, "CHECKPOINT_INTERVAL", 0)
    for stage, last in (("_seeing_step", 2), ("_round", 1)):
        with monkeypatch.context() as patch:
            real, calls = getattr(PlacesTraining, stage), iter(range(last))
            patch.setattr(PlacesTraining, stage, lambda *each, real=real, calls=calls: (next(calls), real(*each))[1])
            with pytest.raises(StopIteration):
                PlacesTraining(load_places_recipe(config), scene, tmp_path / "broken.onnx", 1).run()
    command(capsys, *options, "-o", tmp_path / "broken.onnx")
    whole, broken = Policy(tmp_path / "whole.onnx"), Policy(tmp_path / "broken.onnx")
    assert (whole.inputs, whole.declared.places) == (("image", "place", "dt"), tuple(made["places"]))
    observation = {"image": np.random.default_rng(0).integers(0, 255, (72, 128, 3), np.uint8), "place": 1, "dt": 0.1}
    np.testing.assert_equal(*(tuple(each.step(observation, each.initial_state())) for each in (whole, broken)))
    assert 0 < whole.step(observation, whole.initial_state()).lost < 1

    assert "different seed" in refusal(capsys, *options, "--seed", 1, "-o", tmp_path / "whole.onnx")
    flight = "fly", "--task", "places", "--scene", scene, "--policy", tmp_path / "whole.onnx", "-o", tmp_path / "flight"
    assert "only 'coin café', '<i>$5</i>'" in refusal(capsys, *flight, "--to", "attic")
    assert command(capsys, *flight, "--to", "<i>$5</i>", "--seconds", 1, "--video-size", 64, 32)["outcome"] != "passed"


def test_minutes_are_planned_once_and_another_head_takes_over_the_encoder(scene, tmp_path, monkeypatch):
    recipe, clock = load_places_recipe(**BRIEF), iter(np.arange(0, 1e6, 0.25).tolist())
    monkeypatch.setattr(run, "TRIAL_VIEWS", 128)
    monkeypatch.setattr(run, "time", type("Clock", (), {"monotonic": staticmethod(lambda: next(clock))}))
    (first := PlacesTraining(recipe, scene, tmp_path / "a.onnx", 1, minutes=2))._plan()
    planned = first.recipe
    seconds = planned.views * 0.25 / 256 + planned.seeing_steps * 0.25 / 8 + planned.rounds * (0.25 + 2 * 0.25 / 8)
    assert 95 < seconds < 120
    assert PlacesTraining(recipe, scene, tmp_path / "a.onnx", 1, minutes=2).recipe == planned != recipe

    (donor := PlacesTraining(recipe, scene, tmp_path / "b.onnx", 1))._learn_to_see()
    other = load_places_recipe(**BRIEF, head="gru", picture=False)
    (taker := PlacesTraining(other, scene, tmp_path / "c.onnx", 1, encoder=tmp_path / "b.onnx.checkpoint")).run()
    assert torch.equal(taker.learner.network.encoder.readout.weight, donor.learner.network.encoder.readout.weight)
    blind, observation = Policy(tmp_path / "c.onnx"), {"place": 0, "dt": 0.1}
    pictures = np.random.default_rng(0).integers(0, 255, (2, 72, 128, 3), np.uint8)
    np.testing.assert_equal(
        *(blind.step(observation | {"image": each}, blind.initial_state()).command for each in pictures)
    )
