"""Photos, poses and videos as other tools really leave them."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import photo_helpers as yard
from helpers import command
from liqnav_core.errors import InputError
from liqnav_sim.capture.cpu_fitter import CpuFitter
from liqnav_sim.capture.nerfstudio import read_transforms
from liqnav_sim.capture.photos import copy_photos
from liqnav_sim.capture.source import Source
from liqnav_sim.capture.stereo import stereo_depths
from liqnav_sim.capture.survey import read_survey
from liqnav_sim.capture.training import Plan
from liqnav_sim.capture.video import copy_frames
from liqnav_sim.capture.work import Capture

FRAMES = np.random.default_rng(0).integers(256, size=(16, 27, 36, 3), dtype=np.uint8).repeat(8, 1).repeat(8, 2)
PLACES = np.array([pose.position for pose in yard.poses()])


def views_of(source, folder):
    """Each photo's name, and its view."""
    folder.mkdir()
    photos, model = Source(source, 1024, 0).copy(folder)
    return dict(zip((photo.source for photo in photos), read_survey(model, folder).views, strict=True))


def edited(folder, change):
    values = yard.transforms()
    change(values)
    (folder / "transforms.json").write_text(json.dumps(values))
    return folder / "transforms.json"


@pytest.mark.parametrize(
    ("keys", "model", "parameters"),
    [
        ({"is_fisheye": True, "k2": 0.1}, "OPENCV_FISHEYE", [230, 230, 144, 108, 0, 0.1, 0, 0]),
        (
            {"distortion_params": [0.1, 0.2, 0.3, 0, 0.01, 0.02]},
            "FULL_OPENCV",
            [230, 230, 144, 108, 0.1, 0.2, 0.01, 0.02, 0.3],
        ),
        ({"fl_x": None, "camera_angle_x": 1.5708, "camera_angle_y": 1.5708}, "FULL_OPENCV", [144, 108]),
    ],
)
def test_each_tools_keys_for_a_lens_are_honoured(tmp_path, keys, model, parameters):
    camera = read_transforms(edited(tmp_path, lambda values: values.update(keys))).model.camera(1)
    assert (camera.model.name, camera.params[: len(parameters)]) == (model, pytest.approx(parameters, rel=1e-4))


@pytest.mark.parametrize(
    ("keys", "cause"), [({"latlong": True}, "panorama"), ({"ftheta_p0": 0}, "f-theta"), ({"k4": 0.1}, "k4")]
)
def test_a_lens_that_cannot_be_used_is_refused(tmp_path, keys, cause):
    source = edited(yard.nerfstudio_folder(tmp_path, FRAMES), lambda values: values.update(keys))
    with pytest.raises(InputError, match=f"16 of its 16 pictures cannot be used.*{cause}"):
        views_of(source, tmp_path / "work")


def test_a_lost_pose_and_a_missing_or_damaged_photo_are_named_and_left_out(tmp_path, caplog):
    source = yard.nerfstudio_folder(tmp_path, FRAMES)
    edited(source, lambda values: values["frames"][2].update(transform_matrix=[[float("inf")] * 4] * 4))
    (source / "images/5.png").unlink()
    (source / "images/9.png").write_bytes(b"half a photo")
    views, kept = views_of(source, tmp_path / "work"), [n for n in range(16) if n not in (2, 5, 9)]
    assert list(views) == [f"./images/{number}.png" for number in kept]
    assert np.array([view.pose.position for view in views.values()]) == pytest.approx(PLACES[kept])
    assert all(
        f"{n}.png: {cause}" in caplog.text
        for n, cause in ((2, "its pose is not"), (5, "it is missing"), (9, "cannot be read"))
    )
    assert len(copy_photos(source / "images", tmp_path / "work", 100)) == 14
    for number in (0, 1, 3):
        (source / f"images/{number}.png").unlink()
    with pytest.raises(InputError, match="5 of its 16 pictures cannot be used"):
        views_of(source, tmp_path / "again")


def test_cameras_at_map_coordinates_are_brought_near_the_origin(tmp_path):
    def moved(values):
        for frame in values["frames"]:
            frame["transform_matrix"][1][3] += 5_412_345

    views = views_of(edited(yard.nerfstudio_folder(tmp_path, FRAMES), moved), tmp_path / "work")
    shifts = np.array([view.pose.position for view in views.values()]) - PLACES
    assert np.abs(shifts).max() < 3
    assert shifts == pytest.approx(np.tile(shifts[0], (16, 1)), abs=1e-6)


