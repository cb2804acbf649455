"""Policies with other inputs: their files, Python objects, and how topics are made into their observations."""

import math
from types import SimpleNamespace as Message

import numpy as np
import onnx
import pytest
import torch

import liqnav
from helpers import command, refusal
from liqnav_policy.images import decode_depth
from liqnav_policy.pairing import Pairing
from liqnav_policy.readings import Readings

CAMERA = liqnav.Camera.from_fov(16, 12, 90)
MS = 1_000_000


class Everything(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.places, self.cell = torch.nn.Embedding(2, 3), torch.nn.GRUCell(18, 5)

    def forward(self, image, depth, goal, place, velocity, imu, dt, state):
        pictures = [image.float().flatten(1).mean(1, True) / 255, depth.clamp(0, 9).flatten(1).mean(1, True)]
        state = self.cell(torch.cat([*pictures, goal, self.places(place), velocity, imu, dt], 1), state)
        return 0.1 * state[:, :4], state, state[:, 4:].sigmoid()


class Dash(torch.nn.Module):
    def forward(self, depth):
        return depth.flatten(1)[:, :4].clamp(0, 1) * 0 + torch.tensor([2.0, 0, 0, 0])


def example(rng):
    vectors = {
        name: rng.normal(size=size).astype("f4") for name, size in {"goal": 3, "velocity": 3, "imu": 6, "dt": 1}.items()
    }
    pictures = {"image": rng.integers(256, size=(12, 16, 3), dtype=np.uint8), "depth": rng.random((12, 16), "f4")}
    return pictures | vectors | {"place": np.array(1)}


def exported_by_hand(path, module, inputs, outputs, dynamic=True, **metadata):
    axes = {name: {0: "batch"} for name in [*inputs, *outputs]} if dynamic else None
    names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
    torch.onnx.export(module, tuple(inputs.values()), path, dynamo=False, **names)
    onnx.helper.set_model_props(model := onnx.load(path), metadata)
    onnx.save(model, path)
    return path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", ["helper", "plain torch"])
def test_a_file_is_fed_all_that_it_declares_and_computes_what_torch_does(tmp_path, small_room, way):
    module, rng, path = Everything(), np.random.default_rng(0), tmp_path / "all.onnx"
    order = ["image", "depth", "goal", "place", "velocity", "imu", "dt"]
    if way == "helper":
        liqnav.export_policy(module, path, camera=CAMERA, state_size=5, places=["hall", "kitchen"])
    else:
        inputs = {name: torch.tensor(example(rng)[name])[None] for name in order} | {"state": torch.zeros(1, 5)}
        stated = {"camera": CAMERA.model_dump_json(), "places": '["hall", "kitchen"]', "format_version": "2"}
        exported_by_hand(path, module, inputs, ["command", "next_state", "arrived"], **stated)
    policy = liqnav.Policy(path)
    assert (list(policy.inputs), policy.declared.places, policy.declared.camera) == (order, ("hall", "kitchen"), CAMERA)
    state, theirs = policy.initial_state(), torch.zeros(1, 5)
    for observation in (example(rng) for _ in range(3)):
        found, state, arrived, _ = policy.step(observation, state)
        wanted, theirs, sure = module(**{n: torch.tensor(v)[None] for n, v in observation.items()}, state=theirs)
        assert [*found, arrived] == pytest.approx([*wanted[0].tolist(), sure.item()], abs=1e-5)
    world = liqnav.World(liqnav.sim_settings(task="free", seconds=1), small_room)
    assert liqnav.fly(world, path).commands.any()
    assert world.observe().rgb.shape == (12, 16, 3)


def test_the_simulated_guard_follows_a_policys_limits_unless_the_user_sets_them(tmp_path, capsys, room_file):
    path = liqnav.export_policy(Dash(), tmp_path / "dash.onnx", camera=CAMERA, limits={"max_horizontal_speed": 1.2})
    (tmp_path / "slow.yaml").write_text("max_horizontal_speed: 0.2")
    options = ("--scene", room_file, "--task", "free", "--seconds", 0.3, "--policy", path, "--video-size", 64, 32)
    for extra, speed in (((), 1.2), (("--guard", tmp_path / "slow.yaml"), 0.2)):
        series = command(capsys, "fly", *options, *extra, "-o", tmp_path)["files"]["series"]
        assert np.genfromtxt(series, delimiter=",", names=True)["cmd_forward"].max() == pytest.approx(speed)


@pytest.mark.filterwarnings("ignore")
def test_a_file_that_declares_no_camera_flies_only_with_one_of_its_size(tmp_path, capsys, room_file):
    path = exported_by_hand(
        tmp_path / "bare.onnx", Dash(), {"depth": torch.ones(1, 12, 16)}, ["command"], dynamic=False
    )
    options = ("eval", "--scene", room_file, "--task", "free", "--seconds", 0.2, "--runs", 1, "--policy", path)
    assert "it declares no camera, so give one of its size" in refusal(capsys, *options)
    assert command(capsys, *options, "--camera", "16x12@90")["passed"] == 1


@pytest.mark.filterwarnings("ignore")
def test_weights_beside_the_graph_are_read_and_tell_two_policies_apart(tmp_path):
    policies = []
    for speed in (1, 2):
        layer = torch.nn.Linear(3, 4, bias=False)
        torch.nn.init.constant_(layer.weight, speed)
        (path := tmp_path / str(speed) / "split.onnx").parent.mkdir()
        exported_by_hand(path, layer, {"goal": torch.ones(1, 3)}, ["command"])
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="split.onnx.data", size_threshold=0)
        policies.append(policy := liqnav.Policy(path))
        assert list(policy.step({"goal": np.ones(3)}, policy.initial_state()).command) == [3 * speed] * 4
    assert policies[0].path.read_bytes() == policies[1].path.read_bytes()
    assert not policies[0].flew_as(policies[1].sha256)


