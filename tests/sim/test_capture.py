"""From photos to a scene."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

import photo_helpers as yard
from helpers import command, files_limited_to, psnr, refusal, write_ply
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose
from liqnav_sim.capture import hints, training
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.cpu_fitter import CpuFitter
from liqnav_sim.capture.exposure import with_blur_marked, with_gains
from liqnav_sim.capture.marker import marker_scale
from liqnav_sim.capture.nerfstudio import read_transforms
from liqnav_sim.capture.pairs import likely_pairs
from liqnav_sim.capture.photos import copy_photos
from liqnav_sim.capture.stereo import stereo_depths
from liqnav_sim.capture.survey import Survey, View, _Lens
from liqnav_sim.capture.training import Plan
from liqnav_sim.capture.video import copy_frames
from liqnav_sim.capture.work import Capture
from splat_helpers import FUZZ_ROUNDS, mutated

BRIEF = ("--steps", 200, "--gaussians", 20_000, "--device", "cpu")
UP = np.array([0.0, 0, 1])


@pytest.fixture(scope="module")
def pictures():
    return yard.pictures()


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory, pictures):
    folder = tmp_path_factory.mktemp("surveyed")
    capture = Capture(yard.nerfstudio_folder(folder / "in", pictures), folder / "work", 1024, 0)
    return capture, capture.survey(2)


def save_sideways(path, frame):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(frame)).save(path, "JPEG", exif=exif, quality=98, subsampling=0)


def test_phone_photos_become_an_upright_scene_in_metres_and_a_new_scale_needs_no_new_training(
    capsys, monkeypatch, tmp_path, pictures
):
    (photos := tmp_path / "jardín de atrás").mkdir()
    for number, frame in enumerate(pictures):
        if number % 2:
            save_sideways(photos / f"IMG é {number}.JPG", frame)
        else:
            Image.fromarray(frame).save(photos / f"IMG é {number}.PNG")
    (photos / "._IMG é 1.JPG").write_bytes(b"not a picture")
    capture = ("scene", "capture", photos, "-o", photos / "scene", *BRIEF)
    summary = command(capsys, *capture, "--marker", yard.MARKER_SIDE)
    assert (summary["photos"], summary["placed"]) == (16, 16)
    assert [score["photo"] for score in summary["held_out"]] == ["IMG é 0.PNG", "IMG é 8.PNG"]
    assert summary["psnr"] > 20
    assert summary["camera_height"] == pytest.approx(yard.CAMERA_HEIGHT, rel=0.03)
    # They all look down, and so see through too little at flying height.
    assert ("Too little was seen" in summary["missing"][0], "film again" in summary["problem"]) == (True, True)

    monkeypatch.setattr(CpuFitter, "learn", None)
    again = command(capsys, *capture, "--camera-height", yard.CAMERA_HEIGHT, "--replace")
    assert again["scale"] == pytest.approx(summary["scale"], rel=0.04)
    assert "--restart" in refusal(capsys, *capture, "--replace", "--size", 200)


def assert_on_the_ground(survey):
    for view, pose in zip(survey.views, yard.poses(), strict=True):
        np.testing.assert_allclose(view.pose.position, pose.position, atol=1e-6)
        assert view.camera.fx == pytest.approx(yard.CAMERA.fx, rel=0.01)
    assert len(survey.points) > 300
    assert np.median(np.abs(survey.points[:, 2])) < 0.03


def test_nerfstudio_and_colmap_folders_keep_their_poses_and_get_points(tmp_path, pictures, surveyed):
    capture, survey = surveyed
    assert_on_the_ground(survey)
    assert_on_the_ground(Capture(yard.colmap_folder(tmp_path / "text", pictures), tmp_path / "a", 1024, 0).survey(2))
    # A working folder is itself a COLMAP folder, with points.
    np.testing.assert_array_equal(Capture(capture.folder, tmp_path / "b", 1024, 0).survey(2).points, survey.points)


@pytest.mark.parametrize("version", [1, 2])
def test_a_capture_goes_on_only_from_the_same_pictures_and_cameras(tmp_path, surveyed, version):
    def capture(**options):
        (work / "capture.json").write_text(json.dumps(record))
        return Capture(source, work, 1024, 0, **options)

    source = shutil.copytree(surveyed[0].source.path, tmp_path / "moved", copy_function=shutil.copy)
    work = shutil.copytree(surveyed[0].folder, tmp_path / "capture")
    record = json.loads((work / "capture.json").read_text())
    if version == 1:
        del record["content"]
        record |= {"version": 1, "fingerprint": "0" * 64}
    assert capture().record == surveyed[0].record
    assert json.loads((work / "capture.json").read_text())["version"] == 2

    clean = (source / "transforms.json").read_text()
    (source / "transforms.json").write_text(json.dumps(yard.transforms() | {"fl_x": yard.CAMERA.fx + 1}))
    with pytest.raises(InputError, match=r"different .*cameras.*--restart"):
        capture()
    (source / "transforms.json").write_text(clean)
    shutil.copy(source / "images/1.png", source / "images/0.png")
    with pytest.raises(InputError, match="different pictures"):
        capture()
    assert not capture(restart=True).record.photos
    assert len(list(tmp_path.glob("earlier/001/capture/images/*.png"))) == 16


@pytest.mark.parametrize(("limit", "name"), [(1000, "images/0000.png"), (400_000, "database.db")])
def test_a_failed_write_is_named_before_colmap_can_abort(tmp_path, surveyed, limit, name):
    with pytest.raises(OSError, match="too large") as failure, files_limited_to(limit):
        Capture(surveyed[0].source.path, tmp_path, 1024, 0).survey(1)
    assert failure.value.filename == str(tmp_path / name)


def test_an_interrupted_training_ends_as_an_unbroken_one_does(monkeypatch, tmp_path, surveyed):
    class Interrupted(CpuFitter):
        steps = 0

        def learn(self, lesson):
            self.steps += 1
            if self.steps == 80:
                raise KeyboardInterrupt
            return super().learn(lesson)

    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL", 0)
    survey, plan = surveyed[1], Plan(steps=100, gaussians=3000, sh_degree=1, seed=3)
    survey = Survey([view.shrunk(2) for view in survey.views], survey.points)
    maps = stereo_depths(survey, 1)
    whole = training.train(survey, maps, UP, plan, CpuFitter(), tmp_path / "whole.npz")
    with pytest.raises(KeyboardInterrupt):
        training.train(survey, maps, UP, plan, Interrupted(), tmp_path / "cut.npz")
    with pytest.raises(InputError, match="unfinished training with --steps 100 --gaussians 3000"):
        training.train(survey, maps, UP, plan.model_copy(update={"steps": 50}), CpuFitter(), tmp_path / "cut.npz")
    resumed = training.train(survey, maps, UP, plan, fitter := Interrupted(), tmp_path / "cut.npz")
    assert fitter.steps == 30
    np.testing.assert_array_equal(resumed.means, whole.means)
    np.testing.assert_array_equal(resumed.sh_rest, whole.sh_rest)


def test_held_out_photos_never_reach_the_scene(tmp_path, surveyed):
    survey, plan = surveyed[1], Plan(steps=20, gaussians=2000, sh_degree=0, seed=0)
    views = [view.shrunk(2) for view in survey.views]
    both = Survey(views, survey.points)
    first = training.train(both, stereo_depths(both, 1), UP, plan, CpuFitter(), tmp_path / "first.npz")
    for view in both.held_out:
        view.planes[:] = 0
    second = training.train(both, stereo_depths(both, 1), UP, plan, CpuFitter(), tmp_path / "second.npz")
    np.testing.assert_array_equal(first.colours, second.colours)


def test_a_darker_photo_is_measured_as_darker(surveyed):
    survey = surveyed[1]
    views = [view.shrunk(1) for view in survey.views]
    views[5].planes[:] = views[5].planes * np.array([0.7, 0.8, 0.6])[:, None, None]
    gains = np.array([view.gain for view in with_gains(Survey(views, survey.points)).views])
    assert gains[5] == pytest.approx((0.7, 0.8, 0.6), abs=0.04)
    assert np.delete(gains, 5, 0) == pytest.approx(1, abs=0.05)


def test_a_blurred_photo_is_dropped_from_the_fine_fit_unless_it_alone_shows_something(surveyed, tmp_path):
    class Watched(CpuFitter):
        def learn(self, lesson):
            taught.append(lesson.view.name)
            return 0.0

    views, taught = [view.shrunk(1) for view in surveyed[1].views], []
    views[5].planes[:] = [cv2.blur(plane, (13, 9)) for plane in views[5].planes]
    survey = with_blur_marked(Survey(views, surveyed[1].points))
    assert [view.name for view in survey.views if view.is_blurred] == ["0005.png"]
    plan = Plan(steps=80, gaussians=1000, sh_degree=0, seed=0)
    training.train(survey, stereo_depths(survey, 1), UP, plan, Watched(), tmp_path / "checkpoint.npz")
    assert ("0005.png" in taught[:70], "0005.png" in taught[70:]) == (True, False)
    assert not any(view.is_blurred for view in with_blur_marked(Survey(views[4:7], survey.points)).views)


def test_a_longer_training_than_the_default_is_kept_and_a_shorter_one_is_not(surveyed, monkeypatch):
    capture, survey = surveyed
    usual = capture.plan(survey, None, None, None, 0)
    for steps, kept in ((usual.steps + 1, True), (200, False)):
        earlier = usual.model_copy(update={"steps": steps})
        monkeypatch.setattr(capture, "record", capture.record.model_copy(update={"trained": earlier}))
        assert capture.plan(survey, None, None, None, 0) == (earlier if kept else usual)
        assert capture.plan(survey, 100, None, None, 0).steps == 100


def test_import_takes_its_scale_from_a_marker_in_the_files_photos(capsys, tmp_path, pictures):
    scan = write_ply(tmp_path / "scan.ply", yard.yard().transformed(np.eye(3), 0.0, 1 / 5))
    photos = yard.colmap_folder(tmp_path / "colmap", pictures, unit=5)
    arguments = ("scene", "import", scan, "-o", tmp_path / "out", "--marker", yard.MARKER_SIDE, "--photos", photos)
    assert "found no ArUco marker" in refusal(capsys, *arguments, "--marker-dictionary", "6x6_250")
    assert command(capsys, *arguments)["scale"] == pytest.approx(5, rel=0.02)


def test_a_marker_in_a_misplaced_photo_is_outvoted(surveyed):
    views = list(surveyed[1].views)
    views[0] = View(
        "", views[0].camera, Pose(views[0].pose.position + 0.5, views[0].pose.rotation), views[0].planes, []
    )
    assert marker_scale(views, yard.MARKER_SIDE).metres == pytest.approx(1, rel=0.02)


def test_a_video_gives_its_sharpest_frames(tmp_path, pictures):
    video = cv2.VideoWriter(str(tmp_path / "walk.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, pictures[0].shape[1::-1])
    for frame in pictures:
        for shown in (cv2.blur(frame, (9, 1)), frame, cv2.blur(frame, (1, 9))):
            video.write(np.ascontiguousarray(shown[..., ::-1]))
    video.release()
    photos = copy_frames((tmp_path / "walk.mp4").rename(tmp_path / "my wälk.MP4"), tmp_path, 1024, 16)
    assert [photo.source for photo in photos] == [f"frame {3 * number + 1}" for number in range(16)]
    assert psnr(np.asarray(Image.open(tmp_path / photos[3].name)), pictures[3]) > 27


def test_real_photos_give_their_focal_length_and_gps_fix(tmp_path, test_data):
    first = copy_photos(test_data / "photos/brighton_beach", tmp_path, 200)[0]
    assert first.fix == pytest.approx((46.84261, -91.99456), abs=1e-5)
    assert first.focal == pytest.approx(106, abs=2)


def test_bad_sources_are_refused_with_what_to_do(capsys, tmp_path, pictures):
    def refused(source):
        return refusal(capsys, "scene", "capture", source, "-o", tmp_path / "out", *BRIEF)

    assert "no such folder" in refused(tmp_path / "nothing")
    assert "holds 3 pictures, and at least 8" in refused(yard.save_all(tmp_path / "few", pictures[:3]))
    assert "scene import" in refused(write_ply(tmp_path / "scan.ply", yard.yard()))
    assert not (tmp_path / "out" / "scene.yaml").exists()
    noise = np.random.default_rng(0).integers(256, size=(8, 24, 32, 3), dtype=np.uint8)
    unrelated = yard.save_all(tmp_path / "unrelated", [cv2.resize(frame, None, fx=5, fy=5) for frame in noise])
    assert "0 of 8 photos fit together. They overlap too little" in refused(unrelated)
    for name in ("3.png", "4.png", "5.png"):
        (unrelated / name).write_bytes((unrelated / name).read_bytes()[:900])
    assert "3.png: cannot be read as a picture" in refused(unrelated)
    posed = yard.colmap_folder(tmp_path / "posed", pictures)
    for number in range(4, 12):
        (posed / f"images/{number}.png").unlink()
    assert "8 of its 16 pictures cannot be used" in refused(posed)
    (posed / "sparse/0/images.txt").unlink()
    assert "missing or damaged" in refused(posed)


def test_a_folder_that_is_not_a_captures_is_never_cleared(capsys, tmp_path, pictures, surveyed):
    own = yard.save_all(tmp_path / "out" / "capture", pictures)
    assert "is not a capture's" in refusal(
        capsys, "scene", "capture", surveyed[0].source.path, "-o", own.parent, "--restart"
    )
    shutil.copy(surveyed[0].folder / "capture.json", own)
    assert "own working folder" in refusal(capsys, "scene", "capture", own, "-o", own.parent, "--restart")
    assert len(list(own.glob("*.png"))) == 16


def test_random_damage_to_transforms_gives_poses_or_one_message(tmp_path):
    rng, clean, refused = np.random.default_rng(0), json.dumps(yard.transforms()).encode(), 0
    odd = [None, -1, 0, 1e308, "x", [], {}, [[0] * 4] * 4, [[1e308] * 4] * 4, True, "\0", float("nan"), ".", "/"]
    for _ in range(5 * FUZZ_ROUNDS):
        values = yard.transforms()
        place = (values, values["frames"][3])[rng.integers(2)]
        place[rng.choice([*place, "k1", "cx", "fl_y", "camera_model", "w"])] = odd[rng.integers(len(odd))]
        for text in (mutated(rng, clean), json.dumps(values).encode()):
            (tmp_path / "transforms.json").write_bytes(text)
            try:
                model, _, faults = read_transforms(tmp_path / "transforms.json")
                assert model.num_reg_images() + len(faults) >= 8
            except InputError:
                refused += 1
    assert 0 < refused < 10 * FUZZ_ROUNDS


@pytest.mark.parametrize(
    ("model", "distortion"), [("SIMPLE_RADIAL", [0.2]), ("SIMPLE_RADIAL", [-0.1]), ("RADIAL_FISHEYE", [0.05, 0])]
)
def test_a_straightened_photo_puts_points_where_its_pinhole_does(model, distortion):
    camera = pycolmap.Camera(model=model, width=240, height=180, params=[200, 118, 93, *distortion])
    pixels = np.stack(np.meshgrid(np.arange(240), np.arange(180)), -1).reshape(-1, 2) + 0.5
    spot = np.exp(-((pixels - camera.img_from_cam([[0.35, -0.25, 1.0]])) ** 2).sum(1) / 8).reshape(180, 240)
    lens = _Lens(camera)
    straight = lens.straightened((255 * spot).astype(np.uint8)).ravel()
    assert straight @ pixels / straight.sum() == pytest.approx(
        lens.pinhole.project(np.array([1, -0.35, 0.25])), abs=0.1
    )


@pytest.mark.parametrize(
    ("yaws", "pitch", "roll", "spread"),
    [
        (180, 10, 0, (2, 2, 0.2)),
        (180, 10, 90, (2, 2, 0.2)),
        (3, 5, 0, (0.3, 3, 0.2)),
        (180, 89, 0, (20, 20, 0.5)),
        (2, 90, 0, (20, 20, 0.5)),
    ],
    ids=["around a room", "on their side", "along a wall", "circling drone", "drone in strips"],
)
def test_the_way_photos_were_taken_gives_up_roughly(yaws, pitch, roll, spread):
    rng = np.random.default_rng(0)
    for world in Rotation.random(10, rng).as_matrix():
        angles = np.column_stack([rng.uniform(-yaws, yaws, 40), rng.normal(pitch, 5, 40), rng.normal(roll, 2, 40)])
        turns = Rotation.from_euler("ZYX", angles, degrees=True).as_matrix()
        poses = [Pose(world @ rng.normal(0, spread), world @ turn) for turn in turns]
        assert hints.up_from_poses(poses) @ world[:, 2] > np.cos(np.radians(12))


def test_gps_gives_the_scale_only_when_its_fixes_are_far_apart_and_fit():
    rng = np.random.default_rng(0)
    metres = rng.uniform(-40, 40, (20, 2))
    poses = [Pose.level((*spot / 8, 0)) for spot in metres]

    def fixes(spots):
        return [(-60 + north / 111_195, (east / 55_597) % 360 - 180) for east, north in spots]

    assert hints.scale_from_gps(poses, fixes(metres + rng.normal(0, 2, (20, 2)))).metres == pytest.approx(8, rel=0.03)
    assert hints.scale_from_gps(poses, fixes(metres / 10)) is None
    assert hints.scale_from_gps(poses, fixes(rng.permutation(metres))) is None


def test_photos_of_the_same_thing_are_paired_however_far_apart_in_order():
    rng = np.random.default_rng(0)
    things = rng.integers(200, size=(40, 200, 128), dtype=np.uint8)
    pairs = likely_pairs([thing + rng.integers(20, size=thing.shape, dtype=np.uint8) for thing in (*things, *things)])
    assert {(number, number + 40) for number in range(40)} <= set(pairs)
    assert len(pairs) < 80 * 79 / 2 / 2
