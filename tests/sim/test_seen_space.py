"""A capture's floor, scale and free space come from what its photos saw."""

import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

import photo_helpers as photos
from helpers import command, refusal
from liqnav.cli.main import main
from liqnav.jobs.inputs import scene_input
from liqnav_core.distance_grid import DistanceGrid
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose
from liqnav_core.map_file import read_map
from liqnav_sim.capture import hints
from liqnav_sim.capture.depth_map import DepthMap
from liqnav_sim.capture.floor import level_from_photos
from liqnav_sim.capture.photos import Photo
from liqnav_sim.capture.sight import sight_of
from liqnav_sim.capture.source import Source
from liqnav_sim.capture.stereo import stereo_depths
from liqnav_sim.capture.survey import Survey
from liqnav_sim.capture.work import Capture
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.free_space import FreeSpace
from liqnav_sim.scenes.level import Level
from liqnav_sim.scenes.scene import load_scene
from liqnav_sim.scenes.scene_file import Placement
from liqnav_sim.scenes.seen_space import SeenSpace
from liqnav_sim.scenes.surfaces import box, panel
from liqnav_sim.splats.cloud import Splats

HEIGHT, CEILING = 1.4, 2.7
# Along one side, looking across. The origin of the scene lies under the middle of them.
POSES = [
    Pose(np.array([0.1 * (n % 2), y, HEIGHT]), Rotation.from_euler("ZY", (-0.2 * y, 0.25 * (n % 3))).as_matrix())
    for n, y in enumerate(np.linspace(-1.6, 1.6, 17))
]
IN_SIGHT, BEHIND_THE_PHOTOS, BEHIND_THE_CUPBOARD = (2.2, 0, 1.2), (-0.5, 0, 1.2), (4.6, -1.5, 1.2)
BRIEF = ("--steps", 10, "--gaussians", 20_000, "--device", "cpu", "--threads", 1)


def bedroom():
    """Its bed shows more than its floor does."""
    rng = np.random.default_rng(0)

    def speckles(uv):
        return rng.uniform(0.15, 0.85, (len(uv), 1)) + rng.normal(0, 0.05, (len(uv), 3))

    x, y, z = np.diag([6, 5, CEILING])
    sides = [(0, x, y), (z, x, y), (0, x, z), (y, x, z), (x, y, z)]
    walls = [panel(np.add((-1, -2.5, 0), start), across, up, speckles, 0.05) for start, across, up in sides]
    things = [((3.3, 1.1, 0), (3.2, 2.7, 0.45)), ((4, -1.5, 0), (0.4, 1.9, 2))]
    return Splats.join([*walls, *(box(at, size, speckles, 0.05) for at, size in things)])


@pytest.fixture(scope="module")
def renderer():
    return CpuRenderer(bedroom(), 1)


@pytest.fixture(scope="module")
def export(tmp_path_factory, renderer):
    frames = [renderer.render(photos.CAMERA, pose).rgb for pose in POSES]
    return photos.polycam_folder(tmp_path_factory.mktemp("polycam"), frames, POSES)


@pytest.fixture(scope="module")
def captured(tmp_path_factory, export):
    out = tmp_path_factory.mktemp("captured")
    assert main(["scene", "capture", str(export), "-o", str(out), *map(str, BRIEF)]) == 0
    return out


@pytest.fixture(scope="module")
def surveyed(captured, export):
    survey = Capture(export, captured / "capture", 1024, 120).survey(1)
    return survey, stereo_depths(survey, 1)


def test_stereo_finds_slanted_floors_and_walls(surveyed, renderer):
    errors = []
    for view, depths in surveyed[1]:
        true = renderer.render(view.camera, POSES[int(view.name[:4])]).depth
        errors.append(np.nan_to_num(np.abs(depths / true - 1), nan=1))
    assert np.mean(np.array(errors) < 0.03) > 0.7


