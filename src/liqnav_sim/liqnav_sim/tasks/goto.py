"""Fly to a point through clutter, and stop there."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose, Vector3
from liqnav_core.routes import point_ahead, route_length
from liqnav_sim.tasks.courses import MARGIN, courses_in
from liqnav_sim.tasks.states import States
from liqnav_sim.tasks.task import Setup, Start, Task
from liqnav_sim.vehicle.track import Track, ticks_before

ARRIVAL_DISTANCE, ARRIVAL_SPEED = 0.5, 0.3
BASE_SECONDS, SECONDS_PER_METRE = 20.0, 4.0
SAMPLE_SPACING = 0.05  # m flown between the points at which clearance is measured
EXPERT_SPEED, EXPERT_REACH, EXPERT_GAIN, EXPERT_YAW_GAIN, EXPERT_YAW_RATE = 1.0, 1.2, 1.0, 2.0, 1.5


def has_arrived(distance: Floats | float, speed: Floats | float) -> np.ndarray | bool:
    return (distance <= ARRIVAL_DISTANCE) & (speed < ARRIVAL_SPEED)


def seconds_allowed(length: float) -> float:
    return BASE_SECONDS + SECONDS_PER_METRE * length


@dataclass(eq=False)
class _Trip:
    goal: Vector3
    shortest: float
    deadline: float
    track: list[Vector3]  # the samples whose clearance has yet to count in `least`
    position: Vector3
    least: float = math.inf
    flown: float = 0.0
    seconds: float = 0.0
    arrived: bool = False
    route: Floats | None = None  # the expert's

    def move_to(self, position: Vector3, time: float) -> None:
        self.flown, self.position, self.seconds = self.flown + math.dist(self.position, position), position, time
        if math.dist(self.track[-1], position) >= SAMPLE_SPACING:
            self.track.append(position)


class Goto(Task):
    """Lengths are those of the shortest route that keeps 0.2 m beyond the airframe's radius from everything."""

    time_limit = math.inf  # each route has its own

    def __init__(self, setup: Setup, anywhere: bool = False) -> None:
        super().__init__(setup)
        if not setup.scene:
            raise InputError("this task needs a scene")
        self.courses = courses_in(setup.scene, setup.radius, anywhere or setup.settings.map)
        self._trips: dict[int, _Trip] = {}

    def begin(self, index: int, rng: Generator, given: Start) -> Pose:
        yaw, wants_blocked = rng.uniform(-math.pi, math.pi), (given.run or 0) % 2 == 0
        route = self.courses.draw(rng, wants_blocked, given.position, given.goal)
        start, self.goals[index] = tuple(route[0].tolist()), route[-1]
        length = route_length(route)
        self._trips[index] = _Trip(tuple(route[-1].tolist()), length, seconds_allowed(length), [start], start)
        return Pose.level(start, yaw if given.yaw is None else given.yaw)

    def send_to(self, index: int, goal: Vector3, states: States) -> None:
        trip = self._trips[index]
        length = route_length(self.courses.shortest_route(trip.position, goal))
        trip.deadline, trip.shortest = states.times[index] + seconds_allowed(length), trip.flown + length
        self.goals[index], trip.goal, trip.route = goal, goal, None

    def judge(self, states: States) -> Mapping[str, ArrayLike]:
        late = [self._follow(self._trips[index], states, index) for index in range(self.count)]
        arrived = [self._trips[index].arrived for index in range(self.count)]
        return {"passed": arrived, "timed_out": late} if any(arrived + late) else {}

    def pass_over(self, index: int, track: Track, times: Floats) -> int:
        trip = self._trips[index]
        ends = has_arrived(np.linalg.norm(track.position - trip.goal, axis=1), np.linalg.norm(track.velocity, axis=1))
        quiet = ticks_before(np.asarray(ends if self.settings.seconds else ends | (times > trip.deadline)))
        for position, time in zip(track.position[:quiet].tolist(), times.tolist(), strict=False):
            trip.move_to(tuple(position), time)
        return quiet

    def expert(self, states: States) -> Floats:
        """Follows a route that keeps away from things, and looks where it flies."""
        ahead = np.array([self._point_ahead(index, states.position[index]) for index in range(self.count)])
        offset = states.offset_to(ahead)
        bearing = np.arctan2(offset[:, 1], offset[:, 0]) * (states.distance_to(self.goals) > ARRIVAL_DISTANCE)
        velocity = EXPERT_GAIN * offset * np.maximum(np.cos(bearing), 0)[:, None] ** 2
        velocity /= np.maximum(np.linalg.norm(velocity, axis=1, keepdims=True) / EXPERT_SPEED, 1)
        return np.column_stack([velocity, np.clip(EXPERT_YAW_GAIN * bearing, -EXPERT_YAW_RATE, EXPERT_YAW_RATE)])

    def route(self, index: int, start: Floats) -> Floats:
        if (trip := self._trips[index]).route is None:
            trip.route = self.courses.comfortable_route(trip.position, trip.goal)
        return trip.route

    def metrics(self, index: int) -> Mapping[str, float]:
        trip = self._trips[index]
        *sampled, here = self.space.clearance([*trip.track, trip.position]).tolist()
        trip.least, trip.track = min(trip.least, *sampled), trip.track[-1:]
        least = min(trip.least, here) - self.setup.radius
        return {
            "spl": trip.arrived * trip.shortest / max(trip.shortest, trip.flown) if trip.shortest else trip.arrived,
            "mean_speed": trip.flown / trip.seconds if trip.seconds else 0.0,
            "least_clearance": max(least, 0.0),
            "route_length": trip.shortest,
        }

    def _follow(self, trip: _Trip, states: States, index: int) -> bool:
        """Whether it is late. Plain floats, since this is on every tick."""
        trip.move_to(states.rows[index].position, states.times[index])
        trip.arrived = self._has_arrived(index, states) and not states.crashed[index]
        return not self.settings.seconds and trip.seconds > trip.deadline

    def _has_arrived(self, index: int, states: States) -> bool:
        state = states.rows[index]
        return bool(has_arrived(math.dist(self._trips[index].goal, state.position), math.hypot(*state.velocity)))

    def _point_ahead(self, index: int, position: Floats) -> Floats:
        route = self.route(index, position)
        return point_ahead(self.courses.grid, route, position, EXPERT_REACH, self.setup.radius + MARGIN)
