"""The kernel's backward pass is written by hand. Here autograd derives the same, through gsplat's projection."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import gsplat_on_cpu
from helpers import psnr, random_splats
from liqnav_core.camera import Camera
from liqnav_core.geometry import Pose
from liqnav_sim.capture import cpu_fitter
from liqnav_sim.capture import gaussians as columns
from liqnav_sim.capture.cpu_fitter import CpuFitter
from liqnav_sim.capture.gaussians import Gaussians, Lesson
from liqnav_sim.capture.learn.cuda_fitter import CudaFitter, colours_of, photo_loss, shapes_of
from liqnav_sim.capture.refining import refined
from liqnav_sim.capture.survey import View
from liqnav_sim.render import cuda
from liqnav_sim.render.cpu import CpuRenderer, instruction_sets
from liqnav_sim.render.interface import cuda_problem

CAMERA = Camera(width=53, height=38, fx=41, fy=45, cx=25, cy=20)
PARTS = ("MEAN", "LOG_SCALE", "QUATERNION", "LOGIT_OPACITY", "COLOUR", "REST")


def cloud_and_pose(seed, degree, count=120):
    rng = np.random.default_rng(seed)
    rotation = Rotation.from_rotvec(rng.normal(0, 1, 3)).as_matrix()
    splats = random_splats(rng, count, degree, centre=(0, 0, 0))
    return replace(splats, opacities=0.9 * splats.opacities), Pose(-3 * rotation[:, 0], rotation)


def lesson_for(gaussians, pose, camera=CAMERA, seed=0):
    rng, width = np.random.default_rng(seed), gaussians.rows.shape[1]
    photo = rng.integers(256, size=(3, camera.height, camera.width), dtype=np.uint8)
    view = View("photo", camera, pose, photo, np.empty(0, np.intp), np.array([0.9, 1, 1.2]))
    rates, penalties = rng.uniform(0.001, 0.01, width), 0.02 * (np.arange(width) == columns.LOGIT_OPACITY)
    guide = rng.random(photo.shape[1:]) * np.reshape((1, 1 / 8), (2, 1, 1))
    return Lesson(view, rng.random(3), rng.random(len(gaussians)) - 0.2, rates, penalties, guide)


def relative_error(ours, theirs):
    return np.linalg.norm(ours - theirs) / max(np.linalg.norm(theirs), 1e-12)


@pytest.mark.parametrize("instruction_set", instruction_sets())
@pytest.mark.parametrize("degree", range(4))
def test_gradients_match_autograd(monkeypatch, instruction_set, degree):
    gsplat_on_cpu.install(monkeypatch)
    splats, pose = cloud_and_pose(degree, degree)
    gaussians, background = Gaussians.from_splats(splats), np.array([0.2, 0.5, 0.9])
    gaussians.rows[:, columns.QUATERNION] *= 1.7
    fitter = CpuFitter(2, instruction_set)
    fitter.load(gaussians)
    trust = np.random.default_rng(1).uniform(0, 30, (CAMERA.height, CAMERA.width))
    picture = fitter.draw(CAMERA, pose, background, np.stack([trust, trust / 3])).copy()
    weights = np.random.default_rng(0).standard_normal(picture.shape)

    rows = torch.tensor(gaussians.rows, requires_grad=True)
    depths = (rows[:, columns.MEAN] - cuda.tensor(pose.position)) @ cuda.tensor(pose.rotation[:, :1])
    rewards = (columns.DEPTH_REACH - (depths / 3 - 1).abs()).relu()  # with one guiding depth, each is like a colour
    assert rewards.count_nonzero() > 10
    colours = torch.cat([colours_of(rows, cuda.tensor(pose.position)), rewards], 1)
    drawn, cover, _ = cuda.rasterised(shapes_of(rows), colours, CAMERA, [pose])
    expected = (drawn[0, ..., :3] + (1 - cover[0]) * cuda.tensor(background)).permute(2, 0, 1)
    ((expected * cuda.tensor(weights)).sum() - (drawn[0, ..., 3] * cuda.tensor(trust)).sum()).backward()

    np.testing.assert_allclose(picture, expected.detach(), atol=0.005)
    slopes = fitter.slopes(weights)
    for part in PARTS:
        chosen = getattr(columns, part)
        assert relative_error(slopes[:, chosen], rows.grad.numpy()[:, chosen]) < 0.003, part


@pytest.mark.parametrize("instruction_set", instruction_sets())
@pytest.mark.parametrize("size", [(1, 1), (7, 30), (53, 38), (300, 150)])
def test_the_loss_and_its_gradient_match_autograd(instruction_set, size):
    splats, pose = cloud_and_pose(0, 0)
    fitter = CpuFitter(2, instruction_set)
    fitter.load(Gaussians.from_splats(splats))
    picture = torch.tensor(fitter.draw(Camera.centred(*size, size[0]), pose, np.full(3, 0.3)), dtype=torch.float64)
    photo = picture + 0.1 * torch.randn(picture.shape, generator=torch.Generator().manual_seed(0))
    loss, slopes = fitter.compare(photo.numpy())
    expected = photo_loss(picture.requires_grad_(), photo)
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-3)
    assert relative_error(slopes, picture.grad.numpy()) < 1e-3


def trained(fitter, camera=CAMERA, count=120):
    splats, pose = cloud_and_pose(5, 1, count)
    gaussians = Gaussians.from_splats(splats)
    fitter.load(gaussians)
    losses = [fitter.learn(lesson_for(gaussians, pose, camera, seed)) for seed in range(3)]
    return fitter.unload(), losses, Gaussians.from_splats(splats)


def test_training_does_not_depend_on_threads():
    (one, *_), (five, *_) = (trained(CpuFitter(threads), Camera.centred(300, 200, 250), 5000) for threads in (1, 5))
    np.testing.assert_array_equal(one.rows, five.rows)
    np.testing.assert_array_equal(one.tallies, five.tallies)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_the_gsplat_fitter_takes_the_steps_that_the_kernel_takes(monkeypatch, device):
    if device == "cpu":
        gsplat_on_cpu.install(monkeypatch)
    elif problem := cuda_problem():
        pytest.skip(f"needs a GPU: {problem}")
    for module in (columns, cpu_fitter):  # they agree while a pixel's Gaussians are in reach on one side of its guide
        monkeypatch.setattr(module, "DEPTH_REACH", 1.0)
    (ours, our_losses, start), (theirs, their_losses, _) = trained(CpuFitter()), trained(CudaFitter())
    assert their_losses == pytest.approx(our_losses, rel=2e-3)
    assert relative_error(theirs.rows - start.rows, ours.rows - start.rows) < 0.1
    for tally in (columns.PULL, columns.SHOWN, columns.SIGHTS):
        assert relative_error(theirs.tallies[:, tally], ours.tallies[:, tally]) < 0.1


def test_refining_drops_what_never_shows_and_splits_what_is_pulled_hardest_without_changing_the_picture():
    splats, pose = cloud_and_pose(0, 0, 400)
    gaussians = Gaussians.from_splats(splats)
    gaussians.tallies[:] = 1
    gaussians.tallies[:100, columns.SHOWN] = 0
    gaussians.tallies[-20:, columns.PULL] = 9
    useful = splats.select(slice(100, None))
    useful = useful.select(useful.opacities > 0.02)
    result = refined(gaussians, len(useful) + 20)
    assert len(result) == len(useful) + 20
    np.testing.assert_array_equal(result.rows[-20:, columns.COLOUR], splats.colours[-20:])
    assert psnr(*(CpuRenderer(cloud).render(CAMERA, pose).rgb for cloud in (useful, result.splats()))) > 32
