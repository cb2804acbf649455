"""What a user changed in the scene.yaml of an import or a capture. Its notes say what was found, so edits show."""

import math
import re
from pathlib import Path

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.scenes.level import upright_rotation
from liqnav_sim.scenes.scale import NOTE as SCALE_NOTE
from liqnav_sim.scenes.scale import noted_scale
from liqnav_sim.scenes.scene_file import AXES, Place, SceneFile, Sky
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import read_splats

BY_HAND = "as set by hand"
KEPT = f"kept {BY_HAND}: "
ADDED_SKY = "added a sky"
FOUND_UP = r"(?:found no floor, so assumed that )?up is (?:([+-][xyz])|\((-?\d\.\d+), (-?\d\.\d+), (-?\d\.\d+)\))"
GUESSED_FLOOR = "assumed that the lowest things lie on the floor, at z = "
FOUND_FLOOR = "the photos show the floor at z = "
OUR_NOTE = "|".join(
    [
        FOUND_UP,
        SCALE_NOTE,
        GUESSED_FLOOR,
        FOUND_FLOOR,
        KEPT,
        f"{ADDED_SKY}$",
        r"cropped [\d,]+ floaters",
        r"from \d+ of \d+ pictures",
        "it lies far from",
    ]
)
SAME_TILT = math.cos(math.radians(5))


def hand_set(scene: SceneFile) -> set[str]:
    """Those of `up`, `scale` and `sky` that are not as their notes say, or that were kept as edits before."""
    up, scale, kept = _note(scene, FOUND_UP), noted_scale(scene.notes), _note(scene, f"{KEPT}(.*)")
    found_up = up and (AXES[up[1]] if up[1] else [float(part) for part in up.groups()[1:]])
    given = scene.model_fields_set
    plain_sky = scene.sky and scene.sky == Sky(ground=scene.sky.ground)
    edited = {
        "up": math.dist(scene.up, found_up) > 1e-3 if found_up else "up" in given,
        "scale": not scale.is_about(scene.scale) if scale else "scale" in given,
        "sky": not plain_sky if ADDED_SKY in scene.notes else scene.sky is not None,
    }
    return {key for key, is_edited in edited.items() if is_edited or (kept and key in kept[1].split(", "))}


def without_found_floor(scene: SceneFile) -> SceneFile:
    """Any other `floor` was set by hand."""
    is_found = scene.floor is not None and any(
        f"{how}{scene.floor:g}" in scene.notes for how in (GUESSED_FLOOR, FOUND_FLOOR)
    )
    return scene.model_copy(update={"floor": None}) if is_found else scene


def own_notes(scene: SceneFile) -> list[str]:
    return [note for note in scene.notes if not re.match(OUR_NOTE, note)]


def shares_coordinates(scan: Splats, earlier: Path) -> bool:
    """Whether a scan lies where an earlier one did. If not, the other's `up`, `scale` and `origin` cannot suit it."""
    try:
        old, new = (np.quantile(splats.means, (0.1, 0.5, 0.9), axis=0) for splats in (read_splats(earlier), scan))
    except InputError:
        return True
    return bool(np.abs(new - old).max() <= 0.25 * np.linalg.norm(old[2] - old[0]))


def moved_floor(floor: float, before: SceneFile, after: SceneFile) -> float:
    """The height of the same layer of the scan, once that is scaled or shifted otherwise."""
    if np.dot(before.up, after.up) < SAME_TILT:
        return floor
    point: Floats = np.add(before.origin, np.multiply(before.up, floor / before.scale))
    return round(float((point - after.origin) @ after.up * after.scale), 4)


def moved_place(place: Place, before: SceneFile, after: SceneFile) -> Place:
    """At the same point of the scan, once that is turned, scaled or shifted otherwise."""
    in_scan = np.divide(place.point, before.scale) @ upright_rotation(np.array(before.up)) + before.origin
    x, y, z = (after.scale * upright_rotation(np.array(after.up)) @ (in_scan - after.origin)).round(6).tolist()
    return Place(name=place.name, x=x, y=y, z=z)


def _note(scene: SceneFile, pattern: str) -> re.Match[str] | None:
    return next(filter(None, (re.match(pattern, note) for note in scene.notes)), None)
