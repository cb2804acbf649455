"""Holds the goal, and says at each frame where the policy is to fly, or that the vehicle is to hover."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose
from liqnav_policy.navigation.bounds import Bounds
from liqnav_policy.navigation.trips import Trip, Trips, TripState
from liqnav_policy.pilot import MAX_GAP
from liqnav_policy.readings import Motion

if TYPE_CHECKING:
    from liqnav_policy.navigation.follower import Follower
    from liqnav_policy.navigation.planner import Planner
    from liqnav_policy.navigation.sightings import Sightings

ARRIVAL_DISTANCE, ARRIVAL_SPEED = 0.5, 0.3
MAP_FRAMES = ("map", "scene")  # the second is for odometry that calls its own frame map
FARTHEST = 1e9  # m; a policy's inputs are float32


class Depth(NamedTuple):
    metres: Floats  # [H, W]
    camera: Camera


class Navigator(Trips):
    """With no planner, the policy is given the goal itself.

    Attributes:
        fence: Goals outside it are refused, and routes stay inside.
        map_pose: Of the map in the odometry's frame, once that is known.
    """

    def __init__(self, planner: "Planner | None" = None, map_pose: Pose | None = None) -> None:
        super().__init__()
        self.fence: Bounds | None = None
        self.map_pose, self.planner = map_pose, planner
        self._follower: Follower | None = None
        self._sightings: Sightings | None = None
        self._stamp_ns: int | None = None
        self._aim: Floats | None = None
        self._time, self._nearest, self._nearest_at = 0.0, math.inf, 0.0

    def go(self, point: ArrayLike, frame: str = "", patience: float = math.inf) -> Trip:
        self.end(TripState.REPLACED)
        self.trip = Trip(np.array(point, float), frame, patience)
        if not np.isfinite(self.trip.point).all():
            self.end(TripState.REFUSED, "it is NaN or infinite")
        elif np.abs(self.trip.point).max() > FARTHEST:
            self.end(TripState.REFUSED, "it is absurdly far away")
        return self.trip

    def end(self, state: TripState, detail: str = "") -> None:
        super().end(state, detail)
        self._follower = self._aim = None

    def move_map(self, map_pose: Pose | None, reason: str) -> None:
        """What was planned and seen under the old pose is void."""
        if self.trip and self.trip.goal is not None:
            self.end(TripState.INTERRUPTED, reason)
        self.map_pose, self._sightings = map_pose, None

    def aim(self, motion: Motion, stamp_ns: int, depth: Depth | None = None) -> Floats | None:
        """The policy's goal in the odometry's frame, or None to hover. A repeated stamp gets the same answer."""
        trip, elapsed = self.trip, math.inf if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        if not elapsed and not (trip and trip.state is TripState.PENDING):
            return self._aim
        self._stamp_ns = stamp_ns
        if 0 <= elapsed <= MAX_GAP:
            self._time = round(self._time + elapsed, 6)  # the same flight, whatever its first stamp
        else:
            self._sightings = None
        self._look(motion, depth)
        if trip and trip.state.has_goal:
            try:
                self._aim = self._lead(trip, motion)
            except InputError as error:
                was_taken = trip.state in (TripState.FLYING, TripState.BLOCKED) and not isinstance(error, _Refusal)
                self.end(TripState.NO_ROUTE if was_taken else TripState.REFUSED, str(error))
        return self._aim

    def _look(self, motion: Motion, depth: Depth | None) -> None:
        if self.planner and self.map_pose:
            from liqnav_policy.navigation.sightings import Sightings

            self._sightings, level = self._sightings or Sightings(self.planner.grid), motion.level
            pose = Pose(self.map_pose.to_local(level.position), self.map_pose.rotation.T @ level.rotation)
            self._sightings.note(depth, pose, motion.tilt, self._time)

    def _lead(self, trip: Trip, motion: Motion) -> Floats | None:
        if trip.goal is None:
            trip.goal, self._nearest = self._in_odometry(trip, motion), math.inf
            self._follower = self._follower_to(trip.goal)
        if self.fence and self._obeyed:  # it is centred on engaging
            try:
                self.fence.check(trip.goal)
            except InputError as error:
                raise _Refusal(str(error)) from error
        trip.has_begun |= self._obeyed
        straight = math.dist(motion.position, trip.goal)
        aim = self._follow(self._follower, trip, motion) if self._follower else self._head_for(trip, straight)
        if trip.state is TripState.FLYING:
            trip.detail = "" if self._obeyed else "once the guard is engaged"
        is_there = max(straight, trip.distance - ARRIVAL_DISTANCE) <= ARRIVAL_DISTANCE  # and not behind a thin wall
        if trip.state is TripState.FLYING and is_there and math.hypot(*motion.velocity) < ARRIVAL_SPEED:
            trip.state, trip.route, trip.distance, self._follower = TripState.ARRIVED, None, straight, None
            trip.detail = ""
            return trip.goal
        return aim

    def _in_odometry(self, trip: Trip, motion: Motion) -> Floats:
        if self.planner and not self.map_pose:
            raise InputError("the vehicle's place in the map is not known; publish it on initialpose")
        goal = trip.point.copy()
        if trip.frame not in ("", motion.frame):
            if not (self.map_pose and trip.frame in MAP_FRAMES):
                others = ", or in map" * bool(self.map_pose)
                raise InputError(f"it is in frame {trip.frame}, and must be in the odometry's, {motion.frame}{others}")
            goal = _from_map(self.map_pose, goal)
        goal[2] = goal[2] if trip.point[2] else motion.position[2]  # RViz sends a height of zero
        return goal

    def _follower_to(self, goal: Floats) -> "Follower | None":
        if not (self.planner and self.map_pose):
            return None
        from liqnav_policy.navigation.follower import Follower

        return Follower(self.planner, self.map_pose.to_local(goal))

    def _head_for(self, trip: Trip, straight: float) -> Floats | None:
        trip.distance = straight
        if trip.state is not TripState.ARRIVED:
            trip.state = TripState.FLYING
            if straight < self._nearest - ARRIVAL_DISTANCE or not self._obeyed:
                self._nearest, self._nearest_at = straight, self._time
            if self._time - self._nearest_at > trip.patience:
                raise InputError(f"the vehicle has come no nearer for {trip.patience:.0f} s")
        return trip.goal

    def _follow(self, follower: "Follower", trip: Trip, motion: Motion) -> Floats | None:
        assert self.map_pose
        assert self._sightings
        pose, fence = self.map_pose, self.fence if self._obeyed else None
        fence = fence and fence._replace(centre=tuple(pose.to_local(fence.centre).tolist()))
        aim = follower.aim(pose.to_local(motion.position), self._sightings.obstacles, fence, self._time, self._obeyed)
        if follower.route is None:
            trip.state, trip.route = TripState.BLOCKED if follower.plans else TripState.PLANNING, None
        elif follower.plans != trip.plans:
            trip.state, trip.route = TripState.FLYING, _from_map(pose, follower.route)
        trip.plans, trip.distance, trip.detail = follower.plans, follower.remaining, follower.blockage
        return None if aim is None else _from_map(pose, aim)


class _Refusal(InputError):
    """Of a goal that had been taken while the guard was disengaged."""


def _from_map(map_pose: Pose, points: Floats) -> Floats:
    return map_pose.position + points @ map_pose.rotation.T
