"""Pictures rendered in the training scenes. Only these few cost a render; the rest are painted over them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from liqnav.training.balls.recipe import Recipe
from liqnav.training.balls.targets import DISC_SHARES, HALF_SIZE, random_offset, random_target_rgb
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.geometry import Floats, Pixels, Pose
from liqnav_core.progress import progress_bar
from liqnav_sim.render.cpu import CpuRenderer, SplatObject
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.scenes.targets import target_splats

WIDE_CAMERA = Camera.centred(224, 144, 110.0)
PLACEMENT_TRIES = 20


@dataclass(frozen=True, eq=False)
class Views:
    backdrops: Pixels  # [N, H, W, 3] wide views with no target
    with_target: Pixels  # [N, 72, 128, 3] the policy's view of a splat target, at half size
    offsets: Floats  # [N, 3]
    turns: Floats  # [N]; 0 where no target fitted


def render_views(recipe: Recipe, threads: int | None = None) -> Views:
    rng, rows = np.random.default_rng([recipe.seed, 0]), []
    for name in reversed(recipe.scenes):  # the user's own come last in the list, and a bad one should fail at once
        scene = load_scene(name)
        renderer = CpuRenderer(scene.packed, threads, lod=recipe.lod)
        with progress_bar(f"rendering {name}", recipe.views_per_scene, "view") as bar:
            for _ in range(recipe.views_per_scene):
                rows.append(_render_pair(rng, scene, renderer, DISC_SHARES[recipe.target_shape]))
                bar.update()
    return Views(*(np.stack(column) for column in zip(*rows, strict=True)))


def _render_pair(
    rng: Generator, scene: Scene, renderer: CpuRenderer, disc_share: float
) -> tuple[Pixels, Pixels, Floats, float]:
    offset, turn, objects = random_offset(rng), 0.0, []
    for _ in range(PLACEMENT_TRIES):
        pose = Pose.level(scene.free_space.random_point(rng, 0.5, 2.0), rng.uniform(0, math.tau))
        position = pose.position + pose.rotation @ offset
        if scene.free_space.path_is_open(pose.position, position):
            turn = rng.choice([-1.0, 1.0])
            model = target_splats(random_target_rgb(rng, turn), "disc" if rng.random() < disc_share else "ball")
            objects = [SplatObject(PackedSplats(model), Pose(position, pose.rotation))]
            break
    seen = renderer.render(POLICY_CAMERA, pose, objects).rgb
    half_size = cv2.resize(seen, (HALF_SIZE.width, HALF_SIZE.height), interpolation=cv2.INTER_AREA)
    return renderer.render(WIDE_CAMERA, pose).rgb, np.asarray(half_size, np.uint8), offset, turn
