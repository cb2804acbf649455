"""Trains and scores the task places, and prints a row for each case as it finishes. What is in OUT is not made again.

python benchmarks/places_bars.py DATA OUT [--minutes 20] [--threads 2] [--only seeds baselines transfer]
"""

import argparse
import json
import math
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from liqnav.evaluation.scores import summarise
from liqnav.flight import fly_episode
from liqnav_core.camera import Camera
from liqnav_core.geometry import Floats, Pose
from liqnav_core.settings import load_settings
from liqnav_policy.policy_file import Policy
from liqnav_policy.signature import blank_inputs
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.level import upright_rotation
from liqnav_sim.scenes.place_edits import write_places
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.scenes.scene_file import Place, SceneFile
from liqnav_sim.settings import sim_settings
from liqnav_sim.tasks.courses import END_MARGIN, HEIGHTS
from liqnav_sim.tasks.episodes import Episode
from liqnav_sim.tasks.task import Start
from liqnav_sim.world import World

SCENES = ("flat", "campsite")
BASELINES = {"no memory": "head: none", "a GRU": "head: gru", "no picture": "picture: false"}
HEAD_SHARE = 0.27  # of the minutes, which gives a baseline's head about as many rounds as the CfC had
# The flat's living and dining room: its corners, and three places in it.
ROOM = (-3.5, -6.0), (5.5, -1.0)
PHONE = Camera.centred(640, 480, 480)
ROOM_PLACES = {"fireplace": (-2.2, -3.6), "window": (1.2, -1.9), "table": (3.6, -4.8)}
PHOTOS = 120


class Lab:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.out = options, options.out
        for name in SCENES:
            if not (self.out / name).exists():
                liqnav("scene", "import", options.data / f"scenes/{name}.compressed.ply", "-o", self.out / name)

    def trained(self, scene: str, label: str, *more: object, share: float = 1.0) -> Path:
        if not (policy := self.out / f"{scene}-{label}.onnx").exists():
            budget = "--minutes", share * self.options.minutes, "--threads", self.options.threads
            made = liqnav("train", "--task", "places", "--scene", self.out / scene, "-o", policy, *budget, *more)
            plan = "{seconds:.0f} s, {views} views, {seeing_steps} steps, {rounds} rounds".format(**made)
            print(f"{policy.name}: {plan}; sure in {made['sure_share']:.0%}, {made['median_error']:.2f} m", flush=True)
        return policy

    def score(self, policy: Path, scene: str, *more: object) -> None:
        runs = "--runs", self.options.runs, "--workers", self.options.threads
        found = liqnav(
            "eval",
            "--task",
            "places",
            "--scene",
            self.out / scene,
            "--policy",
            policy,
            *runs,
            *more,
            *["--lod"] * self.options.lod,
        )
        figures = "{passed} of {runs}, SPL {spl:.2f}, {mean_speed:.2f} m/s, {failure_reasons}".format(**found)
        print(f"{policy.name} in {scene} {' '.join(map(str, more))}: {figures}", flush=True)


def liqnav(*arguments: object) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([sys.executable, "-m", "liqnav", *map(str, arguments), "--json"])))


def seeds(lab: Lab, scenes: list[str], numbers: list[int]) -> None:
    for seed in numbers:
        for scene in scenes:
            lab.score(policy := lab.trained(scene, f"seed-{seed}", "--seed", seed), scene)
            if seed == numbers[0]:
                lab.score(policy, scene, "--changed")
                lab.score(policy, SCENES[scene == SCENES[0]])
                print(f"{policy.name}: {policy.stat().st_size / 1e6:.1f} MB, {step_time(policy):.2f} ms a step")


def step_time(file: Path) -> float:
    policy = Policy(file)
    inputs, began = blank_inputs(policy.inputs, {"H": 72, "W": 128}), time.perf_counter()
    for _ in range(1000):
        policy.step(inputs, policy.initial_state())
    return time.perf_counter() - began


def baselines(lab: Lab, seed: int) -> None:
    """They share the CfC's encoder."""
    encoder = f"{lab.trained('flat', f'seed-{seed}', '--seed', seed)}.checkpoint"
    for name, line in BASELINES.items():
        (config := lab.out / f"{name}.yaml").write_text(line)
        policy = lab.trained("flat", name.replace(" ", "-"), "--config", config, "--eye", encoder, share=HEAD_SHARE)
        for more in ([], ["--changed"])[: 1 if name == "no picture" else 2]:
            lab.score(policy, "flat", *more)


