import copy
import json
import subprocess
import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from helpers import command
from liqnav.evaluation.runs import evaluate
from liqnav.evaluation.saliency import Given, saliency
from liqnav.training.balls.recipe import load_recipe
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.errors import InputError
from liqnav_policy.learn.networks import LiquidPolicy, PaperPolicy, export_network
from liqnav_policy.paper_models import Model
from liqnav_policy.pilot import Pilot
from liqnav_policy.policy_file import PROVIDERS, SHIPPED_POLICY, Policy
from liqnav_sim.settings import HARD, sim_settings
from liqnav_sim.world import World


@pytest.fixture(scope="module")
def policy():
    return Policy()


@pytest.fixture(scope="module")
def seen(small_room):
    return World(sim_settings(), small_room).observation(["image"])


def test_the_shipped_policy_records_its_camera_and_was_trained_on_generated_scenes_by_the_default_recipe(policy):
    recipe = json.loads(policy.metadata["recipe"])
    assert (policy.metadata["format_version"], policy.metadata["command"], policy.initial_state().size) == (
        "1",
        "liqnav train",
        34,
    )
    assert json.loads(policy.metadata["camera"])["fx"] == 194
    assert load_recipe(**recipe) == load_recipe()
    assert {name.split(":")[0] for name in recipe["scenes"]} == {"hall", "outdoor"}


@pytest.mark.parametrize(
    ("scene", "changes"),
    [
        ("hall", {}),
        ("flat", {}),
        ("flat", {"target_shape": "disc", "red": (0.7, 0.2, 0.25), "blue": (0.2, 0.45, 0.7), "airframe": "heavy"}),
        ("flat", {"irregular": True, "mount": "body"}),
    ],
)
def test_the_shipped_policy_flies_pairs(request, policy, scene, changes):
    score = evaluate(World(sim_settings(task="pair", **changes), request.getfixturevalue(scene)), policy, 8)
    assert score["passed"] >= 14
    assert score["failed"] <= 1


def test_with_no_target_from_the_start_the_shipped_policy_holds_exactly_still(policy, flat):
    world, still = World(sim_settings(), flat), 0
    for run in range(20):
        world.reset(0, run)
        pilot, image = Pilot(policy), world.renderer.render(POLICY_CAMERA, world.rig.main.pose(world.state)).rgb
        still += not np.any([pilot.command({"image": image}, frame * 333_000_000) for frame in range(10)])
    assert still >= 18


def test_the_shipped_policy_flies_with_every_disturbance_on(policy, hall):
    assert evaluate(World(sim_settings(HARD, task="pair"), hall), policy, 8)["passed"] >= 12


def test_saliency_peaks_on_the_target_and_makes_a_video(policy, small_room, room_file, tmp_path, capsys):
    world = World(sim_settings(starts="uniform"), small_room)
    for run in range(3):
        world.reset(0, run)
        heat = saliency(policy, Given(world.observation(policy.inputs), policy.initial_state()))
        column, row = POLICY_CAMERA.project(world.task.offsets(world.states)[0]).astype(int)
        assert heat[row, column] > 0.6 * heat.max() > 10 * np.median(heat)
    options = ("--scene", room_file, "--up", "+z", "--targets", 1, "--rate", 1, "-o", tmp_path / "looks.mp4")
    report = command(capsys, "saliency", *options)
    assert cv2.VideoCapture(report["files"][0]).get(cv2.CAP_PROP_FRAME_COUNT) == report["frames"] > 4