def test_a_policy_that_needs_what_the_world_lacks_is_refused_before_flight(tmp_path, capsys, room_file):
    path = liqnav.export_policy(Everything(), tmp_path / "all.onnx", camera=CAMERA, state_size=5)
    options = ("fly", "--scene", room_file, "-o", tmp_path / "out")
    lacking = refusal(capsys, *options, "--task", "free", "--rig", "picam", "--policy", path)
    assert "all.onnx needs depth; picam and the task free give only image, velocity" in lacking
    assert "needs goal and place" in refusal(capsys, *options, "--policy", path)
    assert "liquid.onnx needs colour, and the camera of aideck is grey" in refusal(capsys, *options, "--rig", "aideck")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("rig", ["d435", "picam"])
def test_the_shipped_policy_flies_through_a_real_cameras_view(small_room, rig):
    world = liqnav.World(liqnav.sim_settings(task="single", rig=rig, starts="half", rate=2), small_room)
    assert liqnav.evaluate(world, liqnav.Policy(), 2)["passed"] == 2


@pytest.mark.parametrize(
    ("forward", "options", "cause"),
    [
        (lambda self, lidar: lidar, {}, "its input 'lidar' is not one of image, depth"),
        (lambda self, depth: depth, {}, "it takes a picture, so give its camera"),
        (lambda self, goal, state: (goal, state), {}, "give state_size"),
        (lambda self, goal: goal + 1, {}, r"command is tensor\(float\) \[1, 3\], and must be tensor\(float\) \[1, 4\]"),
        (
            lambda self, imu, state: imu[:, :4] + state,
            {"state_size": 4},
            "both the input state and the output next_state",
        ),
        (lambda self, imu: imu[:, :4], {"limits": {"speed": 1}}, "limits.speed: unknown key"),
    ],
)
def test_the_helper_refuses_a_module_by_its_fault_and_writes_nothing(tmp_path, forward, options, cause):
    with pytest.raises(liqnav.InputError, match=f"Mine: .*{cause}"):
        liqnav.export_policy(type("Mine", (torch.nn.Module,), {"forward": forward})(), tmp_path / "p.onnx", **options)
    assert list(tmp_path.iterdir()) == []


def test_a_python_object_keeps_its_state_and_a_function_flies_too(small_room):
    class Counter:
        inputs = ("dt",)

        def initial_state(self):
            return 0.0

        def step(self, observation, seconds):
            seconds += observation["dt"][0]
            return liqnav.Command(up=0.2 if seconds < 0.95 else 0), seconds

    def home(observation):
        return [*observation["goal"], 0]

    home.inputs, settings = ["goal"], liqnav.sim_settings(task="free", start=(0, 0, 1), goal=(1, 1, 1), seconds=6)
    assert liqnav.fly(liqnav.World(settings, small_room), Counter()).positions[-1] == pytest.approx(
        [0, 0, 1.2], abs=0.02
    )
    assert liqnav.fly(liqnav.World(settings, small_room), home).positions[-1] == pytest.approx([1, 1, 1], abs=0.05)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1", "must set POLICY"),
        ("POLICY = print", "inputs: a policy must list what it takes"),
        ("class POLICY: inputs = []", "this is a class"),
        ("def POLICY(observation): return 1, 2\nPOLICY.inputs = []", "its command must be four numbers"),
        ("def POLICY(observation): return observation['imu']\nPOLICY.inputs = []", "its call: line 1: KeyError"),
        (
            "class P:\n inputs = []\n def step(self, o, s): return [0] * 4\nPOLICY = P()",
            "step: must return (command, state)",
        ),
        ("def POLICY(o): pass\nPOLICY.inputs, POLICY.camera = [], 5", "camera: Input should be"),
    ],
)
def test_a_python_policy_that_breaks_the_interface_gets_one_message(tmp_path, capsys, room_file, source, cause):
    (file := tmp_path / "mine.py").write_text(source)
    message = refusal(capsys, "fly", "--scene", room_file, "--policy", file, "-o", tmp_path / "out")
    assert ("mine.py" in message, cause in message) == (True, True), message


