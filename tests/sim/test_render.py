import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import block, psnr, random_splats, reference_views
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer, SplatObject, instruction_sets
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.render.reference import render_reference
from liqnav_sim.scenes.targets import target_splats
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.ply import read_ply


def random_rotation(rng):
    return Rotation.from_rotvec(rng.normal(0, 1.5, 3)).as_matrix()


@pytest.mark.parametrize("instruction_set", instruction_sets())
@pytest.mark.parametrize("seed", range(12))
def test_kernel_matches_the_reference_for_any_camera_and_degree(instruction_set, seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(1, 400), rng.integers(1, 200)
    fx, fy = rng.uniform(40, 300, 2)
    camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=rng.uniform(0, width), cy=rng.uniform(0, height))
    splats = random_splats(rng, 2500 if seed < 2 else 400, degree=seed % 4, centre=(0, 0, 0))
    rotation = random_rotation(rng)
    pose = Pose(-rng.uniform(0, 4) * rotation[:, 0], rotation)
    fast = CpuRenderer(splats, 1, instruction_set).render(camera, pose)
    exact = render_reference(splats, camera, pose)
    assert exact.rgb.any()
    assert np.abs(fast.rgb.astype(int) - exact.rgb).max() <= 3
    assert np.isclose(fast.depth, exact.depth, rtol=1e-4).mean() > 0.995


def test_the_picture_does_not_depend_on_threads(hall):
    pose, camera = Pose.level((0, 0, 1.2), 0.0), POLICY_CAMERA.scaled(1.5)
    one, *others = (CpuRenderer(hall.splats, threads).render(camera, pose) for threads in (1, 2, 7))
    for other in others:
        np.testing.assert_array_equal(other.rgb, one.rgb)
        np.testing.assert_array_equal(other.depth, one.depth)


def test_reference_pictures_of_the_flat_reach_45_db(test_data, flat):
    for instruction_set in instruction_sets():
        renderer = CpuRenderer(flat.splats, instruction_set=instruction_set)
        scores = [
            psnr(renderer.render(POLICY_CAMERA, pose).rgb, image) for pose, image in reference_views(test_data, "flat")
        ]
        assert len(scores) == 16
        assert min(scores) >= 45


def test_both_renderers_match_the_reference_pictures_of_a_degree_3_object(test_data):
    splats = read_ply(test_data / "formats/usd-3dgs/yashica-t4-top8192.ply")
    views = list(reference_views(test_data, "yashica"))
    assert min(psnr(CpuRenderer(splats).render(POLICY_CAMERA, pose).rgb, image) for pose, image in views) >= 45
    assert psnr(render_reference(splats, POLICY_CAMERA, views[0][0]).rgb, views[0][1]) >= 60


def test_a_moved_object_looks_as_if_it_were_built_into_the_scene():
    rng = np.random.default_rng(0)
    scene, thing = random_splats(rng, degree=3), random_splats(rng, degree=3, centre=(0, 0, 0))
    renderer, packed = CpuRenderer(scene), PackedSplats(thing)
    for _ in range(3):
        place = Pose(rng.normal((3, 0, 0), 0.5), random_rotation(rng))
        rebuilt = CpuRenderer(Splats.join([scene, thing.transformed(place.rotation, place.position)]))
        moved = renderer.render(POLICY_CAMERA, Pose(), [SplatObject(packed, place)])
        assert psnr(moved.rgb, rebuilt.render(POLICY_CAMERA, Pose()).rgb) > 60


