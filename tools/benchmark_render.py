"""Measures the renderer's picture quality, speed and memory on reference views.

    benchmark_render.py DATA [--baseline SCRIPT]

DATA/views/views.json lists {"scene", "pose": [x, y, z, yaw in degrees], "image"}, with paths relative to DATA.
SCRIPT is another renderer's benchmark: it takes DATA and prints {"cpu_ms_per_frame": ...} for the first scene.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from liqnav.poses import level_pose
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer, instruction_sets
from liqnav_sim.splats.ply import read_ply

ROUNDS = 5


def milliseconds_per_frame(renderer: CpuRenderer, poses: list[Pose], clock: Callable[[], float]) -> float:
    started = clock()
    for pose in poses:
        renderer.render(POLICY_CAMERA, pose)
    return 1e3 * (clock() - started) / len(poses)


def measure(data: Path, scene: str, poses: list[Pose], images: list[str], baseline: Path | None) -> None:
    splats = read_ply(data / scene)
    renderers = {name: CpuRenderer(splats, 1, name) for name in instruction_sets()}
    references = [np.asarray(cv2.imread(str(data / image)), float)[..., ::-1] for image in images]
    print(f"{scene}: {len(splats):,} Gaussians, {len(poses)} views, median of {ROUNDS} rounds")
    timings: dict[str, list[float]] = {name: [] for name in [*renderers, "baseline"]}
    # Taking turns lets a busy machine slow both sides alike.
    for _ in range(ROUNDS):
        for name, renderer in renderers.items():
            timings[name].append(milliseconds_per_frame(renderer, poses, time.thread_time))
        if baseline:
            printed = subprocess.check_output([sys.executable, baseline, data])
            timings["baseline"].append(json.loads(printed)["cpu_ms_per_frame"])
    median = {name: statistics.median(values) for name, values in timings.items() if values}
    for name, renderer in renderers.items():
        pictures = (renderer.render(POLICY_CAMERA, pose).rgb for pose in poses)
        worst = max(np.mean((ours - theirs) ** 2) for ours, theirs in zip(pictures, references, strict=True))
        speed_up = f", {median['baseline'] / median[name]:.1f}x the baseline" if baseline else ""
        print(
            f"  {name:8} {median[name]:6.2f} ms on one thread{speed_up}; worst {10 * np.log10(255**2 / worst):.1f} dB"
        )
    if baseline:
        print(f"  baseline {median['baseline']:6.2f} ms")
    threaded = CpuRenderer(splats, 2)
    elapsed = statistics.median(milliseconds_per_frame(threaded, poses, time.perf_counter) for _ in range(ROUNDS))
    print(f"  {threaded.instruction_set:8} {elapsed:6.2f} ms on two threads")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--baseline", type=Path)
    arguments = parser.parse_args()
    views = json.loads((arguments.data / "views/views.json").read_text())
    for index, scene in enumerate(dict.fromkeys(view["scene"] for view in views)):
        own = [view for view in views if view["scene"] == scene]
        poses, images = [level_pose(*view["pose"]) for view in own], [view["image"] for view in own]
        measure(arguments.data, scene, poses, images, arguments.baseline if index == 0 else None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"peak memory, with every build's renderer at once: {peak} MB")


if __name__ == "__main__":
    main()
