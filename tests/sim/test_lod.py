import json

import numpy as np
import pytest

from helpers import block, liqnav, psnr, random_splats, reference_views
from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer, SplatObject, View, instruction_sets
from liqnav_sim.render.interface import make_renderer
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.targets import target_splats
from liqnav_sim.splats.cloud import Splats

SMALL = Camera.centred(128, 72, 64)


def averaged_down(renderer, pose, objects=()):
    frame, blocks = renderer.render(SMALL.scaled(4), pose, objects), (72, 4, 128, 4)
    return frame.rgb.reshape(*blocks, 3).mean((1, 3)), np.median(frame.depth.reshape(blocks), (1, 3))


def speckled_wall(rng, count=60_000, degree=0):
    """4 m square, facing along x."""
    means = rng.uniform((-0.005, -2, -2), (0.005, 2, 2), (count, 3))
    colours = 0.5 + 0.3 * np.sin(3 * means[:, [1, 2, 1]]) + rng.normal(0, 0.1, (count, 3))
    wall = Splats.plain(means, (0.002, 0.02, 0.02), colours, 0.9)
    rest = np.broadcast_to(rng.normal(0, 0.3, (1, (degree + 1) ** 2 - 1, 3)), (count, (degree + 1) ** 2 - 1, 3))
    return Splats(wall.means, wall.scales, wall.quaternions, wall.opacities, wall.colours, rest.astype(np.float32))


def test_the_flat_looks_as_it_does_averaged_down_and_keeps_its_depth(test_data, flat):
    poses, exact = [pose for pose, _ in reference_views(test_data, "flat")], CpuRenderer(flat.packed)
    truths = [averaged_down(exact, pose) for pose in poses]
    for name in instruction_sets():
        pairs = list(zip(CpuRenderer(flat.packed, 2, name, lod=True).render_batch(SMALL, poses), truths, strict=True))
        scores = [psnr(frame.rgb, rgb) for frame, (rgb, _) in pairs]
        errors = np.concatenate([np.abs(frame.depth[z < 5] - z[z < 5]) for frame, (_, z) in pairs])
        assert min(scores) > 26
        assert np.mean(scores) > 29.5
        assert np.mean(errors < 0.05) > 0.9


def test_exact_pictures_are_untouched_by_merging():
    packed, pose = PackedSplats(speckled_wall(np.random.default_rng(0))), Pose.level((-6, 0, 0))
    before = CpuRenderer(packed).render(SMALL, pose)
    assert not np.array_equal(CpuRenderer(packed, lod=True).render(SMALL, pose).rgb, before.rgb)
    np.testing.assert_array_equal(CpuRenderer(packed).render(SMALL, pose).rgb, before.rgb)


@pytest.mark.parametrize("degree", [0, 2])
def test_a_wall_keeps_its_colour_and_depth_through_every_level(degree):
    packed = PackedSplats(speckled_wall(np.random.default_rng(0), degree=degree))
    exact, merged = CpuRenderer(packed), CpuRenderer(packed, lod=True)
    counts = [len(level.sh_rest) for level in packed.levels(lod=True)]
    assert counts[0] > 100 * counts[-1]
    for distance in np.geomspace(2, 24, 12):
        pose, middle = Pose.level((-distance, 0, 0)), np.s_[33:39, 61:67]
        frame, (rgb, _) = merged.render(SMALL, pose), averaged_down(exact, pose)
        assert np.abs((frame.rgb - rgb)[middle].mean((0, 1))).max() < 10
        assert frame.depth[middle] == pytest.approx(distance, abs=0.01)


def test_nothing_pops_where_one_level_gives_way_to_the_next():
    packed = PackedSplats(speckled_wall(np.random.default_rng(1)))
    renderer = CpuRenderer(packed, lod=True)
    for level in packed.levels(lod=True)[1:4]:
        distances = level.pixel * SMALL.fx * np.linspace(0.85, 1.15, 121)
        frames = renderer.render_batch(SMALL, [Pose.level((-distance, 0, 0)) for distance in distances])
        middles = np.array([frame.rgb[32:40, 60:68] for frame in frames], float)
        changes = np.abs(np.diff(middles, axis=0)).mean((1, 2, 3))
        assert changes.max() < 0.35 * np.abs(middles[-1] - middles[0]).mean()


