"""Meshes and small splat files, as the obstacles, targets and moving distractors of a scene."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose, yaw_rotation
from liqnav_sim.rules import Colour
from liqnav_sim.scenes.level import upright_rotation
from liqnav_sim.scenes.scene_file import AXES, SceneObject
from liqnav_sim.scenes.targets import TARGET_RADIUS
from liqnav_sim.splats import gltf
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import holds_splats, read_splats


@dataclass(frozen=True, eq=False)
class Distractor:
    """Goes round a closed path at a steady speed, facing the way it moves. Only a solid one can be hit."""

    splats: Splats
    path: Floats  # [N, 3]
    speed: float
    solid: bool = False

    def pose_at(self, seconds: float) -> Pose:
        if len(self.path) == 1:
            return Pose.level(self.path[0])
        legs = np.roll(self.path, -1, axis=0) - self.path
        lengths = np.linalg.norm(legs, axis=1)
        ends = np.cumsum(lengths)
        if ends[-1] == 0:
            return Pose.level(self.path[0])
        travelled = self.speed * max(0.0, seconds) % ends[-1]
        leg = int(np.searchsorted(ends, travelled, side="right"))
        position = self.path[leg] + legs[leg] * (1 - (ends[leg] - travelled) / lengths[leg])
        return Pose.level(position, math.atan2(legs[leg, 1], legs[leg, 0]))


@dataclass(frozen=True, eq=False)
class Objects:
    obstacles: list[Splats] = field(default_factory=list)  # where they stand in the world
    targets: dict[Colour, Splats] = field(default_factory=dict)  # centred on the origin
    distractors: list[Distractor] = field(default_factory=list)


def load_objects(described: Sequence[SceneObject], folder: Path) -> Objects:
    objects = Objects()
    for item in described:
        splats = object_splats(item, folder)
        if item.at:
            lift = (0, 0, -splats.means[:, 2].min())
            objects.obstacles.append(splats.transformed(np.eye(3), np.add(item.at, lift)))
        elif item.colour:
            objects.targets[item.colour] = splats
        else:
            objects.distractors.append(Distractor(splats, np.array(item.path), item.speed, bool(item.solid)))
    return objects


def mesh_up(path: Path) -> str:
    """The axis that files of its kind usually have up."""
    return "+z" if path.suffix.lower() == ".stl" else "+y"


def object_splats(item: SceneObject, folder: Path) -> Splats:
    """Upright, sized, painted, turned by its yaw and centred on the origin."""
    path = folder / Path(item.file).expanduser()
    if holds_splats(path):
        splats, up = read_splats(path), AXES["-y" if path.suffix.lower() in gltf.SUFFIXES else "+z"]
    else:
        from liqnav_sim.scenes.meshes import mesh_splats

        splats, up = mesh_splats(path), AXES[mesh_up(path)]
    splats = splats.transformed(upright_rotation(np.array(item.up or up)))
    low, high = splats.means.min(0), splats.means.max(0)
    if (longest := float((high - low).max())) == 0:
        raise InputError(f"{path}: all its Gaussians are at one point, so it has no size")
    scale = (item.size or (2 * TARGET_RADIUS if item.role == "target" else longest)) / longest
    turn = yaw_rotation(math.radians(item.yaw))
    splats = splats.transformed(turn, -scale * turn @ (low + high) / 2, scale)
    if item.paint:
        shade = splats.colours.mean(1, keepdims=True)
        shade = np.clip(shade / max(float(np.median(shade)), 1e-6), 0.7, 1.1)
        splats = replace(splats, colours=shade * np.array(item.paint, np.float32), sh_rest=splats.sh_rest[:, :0])
    return splats
