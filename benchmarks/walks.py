"""Renders the video that a person with a phone would take on a walk through a scan: shaky, blurred and unevenly lit."""

import math
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from liqnav_core.camera import Camera
from liqnav_core.geometry import Floats, Pose
from liqnav_core.routes import NoRouteError, Roadmap, resampled, route_length
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.clearance_grid import distance_grid
from liqnav_sim.scenes.scene import Scene

PHONE = Camera.centred(640, 360, 440)
SECONDS, FRAME_RATE = 40, 15
TICKS, OPEN_TICKS = 8, 2  # of a frame, and for which the shutter is open: 1/60 s
LENGTH = 14.0  # m
HEIGHTS = (1.35, 1.65)  # m, at which people hold a phone
BERTH = 0.4  # m that a walker keeps from things


def walk(scene: Scene, seed: int) -> list[Pose]:
    """At every tick. The walker looks ahead, and sweeps from side to side and up and down."""
    rng, count = np.random.default_rng(seed), SECONDS * FRAME_RATE * TICKS
    height, seconds = rng.uniform(*HEIGHTS), np.arange(count) / (FRAME_RATE * TICKS)
    plan = resampled(_route(scene, rng), LENGTH / count)[:count, :2]
    plan = gaussian_filter1d(plan, 0.7 * FRAME_RATE * TICKS, axis=0, mode="nearest")
    ahead = np.unwrap(np.arctan2(*np.gradient(plan, axis=0).T[::-1]))
    ahead = gaussian_filter1d(ahead, 2.0 * FRAME_RATE * TICKS, mode="nearest")

    def swing(period: float) -> Floats:
        return np.sin(math.tau * (seconds / (period * rng.uniform(0.85, 1.15)) + rng.random()))

    shake = _drift(rng, count, 0.06 * FRAME_RATE * TICKS) * 0.5 + _drift(rng, count, FRAME_RATE * TICKS) * 2
    angles = np.column_stack([np.degrees(ahead) + 45 * swing(11), 12 + 12 * swing(7), np.zeros(count)]) + shake
    positions = np.column_stack([plan, scene.free_space.floor + height + 0.015 * swing(0.7)])
    positions += 0.03 * _drift(rng, count, FRAME_RATE * TICKS)
    return list(map(Pose, positions, Rotation.from_euler("ZYX", angles, degrees=True).as_matrix()))


def write_walk(path: Path, scene: Scene, seed: int) -> None:
    rng, ticks, renderer = np.random.default_rng([seed, 1]), walk(scene, seed), CpuRenderer(scene.packed, 1)
    drifts = _drift(rng, SECONDS * FRAME_RATE, 2 * FRAME_RATE, 4)
    gains = 2 ** ((0.4 * drifts[:, :1] + 0.06 * drifts[:, 1:]) / 2.2)  # from stops of light
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), FRAME_RATE, (PHONE.width, PHONE.height))
    for start, gain in zip(range(0, len(ticks), TICKS), gains.astype(np.float32), strict=True):
        views = [frame.rgb for frame in renderer.render_batch(PHONE, ticks[start : start + OPEN_TICKS + 1])]
        picture = gain * np.mean(views, axis=0, dtype=np.float32) + 1.5 * rng.standard_normal(
            views[0].shape, np.float32
        )
        video.write(np.ascontiguousarray(picture.clip(0, 255).round().astype(np.uint8)[..., ::-1]))
    video.release()


def _route(scene: Scene, rng: Generator) -> Floats:
    space, roadmap = scene.free_space, Roadmap(distance_grid(scene), BERTH)
    route = np.empty((0, 3))
    while len(route) < 2 or route_length(route[:, :2]) < LENGTH + 0.5:
        point = space.random_point(rng, 1.2, 1.2)
        if not space.is_open(point[None], BERTH + 0.3):
            continue
        try:
            route = np.vstack([route, roadmap.towards(point).route(route[-1])[1:] if len(route) else point])
        except NoRouteError:
            route = route[:0]
    return route


def _drift(rng: Generator, count: int, steps: float, axes: int = 3) -> Floats:
    """Smooth noise [count, axes] of unit deviation."""
    noise = gaussian_filter1d(rng.standard_normal((count, axes)), steps, axis=0)
    return (noise - noise.mean(0)) / noise.std(0)