def test_a_thin_line_keeps_its_light_wherever_it_falls_between_pixels():
    line = Splats.plain(np.linspace((3, 0, -1), (3, 0, 1), 200), (0.004, 0.004, 0.01), 1.0, 0.25)
    exact, merged = CpuRenderer(line), CpuRenderer(line, lod=True)
    poses = [Pose.level((0, aside, 0)) for aside in np.linspace(0, 3 / 64, 7)]
    true = np.mean([averaged_down(exact, pose)[0].sum() for pose in poses])
    shares = [merged.render(SMALL, pose).rgb.sum() / true for pose in poses]
    assert 0.5 < min(shares) < max(shares) < 1.1
    assert exact.render(SMALL, poses[0]).rgb.sum() > 2 * true


@pytest.mark.parametrize("distance", [0.4, 1, 2.5])
def test_a_target_has_its_true_size_and_colour(distance):
    wall, ball = block((4, 0, -3), (0.5, 12, 6)), PackedSplats(target_splats((1, 0, 0)))
    objects = [SplatObject(ball, Pose.level((distance, 0.03, 0.02)))]
    drawn = CpuRenderer(wall, lod=True).render(SMALL, Pose(), objects).rgb.astype(float)
    true, _ = averaged_down(CpuRenderer(wall), Pose(), objects)
    assert (drawn[..., 0] - drawn[..., 2]).sum() == pytest.approx((true[..., 0] - true[..., 2]).sum(), rel=0.2)


@pytest.mark.parametrize("lod", [False, True])
@pytest.mark.parametrize("instruction_set", instruction_sets())
def test_depth_alone_and_threads_change_nothing(lod, instruction_set):
    rng, camera = np.random.default_rng(0), Camera.centred(300, 150, 90)
    packed, ball = PackedSplats(random_splats(rng, 5000, degree=1)), PackedSplats(target_splats((1, 0, 0)))
    views = [View(Pose()), View(Pose.level((0, 0.2, 0)), [SplatObject(ball, Pose.level((0.5, 0, 0)))])]
    one, many = (CpuRenderer(packed, threads, instruction_set, lod) for threads in (1, 5))
    frames = zip(views, many.render_views(camera, views), one.render_views(camera, views, colour=False), strict=True)
    for view, shared, plain in frames:
        alone = one.render(camera, *view)
        assert np.isfinite(alone.depth).any()
        assert not plain.rgb.any()
        np.testing.assert_array_equal(plain.depth, alone.depth)
        np.testing.assert_array_equal(shared.rgb, alone.rgb)


@pytest.mark.parametrize("count", [0, 1, 33, 5000])
def test_any_few_or_coincident_gaussians_can_be_merged(count):
    frame = CpuRenderer(Splats.plain(np.tile((2, 0, 0), (count, 1)), 0.1, 1), lod=True).render(SMALL, Pose())
    assert frame.depth[36, 64] == (2 if count else np.inf)


def test_the_command_takes_lod_and_other_renderers_refuse_it(room_file, small_room, tmp_path):
    options = "--up", "+z", "--pose", 0, 0, 1, 0, "--size", 128, 72, "--focal", 64, "-o", tmp_path / "f.npy", "--json"
    assert json.loads(liqnav("render", room_file, "--lod", *options).stdout)["lod"]
    own = make_renderer(small_room, lod=True).render(SMALL, Pose.level((0, 0, 1)))
    assert psnr(np.load(tmp_path / "f.npy")[0], own.rgb) > 35
    with pytest.raises(InputError, match="only the renderer cpu has level of detail"):
        make_renderer(small_room, "pybullet", lod=True)
