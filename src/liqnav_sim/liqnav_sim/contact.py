"""Whether a vehicle touches the scene, or something solid that moves."""

import math
from collections.abc import Sequence

import numpy as np

from liqnav_core.geometry import Vector3
from liqnav_sim.scenes.free_space import Solids
from liqnav_sim.scenes.objects import Distractor
from liqnav_sim.scenes.traffic import Traffic
from liqnav_sim.vehicle.track import Track, ticks_before


class Contact:
    """It asks the scene again only on leaving the ball that was last found clear."""

    def __init__(self, solids: Solids, moving: Sequence[Distractor], radius: float) -> None:
        self._solids, self._radius = solids, radius
        self._traffic = Traffic(solid, radius) if (solid := [item for item in moving if item.solid]) else None
        self._centre, self._room = (0.0, 0.0, 0.0), 0.0

    def touches(self, position: Vector3, time: float) -> bool:
        if math.dist(position, self._centre) >= self._room:
            self._centre, self._room = position, self._solids.room_around(position, self._radius)
        return self._room <= 0 or bool(self._traffic and self._traffic.touches(position, time))

    def clear_ticks(self, track: Track) -> int:
        """How many of its first ticks are sure to touch nothing."""
        if self._traffic:
            return 0
        offsets = track.position - self._centre
        return ticks_before(np.einsum("ij,ij->i", offsets, offsets) >= self._room**2)
