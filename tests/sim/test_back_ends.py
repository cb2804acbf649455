"""The gsplat and PyBullet cameras against the CPU's."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import gsplat_on_cpu
from helpers import liqnav, psnr, random_splats, reference_views
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose
from liqnav_sim.render import cuda, interface
from liqnav_sim.render.cpu import CpuRenderer, SplatObject, View
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.targets import target_splats
from liqnav_sim.splats.ply import read_ply


@pytest.fixture
def driver(monkeypatch):
    """A machine that has an NVIDIA driver."""
    monkeypatch.setattr(interface, "_has_driver", lambda: True)
    cuda.trial_problem.cache_clear()
    yield
    cuda.trial_problem.cache_clear()


@pytest.mark.parametrize("scene", ["scenes/flat.compressed.ply", "formats/usd-3dgs/yashica-t4-top8192.ply"])
def test_gsplat_on_a_gpu_matches_the_reference_pictures(test_data, scene):
    if problem := interface.cuda_problem():
        pytest.skip(f"needs a GPU: {problem}")
    poses, images = zip(*reference_views(test_data, scene), strict=True)
    splats = read_ply(test_data / scene)
    frames, ours = (kind(splats).render_batch(POLICY_CAMERA, poses) for kind in (cuda.CudaRenderer, CpuRenderer))
    assert np.isclose([f.depth for f in frames], [f.depth for f in ours], rtol=1e-3).mean() > 0.99
    assert min(psnr(frame.rgb, image) for frame, image in zip(frames, images, strict=True)) >= 45


@pytest.mark.parametrize(("degree", "object_degree"), [(0, 0), (3, 0), (1, 2)])
def test_gsplat_is_called_so_that_batches_and_objects_match_the_cpu(monkeypatch, degree, object_degree):
    gsplat_on_cpu.install(monkeypatch)
    monkeypatch.setattr(cuda, "PIXELS_PER_CALL", 2 * 64 * 40)
    monkeypatch.setattr(cuda, "PIXELS_PER_LISTING", 2000)
    rng, camera = np.random.default_rng(degree), Camera(width=64, height=40, fx=50, fy=55, cx=30, cy=22)
    scene, thing = random_splats(rng, 200, degree), random_splats(rng, 50, object_degree, centre=(0, 0, 0))
    objects = [SplatObject(PackedSplats(thing), Pose.level((3, 0.5, 0), 1.0))]
    poses = [Pose.level(rng.normal(0, 0.3, 3), rng.normal(0, 0.2)) for _ in range(5)]
    batches = (kind(scene).render_batch(camera, poses, objects) for kind in (CpuRenderer, cuda.CudaRenderer))
    for ours, theirs in zip(*batches, strict=True):
        assert psnr(ours.rgb, theirs.rgb) > 45
        assert np.isclose(ours.depth, theirs.depth, rtol=1e-4).mean() > 0.995


def test_gsplat_is_chosen_when_its_trial_picture_is_right(monkeypatch, driver, small_room):
    gsplat_on_cpu.install(monkeypatch)
    assert interface.make_renderer(small_room).name == "cuda"
    assert interface.make_renderer(small_room, "cpu").name == "cpu"


def test_a_broken_gsplat_leaves_the_cpu_to_draw_and_is_named_when_asked_for(monkeypatch, driver, small_room):
    gsplat_on_cpu.install(monkeypatch)
    monkeypatch.setattr(cuda.gsplat.rendering, "isect_tiles", None)
    assert interface.make_renderer(small_room).name == "cpu"
    with pytest.raises(InputError, match="CUDA cannot be used: gsplat does not run"):
        interface.make_renderer(small_room, "cuda")


def test_gsplat_is_not_chosen_when_only_its_depth_is_wrong(monkeypatch, driver):
    gsplat_on_cpu.install(monkeypatch)
    monkeypatch.setattr(cuda, "FINISHED", 1e-8)
    assert "depth differs" in interface.cuda_problem()


def test_gsplat_draws_views_with_and_without_objects_in_their_order(monkeypatch):
    gsplat_on_cpu.install(monkeypatch)
    rng, camera = np.random.default_rng(0), Camera.centred(32, 20, 25)
    scene, ball = random_splats(rng, 100), SplatObject(PackedSplats(random_splats(rng, 20)), Pose.level((-1, 0, 0)))
    views = [View(Pose.level((0, aside, 0)), [ball] * (aside == 0)) for aside in (-0.5, 0, 0.5)]
    for ours, theirs in zip(
        *(k(scene).render_views(camera, views) for k in (CpuRenderer, cuda.CudaRenderer)), strict=True
    ):
        assert psnr(ours.rgb, theirs.rgb) > 45


def test_processes_take_turns_to_load_gsplat_and_find_the_venvs_ninja(tmp_path):
    (package := tmp_path / "gsplat/cuda").mkdir(parents=True)
    (tmp_path / "gsplat/__init__.py").touch()
    build = "import os, subprocess, time\nos.mkdir('build')\ntime.sleep(1.5)\nos.rmdir('build')\n"
    (package / "_backend.py").write_text(build + "_C = subprocess.check_output(['ninja', '--version'])")
    command = [sys.executable, "-c", "from liqnav_sim.render.gsplat_build import *; assert load_gsplat()"]
    environment = os.environ | {"PATH": "/nowhere", "TORCH_EXTENSIONS_DIR": str(tmp_path / "extensions")}
    workers = [subprocess.Popen(command, cwd=tmp_path, env=environment) for _ in range(2)]
    assert [worker.wait(120) for worker in workers] == [0, 0]


def red_blob(frame):
    rows, columns = np.nonzero(frame.rgb[..., 0] > 2 * frame.rgb[..., 1].astype(int) + 40)
    return columns.mean(), rows.mean(), math.sqrt(len(rows) / math.pi)


@pytest.mark.parametrize("shape", ["ball", "disc"])
@pytest.mark.parametrize("camera", [POLICY_CAMERA, Camera(width=200, height=161, fx=170, fy=150, cx=90, cy=85)])
def test_pybullet_shows_a_target_where_and_as_large_as_the_splat_camera_does(small_room, shape, camera):
    model, rng = PackedSplats(target_splats((0.9, 0.05, 0.05), shape)), np.random.default_rng(0)
    renderers = [interface.make_renderer(small_room, name) for name in ("cpu", "pybullet")]
    for distance in (0.5, 1, 2):
        pose = Pose.level((0, 0, 1.2), rng.uniform(-3, 3))
        place = Pose(
            pose.position + pose.rotation @ (distance * np.array([1, *rng.uniform(-0.12, 0.12, 2)])), pose.rotation
        )
        splat, plain = (renderer.render(camera, pose, [SplatObject(model, place)]) for renderer in renderers)
        column, row, radius = red_blob(splat)
        assert red_blob(plain)[:2] == pytest.approx((column, row), abs=0.5)
        # A ball's rim is seen edge on, where Gaussians pile up; a disc's is one layer thin, and ends a pixel sooner.
        assert red_blob(plain)[2] == pytest.approx(radius, abs={"ball": 0.5, "disc": 1.25}[shape])
        assert plain.depth[round(row), round(column)] == pytest.approx(splat.depth[round(row), round(column)], abs=0.02)
    assert renderers[1].render(camera, pose).rgb[..., 1].min() > 100  # the target is gone again


def test_the_policy_flies_by_pybullets_camera(room_file):
    done = liqnav("eval", "--scene", room_file, "--renderer", "pybullet", "--task", "single", "--runs", 1, "--json")
    assert json.loads(done.stdout)["passed"] == 1