def test_the_pilot_takes_dt_from_stamps_and_starts_afresh_when_time_jumps(policy, seen):
    pilot, second = Pilot(policy), 1_000_000_000
    first = pilot.command(seen, 5 * second)
    assert pilot.dt == 0
    following = pilot.command(seen, 5 * second + second // 4)
    assert pilot.dt == 0.25
    assert following != first
    assert pilot.command(seen, 5 * second + second // 4) == following
    assert pilot.command(seen, second) == first
    assert pilot.command(seen, 20 * second) == first


def test_every_graph_casts_its_image_first_as_tensorrt_needs(tmp_path):
    paper = PaperPolicy(Model(name="liquid", learning_rate=1e-3, decay=1))
    export_network(LiquidPolicy(), tmp_path / "ours.onnx", {})
    export_network(paper, tmp_path / "paper.onnx", {})
    for path in (SHIPPED_POLICY, tmp_path / "ours.onnx", tmp_path / "paper.onnx"):
        assert [node.op_type for node in onnx.load(path).graph.node if "image" in node.input] == ["Cast"]


def test_the_shipped_policy_is_the_released_file_with_two_nodes_exchanged(policy, seen, tmp_path):
    model = onnx.load(SHIPPED_POLICY)
    cast, transpose, pool = map(copy.deepcopy, model.graph.node[:3])
    transpose.input[0], cast.input[0], pool.input[0] = "image", transpose.output[0], cast.output[0]
    for node, released in zip(model.graph.node, (transpose, cast, pool), strict=False):
        node.CopyFrom(released)
    model.metadata_props.pop()
    onnx.save(model, tmp_path / "released.onnx")
    released = Policy(tmp_path / "released.onnx")
    assert (policy.flew_as(released.sha256), policy.flew_as("0" * 64)) == (True, False)
    assert Pilot(released).command(seen, 0) == Pilot(policy).command(seen, 0)


@pytest.mark.parametrize(
    ("faults", "flies"),
    [
        ({}, "tensorrt"),
        ({"tensorrt": "opening"}, "cuda"),
        ({"tensorrt": "running"}, "cuda"),
        ({"tensorrt": "running", "cuda": "opening"}, "cpu"),
        ({"tensorrt": "falling back", "cuda": "running"}, "cpu"),
    ],
)
def test_auto_takes_the_next_provider_when_one_fails(monkeypatch, seen, faults, flies):
    class Session(onnxruntime.InferenceSession):
        """On the CPU, whatever it claims."""

        def __init__(self, path, options, providers):
            self.claimed, self.fault = providers, {PROVIDERS[name]: f for name, f in faults.items()}.get(providers[0])
            if self.fault == "opening":
                raise RuntimeError("no device")
            super().__init__(path, options, providers[-1:])

        def get_providers(self):
            return self.claimed[self.fault == "falling back" :]

        def run(self, *arguments):
            if self.fault == "running":
                raise RuntimeError("no engine")
            return super().run(*arguments)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(PROVIDERS.values()))
    policy = Policy(provider="auto")
    assert (policy.provider, any(Pilot(policy).command(seen, 0))) == (PROVIDERS[flies], True)
    for name in faults:
        with pytest.raises(InputError, match=f"provider: {name} did not start"):
            Policy(provider=name)


def test_onnx_runtime_keeps_no_device_id_to_report_with(tmp_path):
    program = "from liqnav_policy.policy_file import Policy; Policy()"
    subprocess.run([sys.executable, "-c", program], env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []


def rename_input(model):
    model.graph.input[1].name = "elapsed"
    model.graph.node.insert(0, onnx.helper.make_node("Identity", ["elapsed"], ["dt"]))


def float_image(model):
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT


def metadata(**values):
    return lambda model: onnx.helper.set_model_props(model, values)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (rename_input, "its input 'elapsed' is not one of image"),
        (float_image, r"image is tensor\(float\) .* must be tensor\(uint8\)"),
        (metadata(format_version="3"), "format version 3"),
        (metadata(camera='{"width":128,"height":72,"fx":90,"fy":90,"cx":64,"cy":36}'), r"must be .*\[1, 72, 128"),
        (metadata(camera="{"), "camera metadata is damaged"),
    ],
)
def test_a_wrong_policy_is_refused_with_the_reason(tmp_path, change, cause):
    model = onnx.load(SHIPPED_POLICY)
    change(model)
    onnx.save(model, tmp_path / "wrong.onnx")
    with pytest.raises(InputError, match=f"wrong.onnx: .*{cause}"):
        Policy(tmp_path / "wrong.onnx")
