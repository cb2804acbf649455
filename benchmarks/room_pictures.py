"""Renders the pictures that a person with a camera would take of one room of a scan."""

import math
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.geometry import Floats, Pose
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.scene import Scene

PHONE = Camera.centred(640, 480, 480)
CAMERAS = {"walk": PHONE, "scattered": POLICY_CAMERA.scaled(2)}


def walk(centre: Floats, radius: float, count: int, rng: np.random.Generator) -> list[Pose]:
    """Two laps by hand, looking across the room: first a little down, then a little up."""
    poses = []
    for angle in np.linspace(0, 2 * math.tau, count, endpoint=False):
        second_lap = angle >= math.tau
        reach = radius * (0.7 if second_lap else 1)
        position = centre + np.array([reach * math.cos(angle), reach * math.sin(angle), 1.3 if second_lap else 1.6])
        turn = np.array([math.degrees(angle) + 180, -5 if second_lap else 18, 0]) + rng.normal(0, (8, 4, 2))
        poses.append(Pose(position + rng.normal(0, 0.06, 3), Rotation.from_euler("ZYX", turn, True).as_matrix()))
    return poses


def scattered(scene: Scene, centre: Floats, radius: float, count: int, rng: np.random.Generator) -> list[Pose]:
    """Level pictures from anywhere in the room, facing any way, in no order."""
    poses: list[Pose] = []
    while len(poses) < count:
        position = scene.free_space.random_point(rng, 1.0, 1.7)
        if math.dist(position[:2], centre[:2]) < radius and scene.free_space.clearance(position) > 0.5:
            poses.append(Pose.level(position, rng.uniform(0, math.tau)))
    return poses


def write_room_pictures(folder: Path, scene: Scene, middle: tuple[float, float], manner: str, seed: int) -> list[Pose]:
    rng, centre = np.random.default_rng(seed), np.array([*middle, scene.free_space.floor])
    poses = walk(centre, 1.8, 80, rng) if manner == "walk" else scattered(scene, centre, 2.5, 80, rng)
    renderer = CpuRenderer(scene.splats)
    folder.mkdir(parents=True, exist_ok=True)
    for number, pose in enumerate(poses):
        Image.fromarray(renderer.render(CAMERAS[manner], pose).rgb).save(folder / f"{number:02}.jpg", quality=95)
    return poses
