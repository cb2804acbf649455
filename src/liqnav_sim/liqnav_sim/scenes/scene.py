"""A scene by name: a built-in one, a scene.yaml or a splat file."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from liqnav_core.errors import InputError
from liqnav_core.settings import Settings, Version1, load_settings
from liqnav_sim.scenes.free_space import FreeSpace
from liqnav_sim.scenes.hall import generate_hall
from liqnav_sim.scenes.outdoor import generate_outdoor
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.ply import read_ply

BUILT_IN: dict[str, Callable[[int], Splats]] = {"hall": generate_hall, "outdoor": generate_outdoor}

UpAxis = Literal["+x", "-x", "+y", "-y", "+z", "-z", "x", "y", "z"]

# Rows: the world's x, y and z in the file's coordinates.
_WORLD_FROM_FILE = {
    "+x": [(0, 0, -1), (0, 1, 0), (1, 0, 0)],
    "-x": [(0, 0, 1), (0, 1, 0), (-1, 0, 0)],
    "+y": [(1, 0, 0), (0, 0, -1), (0, 1, 0)],
    "-y": [(1, 0, 0), (0, 0, 1), (0, -1, 0)],
    "+z": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "-z": [(1, 0, 0), (0, -1, 0), (0, 0, -1)],
}


class SceneFile(Settings):
    version: Version1
    splats: str  # relative to the scene file
    up: UpAxis = "+z"
    scale: PositiveFloat = 1.0  # metres per unit of the splat file


class Scene:
    """Gaussians in the world frame: metres, +z up."""

    def __init__(self, name: str, splats: Splats) -> None:
        self.name = name
        self.splats = splats

    @functools.cached_property
    def free_space(self) -> FreeSpace:
        try:
            return FreeSpace(self.splats)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error


def load_scene(name: str | Path, up: str | None = None) -> Scene:
    """`hall` or `outdoor`, optionally with a seed as in `hall:7`, or a path. `up` names a file's vertical axis."""
    name, scale = str(name), 1.0
    path = Path(name).expanduser()
    if up and up not in _WORLD_FROM_FILE and f"+{up}" not in _WORLD_FROM_FILE:
        raise InputError(f"up must be one of {', '.join(_WORLD_FROM_FILE)}, not {up!r}")
    if built_in := re.fullmatch(rf"({'|'.join(BUILT_IN)})(?::(\d{{1,18}}))?", name):
        splats = BUILT_IN[built_in[1]](int(built_in[2] or 0))
    elif not path.exists():
        raise InputError(f"{name}: no such file, and not a built-in scene ({', '.join(BUILT_IN)})")
    elif path.suffix.lower() in (".yaml", ".yml"):
        described = load_settings(SceneFile, path)
        splats = read_ply(path.parent / Path(described.splats).expanduser())
        up, scale = up or described.up, described.scale
    else:
        splats = read_ply(path)
    axis = (up or "z").rjust(2, "+")
    if axis != "+z" or scale != 1:
        splats = splats.transformed(np.array(_WORLD_FROM_FILE[axis], float), scale=scale)
    return Scene(name, splats)
