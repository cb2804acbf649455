"""From photos and videos to scenes, with the commands' defaults:  python benchmarks/capture.py DATA OUT

The videos, scenes and previews stay in OUT. Work that is there already is gone on from, so empty it to take the time.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from liqnav_core.geometry import Floats, Pose
from liqnav_core.settings import load_settings
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.survey import HOLD_OUT_EVERY, pose_of
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.level import upright_rotation
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.scenes.scene_file import SceneFile
from walks import OPEN_TICKS, PHONE, TICKS, walk, write_walk

PHOTOS = {"room": "photos/room", "beach": "photos/brighton_beach"}
WALKS = [f"walk-{seed}" for seed in range(100)]
RANGE = 10.0  # m; further lies the view from the balcony
PROBES = 400_000


def captured(source: Path, out: Path, *options: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "liqnav", "scene", "capture", source, "-o", out, "--replace", "--json", *options]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    made = json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)
    return made | {"minutes": (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / 60}


def described(made: dict[str, Any]) -> str:
    return (
        "{minutes:.1f} CPU-minutes, {placed} of {photos} placed, {psnr:.1f} dB or {psnr_exposed:.1f} exposed, "
        "cameras {camera_height:.2f} m up, {flyable_area:.0f} m²".format(**made)
    )


def placed_frames(folder: Path) -> dict[int, Pose]:
    """In the scene's world, by their numbers in the video."""
    file, model = load_settings(SceneFile, folder / "scene.yaml"), pycolmap.Reconstruction(folder / "capture/sparse/0")
    photos, turn = (
        json.loads((folder / "capture/capture.json").read_text())["photos"],
        upright_rotation(np.array(file.up)),
    )
    poses = {image.name: pose_of(image) for image in map(model.image, model.reg_image_ids())}
    return {
        int(photo["source"].split()[1]): Pose(file.scale * turn @ (pose.position - file.origin), turn @ pose.rotation)
        for photo in photos
        if (pose := poses.get(photo["name"]))
    }


def similarity(ours: list[Pose], true: list[Pose]) -> tuple[float, Floats, Floats]:
    """The zoom, rotation and shift that take the capture's world to the flat's."""
    left, _, right = np.linalg.svd(sum(b.rotation @ a.rotation.T for a, b in zip(ours, true, strict=True)))
    here, there = (
        np.array([pose.position for pose in ours]) @ (left @ right).T,
        np.array([pose.position for pose in true]),
    )
    zoom = float(((here - here.mean(0)) * (there - there.mean(0))).sum() / ((here - here.mean(0)) ** 2).sum())
    return zoom, left @ right, there.mean(0) - zoom * here.mean(0)


def measure_walk(flat: Scene, seed: int, out: Path, *options: object) -> str:
    """Scale and up are those of the scene as made. Depth and free space are judged after the similarity."""
    folder, video, true = out / f"walk-{seed}", out / f"walk-{seed}.mp4", walk(flat, seed)[OPEN_TICKS // 2 :: TICKS]
    if not video.exists():
        write_walk(video, flat, seed)
    made, frames, scene = captured(video, folder, *options), placed_frames(folder), load_scene(folder)
    zoom, turn, shift = similarity(list(frames.values()), [true[frame] for frame in frames])
    ours, theirs = CpuRenderer(scene.packed, 1), CpuRenderer(flat.packed, 1)
    down = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])
    height = np.median([np.median(theirs.render(PHONE, Pose(pose.position, down)).depth) for pose in true[::20]])

    errors = []
    for frame, pose in list(frames.items())[::HOLD_OUT_EVERY]:
        depth, real = zoom * ours.render(PHONE, pose).depth, theirs.render(PHONE, true[frame]).depth
        errors.append(np.abs(depth[real < RANGE] - real[real < RANGE]))
    places = np.array([pose.position for pose in frames.values()])
    low, high = np.append(places.min(0)[:2] - RANGE, 0), np.append(places.max(0)[:2] + RANGE, 4)
    probes = np.random.default_rng(0).uniform(low, high, (PROBES, 3))
    room = scene.solids.clearance(probes)
    is_solid = flat.solids.clearance(zoom * probes @ turn.T + shift) <= 0
    return (
        f"{described(made)}; scale {1 / zoom - 1:+.1%}, or {height / made['camera_height'] / zoom - 1:+.1%} from the "
        f"true height; up {math.degrees(math.acos(turn[2, 2])):.2f}°; "
        f"depth {100 * np.median(np.concatenate(errors)):.1f} cm; "
        f"solid: {is_solid[room > 0].mean():.2%} of what is free, and {is_solid[room > 0.1].mean():.2%} past a voxel"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--cases",
        nargs="+",
        choices=[*PHOTOS, *WALKS],
        default=[*PHOTOS, *WALKS[:10]],
        metavar="CASE",
        help="room, beach, or walk-N for a seed N",
    )
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    out, options = arguments.out, ("--threads", arguments.threads)
    out.mkdir(parents=True, exist_ok=True)
    flat = load_scene(arguments.data / "scenes/flat.compressed.ply", "+z")
    for case in arguments.cases:
        if case in PHOTOS:
            line = described(captured(arguments.data / PHOTOS[case], out / case, *options))
        else:
            line = measure_walk(flat, WALKS.index(case), out, *options)
        print(f"{case}: {line}", flush=True)


if __name__ == "__main__":
    main()
