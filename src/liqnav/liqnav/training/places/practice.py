"""Many cheap vehicles that fly to the places, and a teacher that knows where they are and whether they can tell."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from liqnav.training.goto.teacher import Situation, commands_along, way_to
from liqnav.training.places.building import Building
from liqnav.training.places.recipe import PlacesRecipe
from liqnav.training.places.things import Thing, blocked_lanes, swerved
from liqnav.training.places.views import Photographer, foreign_poses
from liqnav_core.airframe import GRAVITY
from liqnav_core.geometry import Floats, Pixels
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.tasks.places import RADIUS
from liqnav_sim.vehicle.lag_model import LagModel, Responses

LONGEST_FLIGHT, LONGEST_STRAY = 25.0, 8.0  # s, in the building and in another
STRAY_SHARE, NEAR_SHARE = 0.12, 0.25  # of the vehicles are in another building; of flights begin near their end
DRIFT_PER_WIND = 0.03  # of a command, from gusts
WRONG_PLACE, WRONG_HEADING, UNSURE = 0.8, math.cos(math.radians(30)), 0.2  # a sighting that is of no use
FAR_SLACK, MOST_SLACK, SAME_WAY = 0.25, 3.0, math.cos(math.radians(30))  # m for each metre to go; m; an angle
NARROW, OPEN = 0.35, 0.7  # m of room, between which it grows bolder in sidestepping and in trusting a rough position
DOUBT_TIME, TRUST_TIME = 0.8, 0.3  # s of such sightings until it stops, and of good ones until it flies on
LOOKING_RATE, TURNING = 0.9, 0.2  # rad/s
THERE, CHECKING_TIME, CHECKING_RATE = 0.55, 0.7, 0.7  # within this, it turns a little to make sure before it says so
NEW_LOOK_RATE = 0.35  # a second


class Lesson(NamedTuple):
    wanted: Floats  # [N, 6]: a command, whether it has arrived, and whether it is lost. NaN leaves that open
    truth: Situation


class Practice:
    """Attributes:
    dt: [N] since the last frame; 0 begins a flight.
    credulity: [N], for the learner's `see`.
    """

    def __init__(
        self,
        rng: Generator,
        recipe: PlacesRecipe,
        building: Building,
        other: Scene,
        cameras: tuple[Photographer, Photographer],
    ) -> None:
        self._rng, self._recipe, self._building, self._other, self._cameras = rng, recipe, building, other, cameras
        count = recipe.vehicles
        self._strays = int(STRAY_SHARE * count)
        self._lag = np.where(
            rng.random(count) < 0.55, rng.uniform(0.25, 0.45, count), rng.uniform(0.3, recipe.lag, count)
        )
        self._latency = 0.06 + recipe.latency * rng.random(count) ** 2  # the body takes time to lean
        lags = np.column_stack([self._lag, self._lag, rng.uniform(0.25, self._lag), rng.uniform(0.06, 0.3, count)])
        self._fleet = LagModel(Responses(lags, rng.uniform(0.93, 1.07, (count, 1)), self._latency), momentum=True)
        self._period = np.where(rng.random(count) < 0.65, 0.1, np.exp(rng.uniform(-math.log(25), -math.log(4), count)))
        self._gustiness = DRIFT_PER_WIND * recipe.wind * rng.random((count, 1)) ** 2 * lags * (2, 2, 1, 0)
        self._tilts = rng.random((count, 1)) < 0.35  # with the body, and the others are on a gimbal
        self._errors, self._lean, self._gusts = np.zeros((count, 3)), np.zeros((count, 2)), np.zeros((count, 4))
        self.places, self.dt, self.credulity = np.zeros(count, np.int64), np.zeros(count), np.zeros(count, np.float32)
        self._doubt, self._checked, self._ends_at = np.zeros(count), np.zeros(count), np.zeros(count)
        self._has_claimed, self._lenses = np.zeros(count, bool), [camera.lens(rng) for camera in cameras]
        self._things: list[list[Thing]] = [[] for _ in range(count)]
        self._rooms, self.outcomes = np.repeat(building.room, count), Counter[str]()
        for index in range(count):
            self._begin(index)

    def pictures(self) -> Pixels:
        poses, errors = self._fleet.pose, self._errors + np.pad(self._tilts * self._lean, ((0, 0), (0, 1)))
        groups = zip(self._cameras, self._lenses, (np.s_[self._strays :], np.s_[: self._strays]), strict=True)
        drawn = [
            camera.pictures(poses[rows], errors[rows], lens, self._things[rows])
            for camera, lens, rows in groups
            if len(poses[rows])
        ]
        return np.concatenate(drawn[::-1])

    def new_looks(self) -> np.ndarray:
        """Which vehicles' light and surroundings change with this frame."""
        is_new = (self.dt == 0) | (self._rng.random(len(self.dt)) < NEW_LOOK_RATE * self.dt)
        for index in np.flatnonzero(is_new).tolist():
            self._things[index] = self._cameras[index < self._strays].things(self._rng, self._fleet.pose[index])
        return is_new

    def lesson(self, seen: Floats) -> Lesson:
        """While the sightings are of no use it stops and looks around, since the learner could do no better."""
        building, pose, dt = self._building, self._fleet.pose.copy(), self.dt
        now = Situation(self._rooms, pose, self._fleet.velocity[:, :3].copy(), self._lag, self._latency)
        goals = building.places[self.places]
        distance = np.linalg.norm(goals - pose[:, :3], axis=1)
        way = way_to(building.fields[self.places], goals, now)
        to_go = np.linalg.norm(np.diff(way, axis=1, prepend=pose[:, None, :3]), axis=2).sum(1)
        commands = commands_along(way, np.maximum(to_go, distance), now, self._recipe.speed, building.radius)
        openness = np.interp(building.clearance(pose[:, :3]) - building.radius, (NARROW, OPEN), (0, 1))
        commands = swerved(commands, blocked_lanes(pose, self._things), now.velocity[:, 1], openness)

        is_useful = self._is_near_enough(
            seen[:, :3].astype(float), pose[:, :3], openness * np.minimum(FAR_SLACK * distance, MOST_SLACK)
        )
        is_useful &= seen[:, 3] * np.cos(pose[:, 3]) + seen[:, 4] * np.sin(pose[:, 3]) > WRONG_HEADING
        is_useful &= seen[:, 5] > UNSURE
        is_useful[: self._strays], distance[: self._strays] = False, np.inf
        self._doubt = np.clip(self._doubt + np.where(is_useful, -dt / TRUST_TIME, dt / DOUBT_TIME), 0, 1)
        self._checked = np.where(distance < THERE, self._checked + dt * is_useful, np.maximum(self._checked - dt, 0))
        is_there, has_checked = distance < THERE, self._checked >= CHECKING_TIME
        commands[:, 3] = np.where(is_there, CHECKING_RATE, commands[:, 3])
        weight = np.clip(1.6 * self._doubt - 0.3, 0, 1)[:, None]
        # It looks on the way that it was turning, or it would swing to and fro before a blank wall.
        looking = np.where(self._fleet.velocity[:, 3] < -TURNING, -LOOKING_RATE, LOOKING_RATE)
        commands += weight * (np.column_stack([-0.3 * now.velocity, looking]) - commands)
        arrived = np.where(has_checked, np.where(distance < 0.75 * RADIUS, 1, np.nan), 0)
        pose[: self._strays, :3] = goals[: self._strays]  # where nothing is near, so that they add no risk
        return Lesson(np.column_stack([commands, arrived, self._doubt > 0.7]), now)

    def fly(self, commands: Floats, claims: np.ndarray) -> None:
        fleet, rng, building = self._fleet, self._rng, self._building
        is_stray = np.arange(len(commands)) < self._strays
        is_near = (np.linalg.norm(building.places[self.places] - fleet.pose[:, :3], axis=1) <= RADIUS) & ~is_stray
        for index in np.flatnonzero(claims & ~self._has_claimed).tolist():
            self.outcomes["passed" if is_near[index] else "wrong_place"] += 1
            self._has_claimed[index], self._ends_at[index] = True, fleet.time[index] + rng.exponential(0.6)
        self.dt = self._period * (1 + (rng.random(len(commands)) < 0.03))
        dt = self.dt[:, None]
        self._gusts += np.sqrt(2 * dt) * self._gustiness * rng.standard_normal(commands.shape) - dt * self._gusts
        pull = (commands - fleet.velocity)[:, :2] / self._lag[:, None] + 0.2 * fleet.velocity[:, :2]
        self._lean += (1 - np.exp(-dt / 0.15)) * (np.clip(pull[:, ::-1] * (-1, 1) / GRAVITY, -0.4, 0.4) - self._lean)
        fleet.command(commands.copy())
        fleet.step(self.dt, self._gusts)
        crashed = (building.clearance(fleet.pose[:, :3]) < building.radius) & ~is_stray
        for index in np.flatnonzero(crashed | (fleet.time >= self._ends_at)).tolist():
            if not (self._has_claimed[index] or is_stray[index]):
                self.outcomes["crashed" if crashed[index] else "timed_out"] += 1
            self._begin(index)

    def _is_near_enough(self, sighted: Floats, true: Floats, slack: Floats) -> np.ndarray:
        """In the open and far from its place, a rough position will do, if the way on is the same from there."""
        error = np.linalg.norm((sighted - true)[:, :2], axis=1)
        steps = [(self._building.ways(at, self.places, 8)[:, -1] - at)[:, :2] for at in (sighted, true)]
        is_same_way = np.multiply(*steps).sum(1) > SAME_WAY * np.linalg.norm(steps, axis=2).prod(0)
        return (error < WRONG_PLACE) | (is_same_way & (error < slack))

    def _begin(self, index: int) -> None:
        rng, fleet, building, is_stray = self._rng, self._fleet, self._building, index < self._strays
        self.places[index] = place = rng.integers(len(building.places))
        starts = building.starts[rng.integers(len(building.starts), size=30 if rng.random() < NEAR_SHARE else 1)]
        start = starts[np.linalg.norm(starts - building.places[place], axis=1).argmin()]
        fleet.pose[index] = (
            foreign_poses(rng, self._other, 1)[0] if is_stray else (*start, rng.uniform(-math.pi, math.pi))
        )
        fleet.halt(index)
        self._errors[index], self._doubt[index] = self._cameras[0].errors(rng, 1)[0], 0.7
        self._lean[index] = self.dt[index] = self._checked[index] = self._has_claimed[index] = 0
        self.credulity[index] = is_stray * rng.uniform(0, 12)
        self._ends_at[index] = fleet.time[index] + (LONGEST_STRAY if is_stray else LONGEST_FLIGHT)