def transfer(lab: Lab) -> None:
    """The capture has only the photos and their poses, as a phone's tracking gives them, and a tape measure."""
    flat, captured, photos = load_scene(lab.out / "flat"), lab.out / "capture", lab.out / "photos"
    points = np.array([(x, y, flat.free_space.floor + 1.3) for x, y in ROOM_PLACES.values()])
    if not (captured / "scene.yaml").exists():
        write_photos(photos, flat)
        liqnav("scene", "capture", photos, "-o", captured, "--scale", 1, "--threads", lab.options.threads)
    (original := lab.out / "room").mkdir(exist_ok=True)
    (original / "scene.yaml").write_text("version: 1\nsplats: ../flat/splats.ply\n")
    for scene, moved in ((original, points), (captured, in_capture(points, captured))):
        places = [Place(name=name, x=x, y=y, z=z) for name, (x, y, z) in zip(ROOM_PLACES, moved.tolist(), strict=True)]
        write_places(scene / "scene.yaml", places)
    for scene in ("capture", "room"):
        print(
            f"trained in {scene}, and started in the room: {flown_in_room(lab, lab.trained(scene, 'seed-0'))}",
            flush=True,
        )


def write_photos(folder: Path, flat: Scene) -> None:
    """From all over the room, facing every way, and a little up or down."""
    rng, renderer, frames = np.random.default_rng(0), CpuRenderer(flat.packed), list[dict[str, Any]]()
    folder.mkdir(exist_ok=True)
    while len(frames) < PHOTOS:
        position = np.append(rng.uniform(*ROOM), flat.free_space.floor + rng.uniform(1.1, 1.7))
        if flat.free_space.is_open(position[None], 0.5):
            turn = Rotation.from_euler("ZY", (len(frames) * 137.5, rng.uniform(-10, 25)), degrees=True).as_matrix()
            Image.fromarray(renderer.render(PHONE, Pose(position, turn)).rgb).save(
                folder / (name := f"{len(frames):03}.jpg"), quality=95
            )
            opengl = np.column_stack([-turn[:, 1], turn[:, 2], -turn[:, 0], position])
            frames.append({"file_path": name, "transform_matrix": opengl.tolist()})
    lens = {"w": PHONE.width, "h": PHONE.height, "fl_x": PHONE.fx, "fl_y": PHONE.fy, "cx": PHONE.cx, "cy": PHONE.cy}
    (folder / "transforms.json").write_text(json.dumps(lens | {"frames": frames}))


def in_capture(points: Floats, captured: Path) -> Floats:
    described = load_settings(SceneFile, captured / "scene.yaml")
    return described.scale * (points - described.origin) @ upright_rotation(np.array(described.up)).T


def flown_in_room(lab: Lab, policy: Path) -> str:
    """Run K of the task, from a start in the room that is over 3 m from its place."""
    world = World(sim_settings(task="places", scene=str(lab.out / "room"), threads=1, lod=lab.options.lod))
    rng, space, flown, episodes = np.random.default_rng(0), world.scene.free_space, Policy(policy), list[Episode]()
    while len(episodes) < lab.options.runs:
        start, place = (
            np.append(rng.uniform(*ROOM), space.floor + rng.uniform(*HEIGHTS)),
            world.scene.places[len(episodes) % len(ROOM_PLACES)],
        )
        if math.dist(start, place.point) > 3 and space.is_open(start[None], world.vehicle.airframe.radius + END_MARGIN):
            world.reset(0, len(episodes), Start(tuple(start.tolist())))
            episodes.append(fly_episode(world, flown))
    return "{passed} of {runs}, SPL {spl:.2f}, {failure_reasons}".format(**summarise(episodes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with scenes/flat.compressed.ply and the campsite")
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument(
        "--only", nargs="+", choices=("seeds", "baselines", "transfer"), default=["seeds", "baselines", "transfer"]
    )
    parser.add_argument("--lod", action="store_true", help="score with level of detail, which takes half as long")
    lab = Lab(options := parser.parse_args())
    parts = {
        "seeds": lambda: seeds(lab, options.scenes, options.seeds),
        "baselines": lambda: baselines(lab, options.seeds[0]),
        "transfer": lambda: transfer(lab),
    }
    for name in options.only:
        parts[name]()


if __name__ == "__main__":
    main()
