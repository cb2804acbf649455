"""Small frames, with and without level of detail."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from liqnav.bench.figure import Figure, in_turns, psnr, timed_in_turns, timer
from liqnav.bench.rendering import COPIES, drawing, given_baseline, textbook
from liqnav.bench.subject import Subject
from liqnav_core.camera import Camera
from liqnav_core.geometry import Floats
from liqnav_sim.render.cpu import CpuRenderer, View, instruction_sets
from liqnav_sim.render.frame import Frame
from liqnav_sim.splats.cloud import Splats

SMALL = Camera.centred(128, 72, 64)
FINER = 4  # times as wide, for the true picture
NEAR, TOLERANCE = 5.0, 0.05  # m
FAR, LIFT = 100.0, 0.2  # m; the tangent by which the copies stand above the horizon
SCANNED = 25.0  # m from the middle; the rest is backdrop


def small_frames(subject: Subject) -> Iterator[Figure]:
    packed, poses = subject.scene.packed, subject.poses
    build = "avx2" if "avx2" in instruction_sets() else instruction_sets()[0]
    exact, merged = (CpuRenderer(packed, 1, build, lod) for lod in (False, True))
    truths = [_averaged(frame) for frame in exact.render_batch(SMALL.scaled(FINER), poses)]
    scores, errors = {}, {}
    for renderer in (exact, merged):
        pairs = list(zip(renderer.render_batch(SMALL, poses), truths, strict=True))
        scores[renderer] = [psnr(frame.rgb, rgb) for frame, (rgb, _) in pairs]
        errors[renderer] = np.concatenate([np.abs(f.depth[z < NEAR] - z[z < NEAR]) for f, (_, z) in pairs])
    for key, label, unit, values, summary in (
        ("lod_psnr", "PSNR against an averaged-down picture, mean", "dB", scores, np.mean),
        ("lod_worst_psnr", "The same, worst", "dB", scores, np.min),
        ("lod_depth", "Depth within 5 cm of that picture's, under 5 m", "%", errors, _share_within),
    ):
        ours, plain = (float(summary(values[renderer])) for renderer in (merged, exact))
        yield Figure(key, label, ours, unit, plain, "without --lod")

    def depth_alone(renderer: CpuRenderer) -> None:
        for pose in poses:
            renderer.render_views(SMALL, [View(pose)], colour=False)

    works = {"lod": drawing(merged, poses, SMALL), "exact": drawing(exact, poses, SMALL)}
    works |= {"depth": functools.partial(depth_alone, exact), "both": functools.partial(depth_alone, merged)}
    measures = {name: timer(work, len(poses)) for name, work in works.items()}
    if subject.baseline_command:
        measures["baseline"], whose = functools.partial(given_baseline, subject.baseline_command), "--baseline"
    else:
        measures["baseline"], whose = timer(textbook(packed.source, poses), len(poses)), "textbook, at 256×144"
    times = in_turns(subject.rounds, measures)
    for key, name, label in (
        ("small", "exact", "exact"),
        ("small_lod", "lod", "--lod"),
        ("small_depth", "depth", "exact depth alone"),
        ("small_lod_depth", "both", "depth alone with --lod"),
    ):
        yield Figure(key, f"Frame at 128×72, {build}, {label}", times[name], "ms", times["baseline"], whose)


def far_growth(subject: Subject) -> Iterator[Figure]:
    """Nine copies of the scene hang in the distance ahead, with the walls and roof in their way taken out."""
    splats, pose = subject.scene.splats, subject.poses[0]
    local = pose.to_local(splats.means)
    in_the_way = (local[:, 0] > 0) & (local[:, 2] > 0)
    scanned = splats.select(np.linalg.norm(local, axis=1) < SCANNED)
    copy = scanned.select(np.arange(len(splats)) % len(scanned))
    places = [FAR * pose.rotation @ (1, across, LIFT) for across in np.linspace(-0.8, 0.8, COPIES)]
    near = splats.select(~in_the_way)
    grown = Splats.join([near, *(copy.transformed(np.eye(3), place) for place in places)])
    for lod in (False, True):
        works = {
            name: drawing(CpuRenderer(each, 1, lod=lod), [pose] * 16, SMALL)
            for name, each in (("near", near), ("grown", grown))
        }
        times = timed_in_turns(subject.rounds, works, 16)
        label = f"Ten times the Gaussians in plain sight, {FAR:g} m away{', --lod' * lod}"
        yield Figure(f"sight{'_lod' * lod}", label, times["grown"], "ms", times["near"], "without them")


def _averaged(frame: Frame) -> tuple[Floats, Floats]:
    """Its colours' means, and its depths' medians."""
    blocks = SMALL.height, FINER, SMALL.width, FINER
    return frame.rgb.reshape(*blocks, 3).mean((1, 3)), np.median(frame.depth.reshape(blocks), (1, 3))


def _share_within(errors: ArrayLike) -> float:
    return 100 * float(np.mean(np.less_equal(errors, TOLERANCE))) if np.size(errors) else 100.0
