"""What steers a flight in one process: the parts of the policy node, on a world's rig."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command, Floats, Pose
from liqnav_core.observation import ARRIVED, DEPTH, GOAL, IMAGE, NEAR_ZERO, PLACE, Observation, place_number
from liqnav_policy.interface import BasePolicy
from liqnav_policy.navigation.claims import Claims
from liqnav_policy.navigation.navigator import Depth, Navigator
from liqnav_policy.navigation.trips import TripState
from liqnav_policy.pilot import Pilot
from liqnav_policy.readings import Motion
from liqnav_policy.rectifier import LEAST_COVERAGE, Rectifier
from liqnav_sim.timing import tick_nanoseconds
from liqnav_sim.vehicle.state import along
from liqnav_sim.world import World

logger = logging.getLogger(__name__)


class Leg(NamedTuple):
    """A goal, and the route [K, 3] that was planned to it, if any. It holds from `time` until the next."""

    time: float
    goal: Floats | None
    route: Floats | None = None
    note: str = ""  # why the vehicle hovers


class Steering:
    """A policy, made ready for a world's rig. With no policy, the task's expert steers.

    Each new goal and plan is added to `legs`.
    """

    def __init__(self, world: World, policy: BasePolicy | None, legs: list[Leg] | None = None) -> None:
        self._world, self._pilot, self._legs = world, policy and Pilot(policy), [] if legs is None else legs
        self.inputs = policy.inputs if policy else ()
        self._camera = camera = policy.declared.camera if policy else None
        world.use_camera(camera)
        self._rectifiers = {name: Rectifier(camera) for name in (IMAGE, DEPTH) if name in self.inputs}
        if policy:
            world.require(policy.needs, policy.name)
        self._claims = Claims()
        self._claim: Callable[[str], None] = world.claim
        for name, rectifier in self._rectifiers.items():
            rectifier.calibration = world.rig.calibrations[name]
        self._navigator = _navigator(world, policy) if policy and world.settings.map else None

    def __call__(self, observation: Observation) -> Command:
        if not self._navigator:
            self._note_leg()
        world = self._world
        if not self._pilot:
            if world.task.takes_claims and world.episodes.expert_arrives(world.states)[0]:
                self._claim(ARRIVED)
            return world.expert_command()
        seen = {name: rectifier.rectify(observation[name]) for name, rectifier in self._rectifiers.items()}
        if self._navigator:
            if (offset := self._navigate(self._navigator, seen.get(DEPTH))) is None:
                self._pilot.forget()
                return HOVER
            seen[GOAL] = offset
        if PLACE in self.inputs and world.task.place_names and (known := self._pilot.policy.declared.places):
            name = world.task.place_names[observation[PLACE]]
            seen[PLACE] = np.array(place_number(name, known, self._pilot.policy.name))
        command = self._pilot.command(observation | seen, tick_nanoseconds(world.tick))
        if world.task.takes_claims and (claim := self._claims.note(self._pilot.action, self._pilot.dt)):
            self._claim(claim)
            return HOVER
        return command

    def rehearse(self) -> None:
        """Takes the first step without flying it, so that a fault shows before any long work."""
        self._claim = lambda claim: None
        self(self._world.observation(self.inputs))
        if self._pilot and self._world.task.place_names:
            _check_places(self._world, self._pilot.policy)
        trip = self._navigator and self._navigator.trip
        if trip and trip.state is TripState.REFUSED and self._world.shown_goal is not None:
            raise InputError(trip.detail)
        for name, rectifier in self._rectifiers.items():
            if rectifier.coverage < LEAST_COVERAGE:
                logger.warning("the rig's %s fills only %.0f%% of the policy's view", name, 100 * rectifier.coverage)

    def _navigate(self, navigator: Navigator, metres: Floats | None) -> Floats | None:
        """The policy's `goal` input, or None to hover."""
        world, state, trip = self._world, self._world.rig.estimate(), navigator.trip
        x, y, z = world.task.goals[0]
        if not (trip and np.array_equal(trip.point, (x, y, z or NEAR_ZERO))):
            trip = navigator.go((x, y, z or NEAR_ZERO))
        motion = Motion("", *map(np.array, (state.position, state.quaternion, along(state.axes, state.velocity))))
        depth = None if metres is None else Depth(metres, self._camera or world.rig.calibrations[DEPTH].camera)
        aim = navigator.aim(motion, tick_nanoseconds(world.tick), depth)
        self._note_leg(trip.route, trip.reason if aim is None else "")
        return None if aim is None else motion.level.to_local(aim).astype(np.float32)

    def _note_leg(self, route: Floats | None = None, note: str = "") -> None:
        goal, last = self._world.shown_goal, self._legs[-1] if self._legs else None
        if goal is not None and not (
            last and last.route is route and last.note == note and np.array_equal(goal, np.asarray(last.goal))
        ):
            self._legs.append(Leg(self._world.time, goal.copy(), route, note))


def _check_places(world: World, policy: BasePolicy) -> None:
    if PLACE not in policy.inputs:
        raise InputError(f"{policy.name} takes no place; train one that does, with `liqnav train --task places`")
    for name in [world.settings.to] if world.settings.to else world.task.place_names if policy.declared.places else ():
        place_number(name, policy.declared.places or world.task.place_names, policy.name)


def _navigator(world: World, policy: BasePolicy) -> Navigator:
    """The odometry starts true, so the scene's frame is its own."""
    from liqnav_policy.navigation.planner import Planner  # SciPy's graphs would slow every other flight's start
    from liqnav_sim.scenes.clearance_grid import distance_grid

    if GOAL not in policy.inputs:
        raise InputError(f"map: {policy.name} takes no goal, so it cannot follow a route")
    if not np.isfinite(world.task.goals[0]).all():
        raise InputError(f"map: the task {world.episodes.name} has no goal to plan a route to")
    return Navigator(Planner(distance_grid(world.scene), world.vehicle.airframe.radius), Pose())