def test_the_largest_colmap_model_is_taken_and_its_names_may_hold_spaces(tmp_path):
    source = yard.colmap_folder(tmp_path / "in", FRAMES)
    small, whole = (
        source / "sparse/0/images.txt",
        shutil.copytree(source / "sparse/0", source / "sparse/1") / "images.txt",
    )
    small.write_text("\n".join(small.read_text().split("\n")[:18]) + "\n")
    whole.write_text(whole.read_text().replace(" 3.png", " my photo (3).png"))
    (source / "images/3.png").rename(source / "images/my photo (3).png")
    views = views_of(source, tmp_path / "work")
    assert (len(views), views["my photo (3).png"].pose.position) == (16, pytest.approx(PLACES[3]))


@pytest.mark.parametrize("how", ["mask_path", "masks folder", "alpha"])
def test_each_kind_of_mask_hides_its_pixels(tmp_path, how):
    mask = np.full(FRAMES.shape[1:3], 255, np.uint8)
    mask[50:100, 100:200] = 0
    source = (yard.colmap_folder if how == "masks folder" else yard.nerfstudio_folder)(tmp_path / "in", FRAMES)
    (source / "masks").mkdir()
    if how == "alpha":
        Image.fromarray(np.dstack([FRAMES[1], mask])).save(source / "images/1.png")
    else:
        Image.fromarray(mask).save(source / "masks/1.png.png")
    if how == "mask_path":
        edited(source, lambda values: values["frames"][1].update(mask_path="masks/1.png.png"))
    plain, masked, *_ = views_of(source, tmp_path / "work").values()
    assert (plain.masked, masked.masked[50:100, 100:200].all(), masked.masked.mean() < 0.1) == (None, True, True)
    assert masked.rgb[50:100, 100:200].std(axis=(0, 1)).max() == 0


def test_a_masked_occluder_leaves_nothing_in_the_scene(tmp_path):
    frames, mask = np.array(yard.pictures()), np.full(FRAMES.shape[1:3], 255, np.uint8)
    frames[:, 60:150, 90:200], mask[60:150, 90:200] = (255, 0, 255), 0
    source = yard.nerfstudio_folder(tmp_path / "in", frames)
    Image.fromarray(mask).save(source / "mask.png")
    edited(source, lambda values: [frame.update(mask_path="mask.png") for frame in values["frames"]])
    capture = Capture(source, tmp_path / "work", 1024, 0)
    survey, plan = capture.survey(1), Plan(steps=100, gaussians=20_000, sh_degree=0, seed=0)
    splats = capture.splats(survey, stereo_depths(survey, 1), np.array([0.0, 0, 1]), plan, CpuFitter(), 1)
    red, green, blue = splats.colours.T
    assert not (np.minimum(red, blue) > green + 0.4).any()
    assert min(score.psnr for score in capture.record.held_out) > 18


def test_a_video_that_states_no_length_is_read_whole(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "walk.mkv"), cv2.VideoWriter.fourcc(*"MJPG"), 10, FRAMES.shape[2:0:-1])
    for frame in FRAMES:
        video.write(frame)
    video.release()
    data = (tmp_path / "walk.mkv").read_bytes()
    at = data.index(b"\x44\x89\x88")  # Matroska's duration, which a browser's recorder leaves out
    (tmp_path / "walk.mkv").write_bytes(
        (data[:at] + b"\xec\x89" + bytes(9) + data[at + 11 :]).replace(b"DURATION", b"XURATION")
    )
    assert cv2.VideoCapture(str(tmp_path / "walk.mkv")).get(cv2.CAP_PROP_FRAME_COUNT) != 16
    assert len(copy_frames(tmp_path / "walk.mkv", tmp_path, 200, 100)) == 16


def test_a_capture_with_no_floor_in_sight_still_obeys_its_camera_height(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("liqnav_sim.capture.floor.FEWEST_CELLS", 10**9)
    source, out = yard.colmap_folder(tmp_path / "in", yard.pictures(), unit=0.1), tmp_path / "out"
    options = (
        "scene",
        "capture",
        source,
        "-o",
        out,
        "--steps",
        20,
        "--gaussians",
        20_000,
        "--device",
        "cpu",
        "--replace",
    )
    for height in (yard.CAMERA_HEIGHT, 2 * yard.CAMERA_HEIGHT):
        found = command(capsys, *options, "--camera-height", height)
        assert found["scale"] == pytest.approx(0.1 * height / yard.CAMERA_HEIGHT, rel=0.05)
        assert (found["floor"], any("by hand" in note for note in found["notes"])) == (0, False)
