"""The CPU renderer: against textbook splatting, across threads, and as the scene grows."""

import functools
import json
import math
import multiprocessing
import shlex
import signal
import subprocess
from collections.abc import Callable, Iterator

import numpy as np

from liqnav.bench.figure import Figure, in_turns, psnr, timed_in_turns, timer
from liqnav.bench.subject import Subject
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose
from liqnav_sim.render.cpu import CpuRenderer, instruction_sets
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.render.textbook import render_textbook
from liqnav_sim.splats.cloud import Splats

VGA = Camera.centred(640, 480, POLICY_CAMERA.fx * 640 / POLICY_CAMERA.width)
COPIES = 9
FAR = 200.0  # m


def drawing(renderer: CpuRenderer, poses: list[Pose], camera: Camera = POLICY_CAMERA) -> Callable[[], object]:
    return lambda: [renderer.render(camera, pose) for pose in poses]


def textbook(splats: Splats, poses: list[Pose], camera: Camera = POLICY_CAMERA) -> Callable[[], object]:
    return lambda: [render_textbook(splats, camera, pose) for pose in poses]


def one_thread(subject: Subject) -> Iterator[Figure]:
    splats, poses = subject.scene.splats, subject.poses
    renderers = {name: CpuRenderer(subject.scene.packed, 1, name) for name in instruction_sets()}
    best, fastest = next(iter(renderers.items()))
    for name, renderer in renderers.items():
        pairs = zip(renderer.render_batch(POLICY_CAMERA, poses), subject.pictures, strict=True)
        worst = min(psnr(frame.rgb, picture) for frame, picture in pairs)
        yield Figure(f"psnr_{name}", f"Worst picture, {name}", worst, "dB")

    measures = {name: timer(drawing(renderer, poses), len(poses)) for name, renderer in renderers.items()}
    measures["textbook"] = timer(textbook(splats, poses), len(poses))
    if subject.baseline_command:
        measures["given"] = functools.partial(given_baseline, subject.baseline_command)
    times = in_turns(subject.rounds, measures)
    for name in renderers:
        yield Figure(f"frame_{name}", f"Frame, {name}", times[name], "ms", times["textbook"], "textbook")
        if subject.baseline_command:
            yield Figure(f"frame_{name}_given", f"Frame, {name}", times[name], "ms", times["given"], "--baseline")

    large = {"ours": drawing(fastest, poses, VGA), "textbook": textbook(splats, poses, VGA)}
    times = in_turns(min(subject.rounds, 3), {name: timer(work, len(poses)) for name, work in large.items()})
    yield Figure("frame_640x480", f"Frame at 640×480, {best}", times["ours"], "ms", times["textbook"], "textbook")


def given_baseline(command: str) -> float:
    try:
        printed = subprocess.run(shlex.split(command), stdout=subprocess.PIPE, check=True).stdout
        return float(json.loads(printed)["cpu_ms_per_frame"])
    except (subprocess.CalledProcessError, ValueError, LookupError, TypeError) as error:
        raise InputError(f'--baseline must succeed and print {{"cpu_ms_per_frame": ...}} ({error})') from error


def two_threads(subject: Subject) -> Iterator[Figure]:
    single, double = (CpuRenderer(subject.scene.splats, threads) for threads in (1, 2))
    poses = 4 * subject.poses
    draw = drawing(single, poses)

    def draw_as_child() -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is the parent's to report
        draw()

    def two_processes() -> None:
        other = multiprocessing.get_context("fork").Process(target=draw_as_child)
        other.start()
        draw()
        other.join()

    works = {
        "one": draw,
        "two": drawing(double, poses),
        "batch": lambda: double.render_batch(POLICY_CAMERA, poses),
        "processes": two_processes,
    }
    times = timed_in_turns(subject.rounds, works, len(poses))
    yield Figure("two_threads", "Two threads on each frame", times["two"], "ms", times["one"], "one thread")
    yield Figure("two_threads_batch", "Two threads on a batch", times["batch"], "ms", times["one"], "one thread")
    yield Figure("two_processes", "Two processes", times["processes"] / 2, "ms", times["one"], "one thread")


def growth(subject: Subject) -> Iterator[Figure]:
    """Nine more copies of the scene: stacked under its floor, or in a ring around it."""
    splats, poses = subject.scene.splats, subject.poses
    storey = 1.5 * float(np.ptp(np.quantile(splats.means[:, 2], (0.1, 0.9))))
    angles = np.arange(COPIES) * math.tau / COPIES
    layouts: dict[str, tuple[str, Floats]] = {
        "hidden": ("below the floor", -storey * np.arange(1, COPIES + 1)[:, None] * (0, 0, 1)),
        "far": (f"{FAR:g} m away", FAR * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])),
    }
    for name, (where, offsets) in layouts.items():
        grown = PackedSplats(Splats.join([splats, *(splats.transformed(np.eye(3), offset) for offset in offsets)]))
        for lod in (False, True)[: 1 + (name == "far")]:
            scenes = {"plain": subject.scene.packed, "grown": grown}
            works = {key: drawing(CpuRenderer(each, 1, lod=lod), poses) for key, each in scenes.items()}
            times = timed_in_turns(subject.rounds, works, len(poses))
            label = f"Ten times the Gaussians, {where}{', --lod' * lod}"
            yield Figure(f"growth_{name}{'_lod' * lod}", label, times["grown"], "ms", times["plain"], "the scene alone")
        del grown, scenes, works