@pytest.mark.parametrize("shape", ["ball", "disc"])
def test_a_target_has_its_true_size_and_place_and_hides_behind_a_wall(shape):
    renderer, target = CpuRenderer(block((2.5, 0, -2), (1, 6, 4))), PackedSplats(target_splats((1, 0, 0), shape))
    front, behind = (
        renderer.render(POLICY_CAMERA, Pose(), [SplatObject(target, Pose.level((x, 0.05, 0.05)))]) for x in (0.5, 2.4)
    )
    rows, columns = np.nonzero(front.depth < 1)
    assert math.sqrt(len(rows) / math.pi) == pytest.approx(194 * 0.1 / 0.5, rel=0.06)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((128 - 19.4, 72 - 19.4), abs=1)
    assert front.rgb[53, 109, 0] > 150 > 10 > front.rgb[53, 109, 1]
    assert np.abs(behind.rgb.astype(int) - renderer.render(POLICY_CAMERA, Pose()).rgb).max() <= 0.04 * 255
    assert behind.depth == pytest.approx(2.0, abs=0.06)


@pytest.mark.parametrize("splats", [Splats.plain(np.empty((0, 3)), 1, 1), Splats.plain([(-1, 0, 0)], 0.1, 1)])
def test_nothing_in_view_is_black_and_infinitely_far(splats):
    frame = CpuRenderer(splats).render(POLICY_CAMERA, Pose())
    assert not frame.rgb.any()
    assert np.isposinf(frame.depth).all()


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_batch_gives_the_pictures_that_single_calls_do(threads):
    rng = np.random.default_rng(0)
    renderer, camera = CpuRenderer(random_splats(rng, 3000, degree=1), threads), Camera.centred(300, 150, 120)
    objects = [SplatObject(PackedSplats(target_splats((1, 0, 0))), Pose.level((1, 0, 0)))]
    poses = [Pose.level(rng.normal(0, 0.2, 3), yaw) for yaw in (-0.3, 0, 0.4)]
    for frame, pose in zip(renderer.render_batch(camera, poses, objects), poses, strict=True):
        single = renderer.render(camera, pose, objects)
        np.testing.assert_array_equal(frame.rgb, single.rgb)
        np.testing.assert_array_equal(frame.depth, single.depth)
    assert renderer.render_batch(camera, []) == []


@pytest.mark.parametrize("count", [1, 64, 65, 1024, 1025, 16385, 40_000])
@pytest.mark.parametrize("layout", ["random", "sorted", "one point"])
def test_packing_keeps_each_gaussian_once_with_its_covariance_inside_its_boxes(count, layout):
    splats = random_splats(np.random.default_rng(count), count)
    means = {"random": splats.means, "sorted": np.sort(splats.means, 0), "one point": 0 * splats.means}[layout]
    numbers = np.arange(count, dtype=np.float32)[:, None].repeat(3, 1)
    splats = replace(splats, means=means, colours=numbers, opacities=splats.opacities.clip(0.01, 1))
    (packed,) = PackedSplats(splats).levels()
    groups = packed.chunks[:, 1:].reshape(-1, 8, 13, 8).swapaxes(2, 3)
    fields, boxes = groups.reshape(-1, 13)[:count], packed.chunks[:, 0, :56].reshape(-1, 7, 8).swapaxes(1, 2)
    boxes = boxes.reshape(-1, 7).repeat(8, 0)[:count]
    assert (np.abs(fields[:, :3] - boxes[:, :3]) <= boxes[:, 3:6] + 1e-5).all()
    rows = fields[:, -1].astype(int)
    np.testing.assert_array_equal(np.sort(rows), np.arange(count))
    factors, axes = np.zeros((count, 3, 3)), splats.axes()[rows]
    factors[(slice(None), *np.tril_indices(3))] = fields[:, 3:9]
    np.testing.assert_allclose(factors @ factors.swapaxes(1, 2), axes @ axes.swapaxes(1, 2), rtol=1e-4, atol=1e-6)

    def means_under(branch):
        found = []
        for box in packed.branches[branch].T:
            if child := int(box.view(np.int32)[7]):
                found.append(means_under(child) if child > 0 else groups[~child].reshape(-1, 13)[:, :3])
                assert (np.abs(found[-1] - box[:3]) <= box[3:6] + 1e-5).all()
        return np.concatenate(found)

    assert len(means_under(0)) == 64 * len(packed.chunks)
