"""Places targets in a scene's free space, looking ahead so that a hike does not walk into a corner."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from liqnav_core.geometry import Floats, Pose
from liqnav_sim.scenes.free_space import MARGIN, FreeSpace, NoRoomError
from liqnav_sim.scenes.targets import Colour
from liqnav_sim.starts import Window, draw_start

NEXT_ANGLE = math.radians(60)
NEXT_DISTANCES = (1.0, 1.75)
MAX_NEXT_SLOPE = 0.15
TARGET_HEIGHTS = (0.9, 1.6)  # m above the floor
STOP_DISTANCE = 0.5  # where a vehicle is expected to turn
# Six turns the same way close a circle, so a course with room for six has room for ever.
LOOK_AHEAD = 6
LOOK_AHEAD_MARGIN = 0.15  # for a vehicle that stops a little off the plan
TRIES = 300
NEXT_TRIES = 12
BALANCE = 0.3  # how strongly a colour's lead so far counts against it


@dataclass(frozen=True, eq=False)
class Target:
    position: Floats
    colour: Colour
    facing: float  # the heading from which it is approached


@dataclass(frozen=True)
class Layout:
    """Where the next target stands, from where the last was passed."""

    angle: float = NEXT_ANGLE  # to the left after red, and to the right after blue
    distances: tuple[float, float] = NEXT_DISTANCES
    stop_distance: float = STOP_DISTANCE  # short of a target, where it is expected to be passed


class Course:
    def __init__(
        self, space: FreeSpace, rng: Generator, length: int, vehicle_radius: float = 0.0, layout: Layout | None = None
    ) -> None:
        self._space, self._rng, self._remaining, self._layout = space, rng, length, layout or Layout()
        self._margin = max(MARGIN, vehicle_radius + 0.2)
        self._lead_of_red = 0

    def first(self, corner: bool = False, window: Window = "full", colour: Colour | None = None) -> tuple[Pose, Target]:
        """The start and the first target. The colour is drawn first, so the scene's shape cannot bias it."""
        colour = colour or self._preferred_colours()[0]
        for depth in self._depths():
            for _ in range(TRIES):
                position = self._space.random_point(self._rng, *TARGET_HEIGHTS)
                start = draw_start(self._rng, position, corner, window)
                target = _seen_from(start.position, position, colour)
                if self._fits(start.position, target, depth):
                    return start, self._take(target)
        raise NoRoomError("no start has a clear metre between it and a target")

    def next(self, vehicle: Floats, arrival_heading: float, passed: Colour) -> Target | None:
        """The target that follows a passed one, or None when there is no room for it."""
        heading = arrival_heading + passed.turn * self._layout.angle
        colours = self._preferred_colours()
        for depth in self._depths():
            for colour in colours:
                for distance, rise in self._legs(vehicle[2] - self._space.floor):
                    target = Target(_ahead(vehicle, heading, math.sqrt(distance**2 - rise**2), rise), colour, heading)
                    if self._fits(vehicle, target, depth):
                        return self._take(target)
        return None

    def planned_after(self, target: Target) -> Target | None:
        """The next target, placed before this one is reached, for a vehicle that stops just as planned."""
        return self.next(self._stop_at(target.position, target.facing), target.facing, target.colour)

    def _stop_at(self, position: Floats, facing: float) -> Floats:
        return _ahead(position, facing, -self._layout.stop_distance)

    def _legs(self, height: float) -> Iterator[tuple[float, float]]:
        """Distances and rises to try. The last is the one for which the look-ahead kept room."""
        for distance in self._rng.uniform(*self._layout.distances, NEXT_TRIES):
            most = MAX_NEXT_SLOPE * distance
            yield distance, self._rng.uniform(*np.clip(np.array(TARGET_HEIGHTS) - height, -most, most))
        yield self._layout.distances[0], 0.0

    def _depths(self) -> range:
        """How many further targets to leave room for: as many as possible."""
        return range(min(self._remaining - 1, LOOK_AHEAD), -1, -1)

    def _preferred_colours(self) -> list[Colour]:
        red_first = self._rng.logistic() > BALANCE * self._lead_of_red
        return [Colour.RED, Colour.BLUE] if red_first else [Colour.BLUE, Colour.RED]

    def _take(self, target: Target) -> Target:
        self._remaining -= 1
        self._lead_of_red += target.colour.turn
        return target

    def _fits(self, vehicle: Floats, target: Target, depth: int) -> bool:
        stop = self._stop_at(target.position, target.facing)
        return self._space.path_is_open(vehicle, target.position, self._margin) and self._can_go_on(
            stop, target.facing + target.colour.turn * self._layout.angle, depth
        )

    def _can_go_on(self, vehicle: Floats, heading: float, depth: int) -> bool:
        """Whether `depth` more targets fit, each at the shortest distance."""
        if depth == 0:
            return True
        position = _ahead(vehicle, heading, self._layout.distances[0])
        if not self._space.path_is_open(vehicle, position, self._margin + LOOK_AHEAD_MARGIN):
            return False
        stop = self._stop_at(position, heading)
        return any(self._can_go_on(stop, heading + colour.turn * self._layout.angle, depth - 1) for colour in Colour)


def _ahead(point: Floats, heading: float, distance: float, rise: float = 0.0) -> Floats:
    return point + np.array([distance * math.cos(heading), distance * math.sin(heading), rise])


def _seen_from(vehicle: Floats, position: Floats, colour: Colour) -> Target:
    return Target(position, colour, math.atan2(position[1] - vehicle[1], position[0] - vehicle[0]))
