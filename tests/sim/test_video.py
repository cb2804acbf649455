"""From a video's frames to their places."""

import copy
import functools
import itertools

import cv2
import numpy as np
import pytest
from PIL import Image

import photo_helpers as yard
from liqnav_core.errors import InputError
from liqnav_sim.capture import sfm
from liqnav_sim.capture.agreement import Agreement, best_shown, evidence
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.photos import Photo
from liqnav_sim.capture.source import Source
from liqnav_sim.capture.tracking import follow
from liqnav_sim.capture.video import copy_frames
from liqnav_sim.capture.work import Capture
from liqnav_sim.render.cpu import CpuRenderer

NAMES = [f"{number:04}.png" for number in range(100)]


def test_corners_are_followed_through_a_quick_turn_and_a_change_of_exposure():
    wall = cv2.resize(np.random.default_rng(0).uniform(40, 200, (40, 120, 3)), None, fx=6, fy=6)
    frames = [(n, (wall[:, 35 * n :][:, :320] * (1 - 0.1 * n)).astype(np.uint8)) for n in range(4)]
    tracks = follow(frames, {0, 3})
    _, before, after = np.intersect1d(tracks[0].numbers, tracks[3].numbers, return_indices=True)
    assert len(before) > 50
    moved = (tracks[3].places[after] - tracks[0].places[before]) * (320, 240)
    assert np.quantile(np.abs(moved - (-105, 0)), 0.9) < 0.3


@pytest.mark.parametrize("faulty", [1, 2, 3])
def test_misplaced_frames_are_placed_another_way_or_refused(tmp_path, monkeypatch, faulty):
    poses, renderer = yard.poses(48)[:36], CpuRenderer(yard.yard(), 1)
    video = cv2.VideoWriter(str(tmp_path / "walk.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (288, 216))
    for pose in poses:
        video.write(renderer.render(yard.CAMERA, pose).rgb)
    video.release()

    def misplacing(method, *arguments):
        (model,) = method(*arguments)
        for number, image in enumerate(list(model.images.values())[:6]):
            image.frame.rig_from_world.translation += np.roll((1, -1, 0), number)
        return [model]

    for name in ("_place_by_overlap", "place_by_neighbours", "place_in_order")[:faulty]:
        monkeypatch.setattr(sfm, name, functools.partial(misplacing, getattr(sfm, name)))
    capture = Capture(tmp_path / "walk.avi", tmp_path / "work", 1024, 12)
    if faulty == 3:
        with pytest.raises(InputError, match=r"around frame \d+.*Film again"):
            capture.survey(1)
        return
    ours = np.array([view.pose.position for view in capture.survey(1).views])
    true = np.array([poses[int(photo.source.split()[1])].position for photo in capture.record.photos])
    ratios = np.linalg.norm(ours[1:] - ours[0], axis=1) / np.linalg.norm(true[1:] - true[0], axis=1)
    assert ratios == pytest.approx(ratios[-1], rel=0.03)


@pytest.mark.parametrize(
    ("errors", "in_order", "doubtful"),
    [
        ({(3, 90): 200, (10, 50): 200}, True, ()),
        ({(40, 41): 20, (39, 40): 20, (40, 42): 20}, True, [40]),
        ({(0, 30): 5, (1, 30): 5, (2, 31): 5}, True, range(3)),
        ({(20, 80): 5, (21, 80): 5, (22, 81): 5}, True, ()),
        ({(20, 70): 50, (21, 70): 50, (22, 71): 50}, True, range(23)),
        ({(20, 70): 50, (21, 70): 50, (22, 70): 50}, False, [70]),
    ],
    ids=["false pairs", "one frame", "the start", "drift", "an open loop", "one photo"],
)
def test_what_contradicts_its_matches_is_left_out(errors, in_order, doubtful):
    assert Agreement(NAMES, errors).doubtful(in_order) == {NAMES[number] for number in doubtful}


def test_hlg_video_has_the_colours_of_its_sdr_twin(tmp_path, test_data, monkeypatch):
    def first_frame(name):
        (folder := tmp_path / name).mkdir()
        photos = copy_frames(test_data / f"cases/video_hlg/{name}.mov", folder, 1024, 20)
        return np.asarray(Image.open(folder / photos[0].name), float)

    hlg, sdr = first_frame("bad"), first_frame("clean")
    for colour in ((209, 28, 29), (37, 168, 59), (29, 68, 210)):
        assert np.median(hlg[(np.abs(sdr - colour) < 3).all(2)], axis=0) == pytest.approx(colour, abs=3)
    monkeypatch.setattr(cv2, "__version__", "4.11.0")
    with pytest.raises(InputError, match=r"BT\.2020 colours, which need OpenCV 4\.13"):
        copy_frames(test_data / "cases/video_hlg/bad.mov", tmp_path, 1024, 20)


def test_version_1_work_from_hlg_video_is_still_known_as_that_videos(tmp_path, test_data):
    reader = cv2.VideoCapture(str(video := test_data / "cases/video_hlg/bad.mov"))
    (images := tmp_path / "images").mkdir()
    photos = [Photo(source=f"frame {number}", name=f"{number:04}.png") for number in range(20)]
    for photo in photos:
        cv2.imwrite(str(images / photo.name), reader.read()[1])
    assert Source(video, 1024, 20).gives(photos, images, pycolmap.Reconstruction())


def test_sightings_that_drift_do_not_bend_the_path():
    pycolmap.set_random_seed(0)
    true = pycolmap.synthesize_dataset({"num_rigs": 1, "num_frames_per_rig": 8, "num_points3D": 150})
    model, rng = copy.deepcopy(true), np.random.default_rng(0)
    for image in model.images.values():
        drift = rng.normal(0, 2, 2)
        for point in image.points2D:
            point.xy = point.xy + rng.normal(0, 0.1, 2) + drift * (rng.random() < 0.25)
    sfm._adjust(model, 1)
    for image in model.images.values():
        errors = [
            np.linalg.norm(image.project_point(model.point3D(point.point3D_id).xyz) - exact.xy)
            for point, exact in zip(image.points2D, true.image(image.image_id).points2D, strict=True)
            if point.has_point3D()
        ]
        assert np.median(errors) < 0.15


def test_a_short_stretch_that_shows_much_is_kept_before_a_longer_one_of_bare_walls(tmp_path):
    options = {"num_rigs": 1, "num_frames_per_rig": 9}
    with pycolmap.Database.open(tmp_path / "matches.db") as database:
        whole = pycolmap.synthesize_dataset(options, database)
        for a, b in itertools.combinations(range(1, 10), 2):
            geometry = database.read_two_view_geometry(a, b)
            geometry.inlier_matches = geometry.inlier_matches[: 100 if b <= 4 else 15 * (a > 4)]
            database.delete_two_view_geometry(a, b)
            database.write_two_view_geometry(a, b, geometry)
    rich, bare = copy.deepcopy(whole), copy.deepcopy(whole)
    for number, image in whole.images.items():
        (bare if number <= 4 else rich).deregister_frame(image.frame_id)
    assert best_shown([bare, rich], evidence(tmp_path / "matches.db")) is rich
