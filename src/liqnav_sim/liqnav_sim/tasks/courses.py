"""Where flights to a goal begin and end."""

import functools
import math

import numpy as np
from numpy.random import Generator

from liqnav_core.geometry import Floats, Vector3
from liqnav_core.routes import NoRouteError, Roadmap, route_length
from liqnav_sim.scenes.clearance_grid import distance_grid
from liqnav_sim.scenes.free_space import NoRoomError
from liqnav_sim.scenes.scene import Scene

MARGIN = 0.2  # m that routes keep, beyond the airframe's radius
END_MARGIN = 0.3  # likewise, of the starts and goals that are drawn
COMFORT = 0.7
SHORTEST, LONGEST, GREATEST_DETOUR = 3.0, 10.0, 1.5
HEIGHTS = (0.6, 1.9)  # m above the floor
LATTICE_EXCESS = 1.2  # of a cost over a length, at most
ANCHORS, TRIES, GOALS_KEPT = 20, 200, 16


@functools.lru_cache(maxsize=2)
def courses_in(scene: Scene, radius: float, anywhere: bool) -> "Courses":
    """The environments of one process share them."""
    return Courses(scene, radius, anywhere)


class Courses:
    """Routes of 3 to 10 m, at most 1.5 times the straight line; or, `anywhere`, between any points over 3 m apart."""

    def __init__(self, scene: Scene, radius: float, anywhere: bool = False) -> None:
        self._space, self._radius, self._anywhere = scene.free_space, radius, anywhere
        self.grid = distance_grid(scene)
        self._roadmap = Roadmap(self.grid, radius + MARGIN)
        points = self._roadmap.points
        height = points[:, 2] - self._space.floor
        is_roomy = self.grid.clearance(points) >= radius + END_MARGIN
        is_an_end = is_roomy & (height >= HEIGHTS[0]) & (height <= HEIGHTS[1]) & self._space.has_ground_under(points)
        self._ends = np.flatnonzero(is_an_end)
        # Flights to places come back to the same few goals.
        self._towards = functools.lru_cache(GOALS_KEPT)(Roadmap.towards)

    def draw(self, rng: Generator, blocked: bool, start: Vector3 | None = None, goal: Vector3 | None = None) -> Floats:
        """The shortest route [K, 3]. With `blocked`, the straight line hits something, if the scene allows that."""
        if start and goal:
            return self.shortest_route(start, goal)
        if given := start or goal:
            self._roadmap.node_near(np.array(given, float), "start" if start else "goal")
        for insist in dict.fromkeys([blocked and not self._anywhere, False]):
            for _ in range(1 if given else ANCHORS):
                if (route := self._route_to(np.array(given or self._anchor(rng), float), rng, insist)) is not None:
                    return route[::-1] if start else route
        if given:
            raise NoRouteError(
                f"no route of {SHORTEST:.0f} m or more joins {list(given)}; give both --start and --goal"
            )
        raise NoRoomError(f"it has no route of {SHORTEST:.0f} m or more")

    def shortest_route(self, start: Vector3, goal: Vector3) -> Floats:
        return self._towards(self._roadmap, tuple(goal), math.inf).route(start)

    def check_in_reach(self, point: Vector3, name: str) -> None:
        """From most of the open region. `name` is what a refusal calls the point."""
        self._roadmap.node_near(np.array(point, float), name)
        costs = self._towards(self._roadmap, point, math.inf).costs[self._ends]
        if (
            not (inside := self._space.is_over_region(self._roadmap.points[self._ends])).any()
            or np.isinf(costs[inside]).mean() > 0.5
        ):
            raise NoRouteError(
                f"the {name} is out of reach: no way there keeps {self._roadmap.margin:.2f} m from everything"
            )

    def is_blocked(self, start: Floats, goal: Floats) -> bool:
        return not self.grid.is_clear(start, goal, self._radius)

    def comfortable_route(self, start: Vector3, goal: Vector3) -> Floats:
        return self._towards(self._comfortable, tuple(goal), math.inf).route(start)

    @functools.cached_property
    def _comfortable(self) -> Roadmap:
        return Roadmap(self.grid, self._radius + MARGIN, self._radius + COMFORT)

    def _anchor(self, rng: Generator) -> list[float]:
        """Over the open region, since a scan's cupboards and its outside look as empty as its rooms."""
        for point in self._roadmap.points[rng.permutation(self._ends)[: TRIES * ANCHORS]]:
            if self._space.is_open(point[None]):
                return list(point)
        raise NoRoomError("no point is clear enough to start from")

    def _route_to(self, goal: Floats, rng: Generator, blocked: bool) -> Floats | None:
        routes = self._towards(self._roadmap, tuple(goal), math.inf if self._anywhere else LATTICE_EXCESS * LONGEST)
        points, costs = self._roadmap.points[self._ends], routes.costs[self._ends]
        straight = np.linalg.norm(points - goal, axis=1)
        if self._anywhere:
            likely = np.isfinite(costs) & (straight > SHORTEST)
        else:
            likely = (costs >= SHORTEST) & (costs <= LATTICE_EXCESS * GREATEST_DETOUR * straight)
        for start in points[rng.permutation(np.flatnonzero(likely))[:TRIES]]:
            if self._space.is_open(start[None]) and (not blocked or self.is_blocked(start, goal)):
                length = route_length(route := routes.route(start))
                if self._anywhere or SHORTEST <= length <= min(LONGEST, GREATEST_DETOUR * math.dist(start, goal)):
                    return route
        return None