def test_images_pair_with_the_depth_of_their_own_moment_whatever_the_order_and_the_losses():
    rng = np.random.default_rng(0)
    for _ in range(50):
        period, pairing = int(rng.integers(20, 200)) * MS, Pairing(["image", "depth"])
        skew, lag = int(rng.uniform(-7, 7) * MS), rng.uniform(-2.5, 2.5)
        sent = [(n, "image", n * period, n) for n in range(30)] + [
            (n + lag, "depth", n * period + skew, n) for n in range(30)
        ]
        arrived = [each for each in sorted(sent) if each[3] < 2 or rng.random() > 0.2]
        pairs = [pair for _, *message in arrived if (pair := pairing.add(*message))]
        both = [n for n in range(30) if sum(each[3] == n for each in arrived) == 2]
        assert pairs == [{"image": n, "depth": n} for n in both]


@pytest.mark.parametrize(
    ("encoding", "dtype", "unit"), [("16UC1", "<u2", 1000), ("16UC1", ">u2", 1000), ("32FC1", "<f4", 1)]
)
def test_depth_is_read_in_metres_with_zero_as_no_reading(encoding, dtype, unit):
    rows = (np.array([[0, 1.5, 9], [0.25, 2, 9]]) * unit).astype(dtype)  # the last column is padding
    image = Message(
        width=2, height=2, step=rows.strides[0], encoding=encoding, is_bigendian=dtype[0] == ">", data=rows.tobytes()
    )
    np.testing.assert_array_equal(decode_depth(image), [[np.nan, 1.5], [0.25, 2]])


def vector(*values):
    return Message(**dict(zip("xyzw", values, strict=False)))


def odometry(position, yaw=0.0, velocity=(0, 0, 0)):
    pose = Message(position=vector(*position), orientation=vector(0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))
    return Message(
        header=Message(frame_id="odom"), pose=Message(pose=pose), twist=Message(twist=Message(linear=vector(*velocity)))
    )


def goal(*position, frame="odom"):
    return Message(header=Message(frame_id=frame), pose=Message(position=vector(*position)))


def test_a_goal_is_taken_from_where_the_vehicle_was_at_its_frame_and_never_from_stale_odometry():
    readings = Readings(["goal", "velocity"])
    assert readings.awaited(0, exactly=False) == "odometry"
    readings.add_odometry(odometry((1, 1, 2), math.pi / 2, (0.3, 0, 0)), 100 * MS)
    readings.add_odometry(odometry((9, 9, 3)), 200 * MS)
    assert readings.awaited(120 * MS, exactly=False) == "a goal"
    readings.set_goal(goal(0, 3, 0))
    assert {name: value.round(5).tolist() for name, value in readings.at(120 * MS).items()} == {
        "goal": [2, 1, 0],
        "velocity": [pytest.approx(0.3), 0, 0],
    }
    assert readings.at(200 * MS)["goal"] == pytest.approx([-9, -6, -1])
    with pytest.raises(liqnav.InputError, match="no odometry is stamped within"):
        readings.at(600 * MS)
    readings.set_goal(goal(1, 1, 1, frame="map"))
    with pytest.raises(liqnav.InputError, match="the goal is in frame map"):
        readings.at(200 * MS)
    with pytest.raises(liqnav.InputError, match="NaN"):
        readings.set_goal(goal(math.nan, 0, 0))
    assert readings.awaited(200 * MS, exactly=False) == "a goal"


def test_the_imu_is_averaged_between_frames_and_one_in_other_axes_is_refused():
    def sample(value, frame="base_link"):
        return Message(
            header=Message(frame_id=frame), angular_velocity=vector(value, 0, 0), linear_acceleration=vector(0, 0, 9)
        )

    readings = Readings(["imu", "place"], ["hall", "kitchen"])
    readings.set_place("kitchen")
    for number in range(6):
        readings.add_imu(sample(number), 10 * number * MS)
    assert [readings.awaited(stamp * MS, exactly=True) for stamp in (55, 60)] == ["", "the IMU"]
    assert [readings.at(stamp * MS)["imu"][0] for stamp in (10, 45, 45, 48)] == [1, 3, 3, 4]
    assert readings.at(50 * MS)["place"] == 1
    with pytest.raises(liqnav.InputError, match="name that frame in imu_frame"):
        readings.add_imu(sample(0, "camera_imu_optical_frame"), 60 * MS)
    with pytest.raises(liqnav.InputError, match="has no place 'attic', only 'hall', 'kitchen'"):
        readings.set_place("attic")
