"""Floors and walls come out flat, and what stands before them stays."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from liqnav_core.camera import Camera
from liqnav_core.geometry import Pose
from liqnav_sim.capture import training
from liqnav_sim.capture.cpu_fitter import CpuFitter
from liqnav_sim.capture.depth_map import DepthMap
from liqnav_sim.capture.guides import with_planes
from liqnav_sim.capture.survey import Survey, View
from liqnav_sim.render.cpu import CpuRenderer

CAMERA, BALL, RADIUS = Camera.centred(96, 64, 60), np.array([3.5, 1, 1.2]), 0.6
FLOOR, WALL, THING = range(3)


def room(rng, world):
    """Views of a plain floor, wall and ball, with their true depths and what each pixel shows."""
    for side in np.linspace(-1.5, 1.5, 10):
        eye, turn = np.array([0, side, 1.5]), Rotation.from_euler("ZY", rng.normal((0, 0.2), 0.05)).as_matrix()
        rays = View("", CAMERA, Pose(np.zeros(3), turn), None, None)
        rays = rays.unproject(rays.pixels(), np.ones(CAMERA.width * CAMERA.height))
        along, squares = rays @ (BALL - eye), (rays**2).sum(1)
        with np.errstate(invalid="ignore"):
            ball = (along - np.sqrt(along**2 - squares * ((BALL - eye) @ (BALL - eye) - RADIUS**2))) / squares
        hits = np.reshape([-eye[2] / rays[:, 2], 5 / rays[:, 0], ball], (3, CAMERA.height, CAMERA.width))
        hits[~(hits > 0)] = np.inf
        planes = np.stack([np.uint8([90, 200, 30])[hits.argmin(0)]] * 3)
        yield View("", CAMERA, Pose(world @ eye, world @ turn), planes, np.arange(0)), hits.min(0), hits.argmin(0)


def measured(rng, view, depths):
    """As stereo gives them: noisy, and with a hole that reaches from the ball to the floor."""
    noisy = depths * rng.normal(1, 0.015, depths.shape)
    noisy[22:46, 36:60] = np.nan
    return DepthMap(view, noisy.astype(np.float32))


@pytest.mark.parametrize("seed", range(3))
def test_planes_take_away_noise_and_fill_holes_in_any_frame(seed):
    rng = np.random.default_rng(seed)
    views, true, shown = zip(*room(rng, world := Rotation.random(None, rng).as_matrix()), strict=True)
    maps = [measured(rng, view, depths) for view, depths in zip(views, true, strict=True)]
    before, after = (np.array([each.depths for each in these]) for these in (maps, with_planes(maps, world[:, 2])))
    errors, is_thing = np.abs(after / true - 1), np.array(shown) == THING
    assert np.mean(errors[~is_thing] < 0.004) > 0.9
    assert np.mean(errors[~is_thing & np.isnan(before)] < 0.004) > 0.8
    np.testing.assert_array_equal(after[is_thing & np.isfinite(before)], before[is_thing & np.isfinite(before)])
    assert np.mean(errors[is_thing] > 0.1) < 0.05


def test_a_thin_pole_of_the_walls_own_colour_is_not_flattened_into_it():
    rng = np.random.default_rng(0)
    maps = [measured(rng, view, depths) for view, depths, _ in room(rng, np.eye(3))]
    maps[0].depths[:20, 70] = 3
    assert (with_planes(maps, np.array([0.0, 0, 1]))[0].depths[:20, 70] == 3).all()


def test_a_plain_floor_is_fitted_flatter_with_guides_than_by_its_colour_alone(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    views, true, shown = zip(*room(rng, np.eye(3)), strict=True)
    survey, plan = Survey(views, np.array([BALL])), training.Plan(steps=250, gaussians=4000, sh_degree=0, seed=0)
    maps = [measured(rng, view, depths) for view, depths in zip(views, true, strict=True) if view in survey.training]
    vars(survey)["is_sparse"] = False

    def error(name):
        splats = training.train(survey, maps, np.array([0.0, 0, 1]), plan, CpuFitter(), tmp_path / name)
        depths = CpuRenderer(splats, 1).render(CAMERA, views[8].pose).depth
        return np.median(np.abs(depths - true[8])[shown[8] == FLOOR])

    guided = error("guided.npz")
    monkeypatch.setattr(training, "guide_for", lambda *_: None)
    assert guided < min(0.05, 0.6 * error("unguided.npz"))
