"""How many metres one unit of a scan is: from something that the user measured, or else by assumption."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from liqnav_sim.scenes.level import Level

NOTE = r"(assumed )?one unit is (\d+(?:\.\d+)?(?:e[+-]\d+)?) m: (.*)"
USUAL_CEILING, CEILINGS = 2.6, (2.1, 5.0)  # m
USUAL_RADIUS, RADII = 8.0, (2.5, 100.0)  # m


class Scale(NamedTuple):
    metres: float
    reason: str
    assumed: bool = False

    def is_about(self, metres: float) -> bool:
        """As far as its note tells."""
        return math.isclose(metres, self.metres, rel_tol=5e-4)

    @property
    def note(self) -> str:
        return f"{'assumed ' * self.assumed}one unit is {self.metres:.4g} m: {self.reason}"


def noted_scale(notes: Iterable[str]) -> Scale | None:
    found = next(filter(None, (re.match(NOTE, note) for note in notes)), None)
    return found and Scale(float(found[2]), found[3], bool(found[1]))


def scale_from_height(level: Level, metres: float) -> Scale:
    if level.ceiling is None:
        return Scale(metres / (level.top - level.floor), f"its tallest things are {metres:g} m high")
    return Scale(metres / (level.ceiling - level.floor), f"its ceiling is {metres:g} m high")


def assumed_scale(level: Level) -> Scale:
    """Metres, unless that would make the place absurdly large or small."""
    if level.ceiling is not None:
        height = level.ceiling - level.floor
        if CEILINGS[0] <= height <= CEILINGS[1]:
            return Scale(1.0, f"its ceiling is then {height:.1f} m high", True)
        return scale_from_height(level, USUAL_CEILING)._replace(assumed=True)
    metres = 1.0 if RADII[0] <= level.radius <= RADII[1] else USUAL_RADIUS / level.radius
    width, height = 2 * metres * level.radius, metres * (level.top - level.floor)
    return Scale(metres, f"it is then about {width:.0f} m across, and its tallest things are {height:.1f} m high", True)
