"""The space that a capture's photos saw through. No other is free, however empty its Gaussians leave it."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from liqnav_core.distance_grid import DistanceGrid
from liqnav_core.geometry import Floats
from liqnav_core.map_file import read_map
from liqnav_sim.scenes.level import upright_rotation
from liqnav_sim.scenes.scene_file import Placement, SceneFile


class SeenSpace:
    """The grid keeps the frame that it was made in, so it follows a scene that is turned, scaled or shifted later."""

    def __init__(self, grid: DistanceGrid, made_in: Placement, world: Placement) -> None:
        turn, self._grid = upright_rotation(np.array(made_in.up)), grid
        self._zoom = made_in.scale / world.scale
        self._axes = self._zoom * upright_rotation(np.array(world.up)) @ turn.T
        self._shift = made_in.scale * turn @ np.subtract(world.origin, made_in.origin)
        self.middle = np.linalg.solve(self._axes.T, -self._shift)  # on the floor, amid the photos

    def clearance(self, points: ArrayLike) -> Floats:
        """Metres from points [..., 3] to unseen space. Only the cells' centres are known to have been seen."""
        room = self._grid.clearance(np.asarray(points) @ self._axes + self._shift) - self._grid.cell / 2
        return np.maximum(room, 0) / self._zoom


def load_seen_space(described: SceneFile, folder: Path) -> SeenSpace | None:
    seen = described.seen
    return SeenSpace(read_map(folder / Path(seen.file).expanduser()), seen, described) if seen else None