@pytest.mark.parametrize(("tag", "quarters"), [(6, 1), (3, 2), (8, 3)])
def test_posed_photos_that_are_stored_turned_give_up_by_their_exif_tag(surveyed, tmp_path, tag, quarters):
    exif, (survey, maps) = Image.Exif(), surveyed
    exif[ExifTags.Base.Orientation] = tag
    folder = photos.colmap_folder(tmp_path, np.zeros((16, 108, 144, 3), np.uint8))
    for file in (folder / "images").iterdir():
        Image.new("RGB", (144, 108)).save(file, exif=exif)
    (roll,) = Source(folder, 1024, 0).rolls([Photo(source="3.png", name="copy")]).values()
    # Each quarter turn of the stored picture to the left rolls its camera to the right.
    stored = Rotation.from_euler("X", quarters * math.pi / 2).as_matrix()
    views = [replace(view, pose=Pose(view.pose.position, view.pose.rotation @ stored)) for view in survey.views]
    level = level_from_photos(Survey(views, survey.points), maps, rolls={view.name: roll for view in views})
    assert level.up == pytest.approx((0, 1, 0), abs=0.02)


@pytest.mark.parametrize(("side", "flown_at"), [(3.0, 0), (1.8, 9)])
def test_the_place_that_was_filmed_is_flown_and_not_the_wider_view_from_it_unless_it_is_too_small(side, flown_at):
    centres = np.moveaxis(np.indices((150, 60, 30)), 0, -1) * 0.1 + (-3, -3, -0.5)
    is_seen = (np.abs(centres[..., :2]) < side / 2).all(-1) | (np.abs(centres[..., :2] - (9, 0)) < 2.2).all(-1)
    made_in, world = (Placement(up="+z", scale=1, origin=origin) for origin in ((0, 0, 0), (9, 0, 0)))
    seen = SeenSpace(DistanceGrid.from_solids(~is_seen, (-3, -3, -0.5), 0.1), made_in, world)
    floor = panel((-12, -3, 0), (15, 0, 0), (0, 6, 0), lambda uv: np.full((len(uv), 3), 0.5), 0.1)
    assert FreeSpace(floor, 0.0, seen=seen).most_open_point()[0] + 9 == pytest.approx(flown_at, abs=0.3)


def test_arkits_metres_are_kept_and_only_what_was_seen_through_is_free(capsys, captured, tmp_path):
    scene = load_scene(captured)
    file = yaml.safe_load((captured / "scene.yaml").read_text())
    assert (file["scale"], file["up"], file["origin"][1], scene.scale_guess) == (
        1,
        "+y",
        pytest.approx(0, abs=0.04),
        None,
    )
    assert scene.free_space.is_open(np.array([IN_SIGHT]))
    assert scene.solids.clearance([BEHIND_THE_PHOTOS, BEHIND_THE_CUPBOARD, (20, 0, 1.2)]).max() <= 0
    assert scene.solids.room_around(BEHIND_THE_CUPBOARD, 0.05) <= 0
    assert scene.free_space.region_points[:, 0].min() > 0.3
    command(capsys, "scene", "map", captured, "-o", tmp_path / "map.npz")
    assert list(read_map(tmp_path / "map.npz").clearance([IN_SIGHT, BEHIND_THE_CUPBOARD]) > 0) == [True, False]
    assert captured / "seen.npz" in scene_input(str(captured)).files


def test_what_was_seen_follows_a_scene_that_is_scaled_turned_and_shifted_by_hand(captured, tmp_path):
    file = yaml.safe_load((captured / "scene.yaml").read_text())
    file |= {"splats": str(captured / "splats.ply"), "scale": 1.5, "up": [0.1, 1, 0], "origin": [1, 0, 2]}
    file["seen"]["file"] = str(captured / "seen.npz")
    (tmp_path / "scene.yaml").write_text(yaml.safe_dump(file))
    before, after = load_scene(captured), load_scene(tmp_path)
    rows = np.random.default_rng(0).integers(10_000, size=(2, 500))
    here, there = (scene.splats.means[rows].mean(0) for scene in (before, after))
    assert (before.solids.seen.clearance(here) > 0.2).any()
    assert after.solids.seen.clearance(there) == pytest.approx(1.5 * before.solids.seen.clearance(here), abs=1e-3)


