"""Pictures for training, at the size to which the policy pools its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from liqnav.training.places.building import Building
from liqnav.training.places.things import LANES, Thing, blocked_lanes, things_ahead
from liqnav_core.camera import Camera
from liqnav_core.geometry import Floats, Pixels, Pose
from liqnav_sim.render.cpu import CpuRenderer, View
from liqnav_sim.scenes.scene import Scene, load_scene

# No user's scene has these seeds. The last is kept from the encoder, to show the head how it errs in a strange place.
OTHER_BUILDINGS = ("apartment:1000001", "outdoor:1000002", "hall:1000003", "apartment:1000004")
TILT, DROP, MISCALIBRATION = 0.065, 0.1, 0.025  # rad and a share, as deviations; m, at most
FAR = 12.0  # m, at which a picture's fourth channel is full
AT_ONCE = 128
OTHER_SHARE, MIRRORED_SHARE, FOREIGN_VIEWS = 0.06, 0.07, 0.05  # of a batch; of the views


class Photographer:
    """A real camera's pictures are averaged down from many pixels, and the simulator's exact ones from only a few."""

    def __init__(self, scene: Scene, camera: Camera, change: float, threads: int) -> None:
        self._renderers = [CpuRenderer(scene.packed, threads, lod=True, oversampling=times) for times in (2, 4)]
        self._camera, self._change, self._space = camera, change, scene.free_space

    def errors(self, rng: Generator, count: int) -> Floats:
        """[count, 3] of the mounting: roll, pitch, and how far it hangs low."""
        level = self._change * (rng.random((count, 1)) < 0.7)
        return level * np.column_stack([rng.normal(0, TILT, (count, 2)), rng.uniform(0, DROP, count)])

    def things(self, rng: Generator, pose: Floats) -> list[Thing]:
        return things_ahead(rng, self._space, pose, self._change)

    def lens(self, rng: Generator) -> tuple[Camera, CpuRenderer]:
        camera, (stretch, across, down) = self._camera, self._change * rng.normal(0, MISCALIBRATION, 3)
        centre = {"cx": camera.cx * (1 + across), "cy": camera.cy * (1 + down)}
        focal = {"fx": camera.fx * (1 + stretch), "fy": camera.fy * (1 + stretch)}
        return camera.model_copy(update=centre | focal), self._renderers[rng.integers(2)]

    def pictures(
        self, poses: Floats, errors: Floats, lens: tuple[Camera, CpuRenderer], things: Sequence[list[Thing]]
    ) -> Pixels:
        rotations = Rotation.from_euler("xyz", np.column_stack([errors[:, :2], poses[:, 3]])).as_matrix()
        positions = poses[:, :3] - errors[:, 2:] * (0, 0, 1)
        shown = ([thing.shown for thing in own] for own in things)
        frames = lens[1].render_views(lens[0], list(map(View, map(Pose, positions, rotations), shown)))
        farness = np.fmin(np.stack([frame.depth for frame in frames]), FAR) * (255 / FAR)
        return np.concatenate([np.stack([frame.rgb for frame in frames]), farness.astype(np.uint8)[..., None]], 3)

    def album(self, rng: Generator, poses: Floats, note: Callable[[int], object] = int) -> tuple[Pixels, Floats]:
        """Pictures, and their poses followed by how blocked each lane is."""
        lanes = np.empty((len(poses), len(LANES)))
        pictures = np.empty((len(poses), self._camera.height, self._camera.width, 4), np.uint8)
        for start in range(0, len(poses), AT_ONCE):
            rows = slice(start, start + AT_ONCE)
            errors, things = self.errors(rng, len(poses[rows])), [self.things(rng, pose) for pose in poses[rows]]
            pictures[rows] = self.pictures(poses[rows], errors, self.lens(rng), things)
            lanes[rows] = blocked_lanes(poses[rows], things)
            note(len(poses[rows]))
        return pictures, np.hstack([poses, lanes])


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
    (pictures, poses), foreign = photographer(building.scene).album(rng, poses, note), []
    for scene in map(load_scene, OTHER_BUILDINGS[:-1]):
        foreign.append(photographer(scene).album(rng, foreign_poses(rng, scene, 1 + int(FOREIGN_VIEWS * count / 3)))[0])
    return Views(pictures, poses, np.concatenate(foreign))
