"""A policy over a bag's images, and data sets made from them."""

import json

import numpy as np
import onnx
import pytest

from bag_helpers import SECOND, BagCommand, camera_info, header, image, message, twist, write_bag
from liqnav.dataset import Dataset, write_dataset
from liqnav_core.camera import POLICY_CAMERA, POLICY_FOV
from liqnav_core.errors import InputError
from liqnav_policy.images import decode
from liqnav_policy.interface import Action
from liqnav_policy.pilot import Pilot
from liqnav_policy.policy_file import SHIPPED_POLICY, Policy
from liqnav_policy.rectifier import Rectifier

STAMPS = [SECOND + number * SECOND // 4 for number in range(12)]
CAMERA = "/lab/one/camera/image_raw"


@pytest.fixture
def bag(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return BagCommand(capsys)


def approach(number, camera=POLICY_CAMERA):
    """A red ball that drifts and grows."""
    y, x = np.mgrid[: camera.height, : camera.width]
    inside = np.hypot(x - camera.cx - 60 + 4 * number, y - camera.cy) < 14 + 2 * number
    return np.where(inside[..., None], (230, 20, 20), (120, 130, 110)).astype(np.uint8)


def flight(stamps=STAMPS, passed_over=(), encoding="rgb8", camera=POLICY_CAMERA, scales=(0.2, 1.0), info_from=0):
    """What a recorder hears of a policy node, frame by frame."""
    pilot, rectifier, heard = Pilot(Policy(), *scales), Rectifier(fov=POLICY_FOV), []
    for number, stamp in enumerate(stamps):
        picture = image(approach(number, camera), stamp, encoding)
        said = [(CAMERA + "/compressed" * (encoding == "png"), picture)]
        said.append(("/lab/one/camera/camera_info", camera_info(camera)))
        if number >= info_from:
            rectifier.calibrate(camera_info(camera))
        if number not in passed_over:
            command = pilot.command({"image": rectifier.rectify(decode(picture))}, stamp)
            details = pilot.policy.sha256, pilot.state_before[0], bool(rectifier.calibration), *scales
            status = message("liqnav_msgs/PolicyStatus", header(stamp), pilot.dt, 0.0, "cpu", *details)
            said += [(f"/lab/one/{name}", twist(command, stamp)) for name in ("policy/cmd_vel", "cmd_vel")]
            said.append(("/lab/one/policy/status", status))
        heard += [(name, (100 + number) * SECOND + order, content) for order, (name, content) in enumerate(said)]
    return heard


def without(heard, ending, numbers=range(100)):
    return [each for each in heard if not (each[0].endswith(ending) and each[1] // SECOND - 100 in numbers)]


def changed_policy(path, **metadata):
    model = onnx.load(SHIPPED_POLICY)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


WIDE = POLICY_CAMERA.centred(320, 240, 200.0)
FLIGHTS = {  # the messages, and how many commands are compared and how often the state is taken from the bag
    "frames passed over": (lambda: flight(passed_over={2, 3, 7}), 9, 0),
    "begun in mid-flight": (lambda: without(flight(), "", range(5)), 7, 1),
    "an image lost": (lambda: without(flight(), "image_raw", [4]), 11, 1),
    "no status": (lambda: without(flight(passed_over={2}), "status"), 11, 0),
    "resent and looped": (lambda: flight([STAMPS[0], *STAMPS[:5], *STAMPS[:5]], passed_over={8}), 10, 0),
    "another camera, calibrated late": (lambda: flight(encoding="png", camera=WIDE, info_from=3), 12, 0),
    "never calibrated": (lambda: without(flight(camera=WIDE, info_from=99), "camera_info"), 12, 0),
    "large targets, flown slowly": (lambda: flight(scales=(0.6, 0.5)), 12, 0),
}


@pytest.mark.parametrize("case", FLIGHTS)
def test_a_replay_is_exact(tmp_path, bag, case):
    heard, compared, resumed = FLIGHTS[case]
    summary = bag("replay", write_bag(tmp_path / "bag", heard()))
    assert (summary["max_difference"], summary["compared"], summary["resumed"]) == (0, compared, resumed)
    assert (summary["reproduced"], summary["commands"]) == (True, "/lab/one/policy/cmd_vel")


def test_a_difference_is_reported_by_axis_and_plotted(tmp_path, bag):
    heard = flight()
    [each[2] for each in heard if each[0].endswith("policy/cmd_vel")][6].twist.angular.z += 0.01
    summary = bag("replay", write_bag(tmp_path / "bag", heard, "sqlite3"), "--out", "report")
    assert (summary["reproduced"], summary["axes"]["forward"]["max_difference"]) == (False, 0)
    assert summary["axes"]["yaw_rate"] == pytest.approx({"max_difference": 0.01, "rms_difference": 0.01 / 12**0.5})
    assert json.loads((tmp_path / "report/replay.json").read_text()) == summary
    assert (tmp_path / "report/replay.png").stat().st_size > 20_000
    table = np.genfromtxt(tmp_path / "report/replay.csv", delimiter=",", names=True)
    assert table["time"][table["yaw_rate"] != table["recorded_yaw_rate"]] == [1.5]


def test_another_policy_never_takes_the_recorded_state(tmp_path, bag):
    folder = write_bag(tmp_path / "bag", without(flight(), "", range(5)))
    summary = bag("replay", folder, "--policy", changed_policy(tmp_path / "other.onnx", seed="1"))
    assert (summary["same_policy"], summary["resumed"], summary["reproduced"]) == (False, 0, False)


def test_a_flight_of_the_released_policy_file_is_taken_up_in_mid_flight(tmp_path, bag):
    heard = without(flight(STAMPS[:4]), "", range(2))
    for _, _, status in (each for each in heard if each[0].endswith("status")):
        status.policy_sha256 = "71b4ce8b7feb0c84fed26bde5ded4645a4d101520c29433ce4bdd7398c5da6a4"
    summary = bag("replay", write_bag(tmp_path / "bag", heard))
    assert (summary["same_policy"], summary["resumed"], summary["reproduced"]) == (True, 1, True)


def test_images_alone_are_replayed_even_unstamped_and_a_bad_one_is_skipped(tmp_path, bag):
    heard = [("/image", n * SECOND, image(approach(n), 0, "32FC1" if n == 2 else "rgb8")) for n in range(5)]
    summary = bag("replay", write_bag(tmp_path / "bag", heard), "--fov", 67)
    assert (summary["frames"], summary["skipped"], summary["compared"], summary["reproduced"]) == (4, 1, 0, None)
    assert np.loadtxt(summary["files"]["commands"], delimiter=",", skiprows=1)[:, 0].tolist() == [0, 1, 3, 4]


def test_bad_input_is_named_and_leaves_nothing(tmp_path, bag):
    picture, still = image(approach(0), 1), ("/cmd_vel", 1, twist([0, 0, 0, 0]))
    whole = write_bag(tmp_path / "whole", flight(STAMPS[:2]))
    blind = write_bag(tmp_path / "blind", [still])
    two = write_bag(tmp_path / "two", [("/left", 1, picture), ("/right", 1, picture), still])
    odd = write_bag(tmp_path / "odd", [("/image", 1, image(approach(0), 1, "hsv8")), still])
    for action in (["replay"], ["convert", "-o", "data"]):
        assert "no topic /eye" in bag.refusal(*action, whole, "--camera", "/eye")
        assert "no topic /stick" in bag.refusal(*action, whole, "--commands", "/stick")
        assert "carries sensor_msgs/msg/CameraInfo" in bag.refusal(*action, whole, "--camera", "camera_info")
        assert "target_size" in bag.refusal(*action, whole, "--target-size", "0")
        assert "no Image or CompressedImage" in bag.refusal(*action, blind)
        assert "several cameras: /left, /right" in bag.refusal(*action, two)
        assert "unknown encoding 'hsv8'" in bag.refusal(*action, odd, "--fov", 67)
    later = changed_policy(tmp_path / "later.onnx", format_version="3")
    assert "format version 3" in bag.refusal("replay", whole, "--policy", later)
    assert f"{blind}: " in bag.refusal("convert", whole, blind, "-o", "data")
    assert "never overwritten" in bag.refusal("convert", whole, "-o", blind)
    assert {path.name for path in tmp_path.iterdir()} == {"whole", "blind", "two", "odd", "later.onnx"}


def test_windows_of_a_converted_flight_feed_the_policy_and_give_its_commands(tmp_path, bag):
    plain = write_bag(tmp_path / "plain", flight([STAMPS[0], *STAMPS[:8], *STAMPS[:3]]))
    scaled = write_bag(tmp_path / "scaled", flight(encoding="png", camera=WIDE, scales=(0.6, 0.5)), "sqlite3")
    assert bag("convert", plain, scaled, "-o", "data")["frames"] == 23
    data, policy = Dataset("data"), Policy()
    assert [episode.frames for episode in data.episodes] == [8, 3, 12]
    assert data.episode(0).dt.tolist() == [0] + [0.25] * 7
    windows = list(data.windows(4))
    assert len(windows) == 5
    state = policy.initial_state()
    for window in windows[2:]:
        for frame, dt, label in zip(*window, strict=True):
            command, state, *_ = policy.step({"image": frame, "dt": dt}, state)
            assert command == pytest.approx(label, abs=1e-6)
    shuffled = [window.commands.tobytes() for window in data.windows(4, 1, np.random.default_rng(0))]
    in_order = [window.commands.tobytes() for window in data.windows(4, 1)]
    assert shuffled != in_order
    assert sorted(shuffled) == sorted(in_order)


def test_unstamped_commands_go_to_the_nearest_image(tmp_path, bag):
    images = [("/image", n * SECOND, image(approach(n), (n + 1) * SECOND)) for n in range(5)]
    sticks = [(0.1, 0.1), (0.8, 0.2), (1.1, 0.3), (3.0, np.nan), (3.9, 0.4)]
    commands = [("/stick", int(time * SECOND), twist([forward, 0, 0, 0])) for time, forward in sticks]
    folder = write_bag(tmp_path / "bag", sorted(images + commands, key=lambda each: each[1]))
    bag("convert", folder, "-o", "data", "--commands", "stick", "--fov", POLICY_FOV)
    frames, dt, labels = Dataset("data").episode(0)
    assert (dt.tolist(), labels[:, 0].tolist()) == ([0, 1, 3], pytest.approx([0.1, 0.3, 0.4]))
    assert np.array_equal(frames, [approach(n) for n in (0, 1, 4)])


def test_footage_that_would_mislead_the_policy_is_refused_unless_the_user_accounts_for_it(tmp_path, bag):
    flown = without(flight(STAMPS[:3], camera=WIDE), "status")
    uncalibrated = write_bag(tmp_path / "uncalibrated", without(flown, "camera_info"))
    for _, _, picture in (each for each in flown if each[0] == CAMERA):
        picture.data[:] = picture.data[::3].repeat(3)
    grey = write_bag(tmp_path / "grey", flown)
    for _, _, command in (each for each in flown if each[0].endswith("cmd_vel")):
        command.header.frame_id = "map"
    eastward = write_bag(tmp_path / "eastward", flown)
    for action in (["replay"], ["convert", "-o", "data"]):
        assert "--fov" in bag.refusal(*action, uncalibrated)
        assert "colour is gone" in bag.refusal(*action, grey)
        assert "frame 'map'" in bag.refusal(*action, eastward)
    assert bag("replay", uncalibrated, "--fov", np.degrees(2 * np.arctan(160 / 200)))["reproduced"]
    assert bag("convert", grey, "-o", "data", "--grey")["frames"] == 3


def test_a_policy_that_gives_nan_does_not_reproduce_a_flight(tmp_path, bag, monkeypatch):
    folder, step = write_bag(tmp_path / "bag", flight(STAMPS[:3])), Policy.step

    def nan_after_the_first(policy, observation, state):
        return Action(np.full(4, np.nan), state) if observation["dt"][0] else step(policy, observation, state)

    monkeypatch.setattr(Policy, "step", nan_after_the_first)
    summary = bag("replay", folder)
    assert (summary["reproduced"], summary["not_finite"], summary["max_difference"]) == (False, 2, 0)


@pytest.mark.parametrize("lacking", [(), ("guard/status",), ("policy/cmd_vel",), ("guard/status", "policy/cmd_vel")])
def test_the_guards_hovers_are_not_learned_and_the_pilots_own_are(tmp_path, bag, lacking):
    states = ["passing", "passing", "halted", "halted", "limiting", "passing", "disengaged", "passing"]
    heard = [("/camera_info", 0, camera_info())]
    for number, state in enumerate(states):
        now, asked = STAMPS[number], [0.0 if number == 5 else 0.1 + number / 100, 0, 0, 0]
        heard += [("/image", now, image(approach(number), now)), ("/policy/cmd_vel", now + 1, twist(asked, now))]
        if state != "disengaged":
            heard.append(("/cmd_vel", now + 2, twist([0] * 4 if state == "halted" else asked, now, "base_stabilized")))
        before = state == "disengaged"  # otherwise the status follows the command that changed it
        status = message("liqnav_msgs/GuardStatus", header(now), state, "", True, 1.0)
        heard.append(("/guard/status", now + (-1 if before else 3), status))
    heard = [each for each in heard if each[0][1:] not in lacking]
    if "guard/status" in lacking:  # nothing then tells a silent guard from a slow one
        heard = [each for each in heard if abs(each[1] - STAMPS[6]) > 3]
    summary = bag("convert", write_bag(tmp_path / "bag", heard), "-o", "data")
    expected = [0.1, 0.11, 0.14, *([] if len(lacking) == 2 else [0]), 0.17]
    assert Dataset("data").episode(0).commands[:, 0].tolist() == pytest.approx(expected)
    assert summary["held_by_guard"] == summary["images"] - len(expected)


def test_a_damaged_or_later_data_set_is_refused(tmp_path):
    folder, rng = tmp_path / "data", np.random.default_rng(0)
    with write_dataset(folder) as writer:
        writer.begin_episode("a test")
        writer.add(approach(0), 0.0, np.zeros(4))
        assert not folder.exists()
    for file in sorted(folder.iterdir()):
        original = file.read_bytes()
        for length in rng.integers(len(original) - 2, size=10):
            file.write_bytes(original[:length])
            with pytest.raises(InputError, match=file.name):
                Dataset(folder)
        file.write_bytes(original)
    index = json.loads((folder / "dataset.json").read_text())
    for change, cause in (
        ({"format_version": 3}, "version 3"),
        ({"cameras": {"image": {"camera": {}}}}, "damaged: cameras.image.camera.width"),
    ):
        (folder / "dataset.json").write_text(json.dumps(index | change))
        with pytest.raises(InputError, match=cause):
            Dataset(folder)