def test_coverage_is_told_before_the_fit_and_a_guessed_scale_is_marked_until_one_is_given(
    capsys, caplog, monkeypatch, captured, tmp_path
):
    options = ("scene", "capture", captured / "capture", "-o", tmp_path, *BRIEF)  # as COLMAP's, its units are unknown
    with monkeypatch.context() as patch:
        patch.setattr(Capture, "splats", lambda *_: (_ for _ in ()).throw(InputError("cut short")))
        refusal(capsys, *options)
    assert (tmp_path / "capture/coverage.png").exists()
    assert "nothing shows the space" in caplog.text

    made = command(capsys, *options)
    assert (made["scale"], made["camera_height"]) == (1, pytest.approx(HEIGHT, rel=0.03))
    scoring = ("eval", "--scene", tmp_path, "--task", "free", "--seconds", 0.2, "--runs", 1, "--workers", 1)
    assert "is a guess" in command(capsys, *scoring)["scale_guess"]
    assert command(capsys, *options, "--replace", "--height", 2 * CEILING)["scale"] == pytest.approx(2, rel=0.03)
    assert load_scene(tmp_path).scale_guess is None


@pytest.mark.parametrize("seed", range(3))
def test_the_floor_is_found_under_a_broader_bed_in_any_frame(surveyed, seed):
    turn, unit = Rotation.random(rng=seed).as_matrix(), 10.0 ** (seed - 1)

    def turned(view):
        return replace(view, pose=Pose(unit * turn @ view.pose.position, turn @ view.pose.rotation))

    survey = Survey(list(map(turned, surveyed[0].views)), unit * surveyed[0].points @ turn.T)
    level = level_from_photos(survey, [DepthMap(turned(view), unit * depths) for view, depths in surveyed[1]])
    assert level.up @ turn[:, 1] > math.cos(math.radians(1))
    assert (level.floor / unit, level.ceiling / unit) == pytest.approx((0, CEILING), abs=0.07)


def test_a_plain_gap_is_seen_through_and_an_unmatched_thing_is_not(surveyed):
    survey, maps = surveyed
    placement, ahead = Placement(up="+y"), np.array([[2.5, 1.2, 0]])

    def room(plain):
        holed = []
        for view, depths in maps:
            hole = np.linalg.norm(view.pixels() - view.locate(ahead)[0], axis=1).reshape(depths.shape) < 14
            planes = np.where(hole, 128 if plain else 255 * (np.indices(hole.shape).sum(0) % 2), view.planes)
            holed.append(DepthMap(replace(view, planes=planes.astype(np.uint8)), np.where(hole, np.nan, depths)))
        return sight_of(survey, holed, placement).grid.clearance((2.5, 0, 1.2))

    assert (room(plain=True) > 0, room(plain=False)) == (True, 0)


@pytest.mark.parametrize(("ceiling", "height"), [(None, 1.5), (1.5, 1.61), (5, 1.5)])
def test_a_guess_puts_the_cameras_at_a_persons_height(ceiling, height):
    level = Level(np.array([0, 0, 1.0]), 0, ceiling and ceiling * HEIGHT, 3, 4)
    assert hints.guessed_scale(level, POSES).metres * HEIGHT == pytest.approx(height, abs=0.01)


def test_a_camera_height_is_refused_if_nothing_lies_below_the_cameras():
    level = Level(np.array([0, 0, 1.0]), 2, None, 3, 40, is_guessed=True)
    assert hints.guessed_scale(level, POSES).metres == pytest.approx(0.1)
    with pytest.raises(InputError, match="film the floor"):
        hints.scale_from_cameras(level, POSES, 1.5)


def test_a_damaged_polycam_camera_is_named_and_left_out(export, tmp_path, caplog):
    source = shutil.copytree(export, tmp_path / "my export")
    first, second, *_ = sorted((source / "keyframes/corrected_cameras").iterdir())
    first.write_text("{")
    second.write_text(json.dumps(json.loads(second.read_text()) | {"t_03": None}))
    found, _ = Capture(source, tmp_path / "work", 1024, 0).source.copy(tmp_path)
    assert len(found) == len(POSES) - 2
    assert all(f"{file.name}: is not a camera" in caplog.text for file in (first, second))
