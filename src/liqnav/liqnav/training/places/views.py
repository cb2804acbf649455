"""Pictures for training, at the size to which the policy pools its own."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from liqnav.training.places.building import Building
from liqnav_core.camera import Camera
from liqnav_core.geometry import Floats, Pixels, Pose, yaw_rotation
from liqnav_sim.render.cpu import CpuRenderer, SplatObject, View
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.added_things import KINDS, thing
from liqnav_sim.scenes.scene import Scene, load_scene

# No user's scene has these seeds. The last is kept from the encoder, to show the head how it errs in a strange place.
OTHER_BUILDINGS = ("apartment:1000001", "outdoor:1000002", "hall:1000003", "apartment:1000004")
TILT, DROP, MISCALIBRATION = 0.065, 0.1, 0.025  # rad and a share, as deviations; m, at most
AT_ONCE, THINGS = 128, 1.0  # the latter is the mean in a view
OTHER_SHARE, MIRRORED_SHARE, FOREIGN_VIEWS = 0.06, 0.07, 0.05  # of a batch; of the views


class Photographer:
    """A real camera's pictures are averaged down from many pixels, and the simulator's exact ones from only a few."""

    def __init__(self, scene: Scene, camera: Camera, change: float, threads: int) -> None:
        self._renderers = [CpuRenderer(scene.packed, threads, lod=True, oversampling=times) for times in (2, 4)]
        self._camera, self._change, self._floor = camera, change, scene.free_space.floor

    def errors(self, rng: Generator, count: int) -> Floats:
        """[count, 3] of the mounting: roll, pitch, and how far it hangs low."""
        level = self._change * (rng.random((count, 1)) < 0.7)
        return level * np.column_stack([rng.normal(0, TILT, (count, 2)), rng.uniform(0, DROP, count)])

    def things(self, rng: Generator, pose: Floats) -> list[SplatObject]:
        """Furniture and people that the scan lacks, standing somewhere ahead."""
        found = []
        for _ in range(rng.poisson(THINGS * self._change)):
            packed, reach = _packed_thing(KINDS + int(rng.integers(2 * KINDS)))
            ahead, aside = 0.3 + rng.exponential(1.8), rng.choice([-1, 1]) * (reach + 0.2 + rng.exponential(0.7))
            x, y, _ = pose[:3] + yaw_rotation(pose[3] + rng.normal(0, 0.3)) @ (ahead, aside, 0)
            found.append(SplatObject(packed, Pose.level((x, y, self._floor), rng.uniform(0, 2 * np.pi))))
        return found

    def lens(self, rng: Generator) -> tuple[Camera, CpuRenderer]:
        camera, (stretch, across, down) = self._camera, self._change * rng.normal(0, MISCALIBRATION, 3)
        centre = {"cx": camera.cx * (1 + across), "cy": camera.cy * (1 + down)}
        focal = {"fx": camera.fx * (1 + stretch), "fy": camera.fy * (1 + stretch)}
        return camera.model_copy(update=centre | focal), self._renderers[rng.integers(2)]

    def pictures(
        self, poses: Floats, errors: Floats, lens: tuple[Camera, CpuRenderer], things: Sequence[list[SplatObject]]
    ) -> Pixels:
        rotations = Rotation.from_euler("xyz", np.column_stack([errors[:, :2], poses[:, 3]])).as_matrix()
        positions = poses[:, :3] - errors[:, 2:] * (0, 0, 1)
        frames = lens[1].render_views(lens[0], list(map(View, map(Pose, positions, rotations), things)))
        return np.stack([frame.rgb for frame in frames])

    def album(self, rng: Generator, poses: Floats, note: Callable[[int], object] = int) -> Pixels:
        pictures = np.empty((len(poses), self._camera.height, self._camera.width, 3), np.uint8)
        for start in range(0, len(poses), AT_ONCE):
            rows = slice(start, start + AT_ONCE)
            errors, things = self.errors(rng, len(poses[rows])), [self.things(rng, pose) for pose in poses[rows]]
            pictures[rows] = self.pictures(poses[rows], errors, self.lens(rng), things)
            note(len(poses[rows]))
        return pictures


@functools.cache
def _packed_thing(kind: int) -> tuple[PackedSplats, float]:
    splats, reach, _ = thing(kind)
    return PackedSplats(splats), reach


class Views(NamedTuple):
    pictures: Pixels
    poses: Floats
    foreign: Pixels

    def batch(self, rng: Generator, count: int) -> tuple[Pixels, Floats]:
        """Some are of other buildings, with no pose. Its own mirror image is the other building that is most alike."""
        rows, others, mirrored = (
            rng.integers(len(self.poses), size=count),
            int(OTHER_SHARE * count),
            int(MIRRORED_SHARE * count),
        )
        pictures, poses = self.pictures[rows], self.poses[rows]
        pictures[:others] = self.foreign[rng.integers(len(self.foreign), size=others)]
        pictures[others : others + mirrored] = pictures[others : others + mirrored, :, ::-1].copy()
        poses[: others + mirrored] = np.nan
        return pictures, poses


def foreign_poses(rng: Generator, scene: Scene, count: int) -> Floats:
    points = [scene.free_space.random_point(rng, 0.7, 1.8) for _ in range(count)]
    return np.column_stack([points, rng.uniform(-np.pi, np.pi, count)])


def render_views(
    rng: Generator,
    building: Building,
    count: int,
    photographer: Callable[[Scene], Photographer],
    note: Callable[[int], object],
) -> Views:
    poses = np.concatenate([building.poses(rng, min(10_000, count - done)) for done in range(0, count, 10_000)])
    pictures, foreign = photographer(building.scene).album(rng, poses, note), []
    for scene in map(load_scene, OTHER_BUILDINGS[:-1]):
        foreign.append(photographer(scene).album(rng, foreign_poses(rng, scene, 1 + int(FOREIGN_VIEWS * count / 3))))
    return Views(pictures, poses, np.concatenate(foreign))
