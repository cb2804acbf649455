"""Fly to a named place by sight alone, and say so on arriving."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose, Vector3
from liqnav_core.observation import ARRIVED, DEPTH, GOAL, IMU, ODOMETRY, PLACE, VELOCITY, place_number
from liqnav_core.routes import NoRouteError
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.scenes.scene_file import Place
from liqnav_sim.tasks.courses import courses_in
from liqnav_sim.tasks.goto import ARRIVAL_DISTANCE, Goto
from liqnav_sim.tasks.states import States
from liqnav_sim.tasks.task import Setup, Start
from liqnav_sim.vehicle.track import Track

RADIUS = 1.0  # m from a place, within which it may say that it has arrived
WRONG_PLACE = "wrong_place"


def check_places(scene: Scene, radius: float, places: Sequence[Place]) -> None:
    """Refuses a place that a vehicle of this radius cannot fly to."""
    if not places:
        raise InputError(f"{scene.name}: it has no places; add some to its scene.yaml, or in `liqnav scene view`")
    for place in places:
        try:
            courses_in(scene, radius, True).check_in_reach(place.point, f"place {place.name!r}")
        except NoRouteError as error:
            raise InputError(f"{scene.name}: {error}; move it in scene.yaml, or in `liqnav scene view`") from error


class Places(Goto):
    """Runs take the places in turn, each from anywhere over 3 m off."""

    withheld, takes_claims = frozenset({GOAL, DEPTH, VELOCITY, ODOMETRY, IMU}), True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, anywhere=True)
        assert setup.scene
        self._scene, self._places = setup.scene, setup.scene.places
        self.place_names = tuple(place.name for place in self._places)
        self._only = place_number(setup.settings.to, self.place_names, self._scene.name) if setup.settings.to else None
        check_places(self._scene, setup.radius, self._places if self._only is None else [self._places[self._only]])
        self._wanted, self._claims = np.zeros(setup.count, np.int64), [""] * setup.count

    def begin(self, index: int, rng: Generator, given: Start) -> Pose:
        if given.goal is not None:
            raise InputError("goal: the task places flies to a name, which `to` gives")
        self._wanted[index] = (given.run or 0) % len(self._places) if self._only is None else self._only
        self._claims[index] = ""
        return super().begin(index, rng, given._replace(goal=self._places[self._wanted[index]].point))

    def send_to(self, index: int, goal: Vector3, states: States) -> None:
        """To the place that is nearest."""
        number = min(range(len(self._places)), key=lambda number: math.dist(self._places[number].point, goal))
        if number != self._wanted[index]:
            super().send_to(index, self._places[number].point, states)
            self._wanted[index] = number

    def claim(self, index: int, claim: str, states: States) -> None:
        is_near = math.dist(states.rows[index].position, self._trips[index].goal) <= RADIUS
        self._claims[index] = claim if claim != ARRIVED else "passed" if is_near else WRONG_PLACE

    def expert_arrives(self, states: States) -> ArrayLike:
        return states.distance_to(self.goals) <= ARRIVAL_DISTANCE

    def judge(self, states: States) -> Mapping[str, ArrayLike]:
        late = [self._follow(self._trips[index], states, index) for index in range(self.count)]
        verdicts = {claim: [claim == own for own in self._claims] for claim in self._claims if claim}
        return verdicts | {"timed_out": late} if any(late) else verdicts

    def pass_over(self, index: int, track: Track, times: Floats) -> int:
        return 0 if self._claims[index] else super().pass_over(index, track, times)

    def observe(self, states: States) -> Mapping[str, ArrayLike]:
        return {PLACE: self._wanted.copy()}

    def info(self, index: int, states: States) -> Mapping[str, Any]:
        return {"place_name": self.place_names[self._wanted[index]]}

    def caption(self, index: int, time: float) -> str:
        return f"to {self.place_names[self._wanted[index]]}"

    def _has_arrived(self, index: int, states: States) -> bool:
        return self._claims[index] == "passed"
