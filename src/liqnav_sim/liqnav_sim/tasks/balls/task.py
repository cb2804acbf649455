"""A row of red and blue targets, judged one by one."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose, wrap_angle
from liqnav_sim.rules import Colour, Outcome, Referee, Rules, Situation
from liqnav_sim.scenes.targets import target_splats
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.tasks.balls.clutter import Clutter
from liqnav_sim.tasks.balls.expert import expert_command
from liqnav_sim.tasks.balls.judge import ARRIVAL_DISTANCES, TIME_LIMIT, Judge
from liqnav_sim.tasks.balls.placing import Placer
from liqnav_sim.tasks.episodes import OUT_OF_ROOM, PASSED, PENDING
from liqnav_sim.tasks.states import States
from liqnav_sim.tasks.task import Prop, Setup, Start, Task, Waypoint
from liqnav_sim.vehicle.state import VehicleState
from liqnav_sim.vehicle.track import Track

BALL_RULES = Rules(expert_command, Judge)
LENGTHS = {"single": 1, "corner": 1, "pair": 2}


@dataclass(eq=False)
class _Hike:
    placer: Placer
    upcoming: list[Waypoint] = field(default_factory=list)  # those that already stand beyond the current one
    centre: list[float] = field(init=False)  # of the current one, as plain floats
    referee: Referee = field(init=False)
    shown: int = 0


class Balls(Task):
    rate, time_limit = 3.0, math.inf  # each target has a limit of its own

    def __init__(self, setup: Setup, rules: Rules = BALL_RULES) -> None:
        super().__init__(setup)
        self.rules, self.length = rules, LENGTHS.get(self.settings.task, self.settings.targets)
        self._hikes: dict[int, _Hike] = {}

    def begin(self, index: int, rng: Generator, given: Start) -> Pose:
        """An even variant begins with red, and an odd one with blue."""
        if given.goal is not None:
            raise InputError("goal: a row of targets has none; give it to the task free")
        placer = Placer(self.space, rng, self.length, self.setup.radius, self.rules.layout)
        start, first = placer.first("corner" if self.settings.task == "corner" else self.settings.starts, given)
        self._hikes[index] = _Hike(placer)
        self._show(index, first, 0.0)
        return start

    def judge(self, states: States) -> Mapping[str, ArrayLike]:
        verdicts: dict[str, np.ndarray] = {}
        for index, state in enumerate(states.rows):
            current = self.waypoints[index][-1]
            if current.outcome != PENDING or states.crashed[index]:
                continue
            if (outcome := self._verdict(index, current, state, states.times[index])) is not Outcome.PENDING:
                ending = outcome.value if outcome.failed else self._go_on(index, state, states.times[index])
                verdicts.setdefault(ending, np.zeros(len(states), bool))[index] = True
        return verdicts

    def pass_over(self, index: int, track: Track, times: Floats) -> int:
        judge, current, sees = self._hikes[index].referee, self.waypoints[index][-1], self.setup.sees_along
        if type(judge) is not Judge or not sees:
            return 0
        offsets = current.position - track.position
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        return judge.pass_over(track, times - current.shown_at, distances, lambda: sees(track, offsets))

    def expert(self, states: States) -> Floats:
        offsets, turns = self.offsets(states), [turn_at(shown[-1]) for shown in self.waypoints]
        return np.array([self.rules.expert(offset, turn) for offset, turn in zip(offsets, turns, strict=True)], float)

    def reward(self, before: States, after: States) -> Floats:
        """What was taken off the way still to go, in metres and radians."""
        rewards = np.zeros(len(after))
        for index, (old, new) in enumerate(zip(before.rows, after.rows, strict=True)):
            target = self.waypoints[index][self._number_at(index, before.times[index])]
            rewards[index] = self._still_to_go(old, target) - self._still_to_go(new, target)
        return rewards

    def offsets(self, states: States) -> Floats:
        """[N, 3] to each vehicle's latest target."""
        return states.offset_to(np.array([shown[-1].position for shown in self.waypoints]))

    def standing(self, index: int, time: float) -> list[Waypoint]:
        """The targets in their places at that time, the current one first. A passed one vanishes."""
        number, shown = self._number_at(index, time), self.waypoints[index]
        if shown[number].outcome == PASSED and shown[number].ended_at <= time:
            return []
        hike = self._hikes[index]
        planned = hike.upcoming if hike.shown == len(shown) else []  # a flight elsewhere reports none
        return [*shown[number:], *planned][: 1 + self.settings.next_in_sight]

    def props(self, index: int, time: float) -> list[Prop]:
        standing = self.standing(index, time)
        clutter = self._clutter.behind(standing[0].position, standing[0].facing) if standing else []
        return clutter + [Prop(self._markers[item.colour], Pose.level(item.position, item.facing)) for item in standing]

    def info(self, index: int, states: States) -> Mapping[str, Any]:
        current = self.waypoints[index][-1]
        return {"target": self.offsets(states)[index], "turn": turn_at(current), "outcome": current.outcome}

    def caption(self, index: int, time: float) -> str:
        current = self.waypoints[index][number := self._number_at(index, time)]
        side = "left" if turn_at(current) > 0 else "right"
        return f"target {number + 1} of {self.length}, {current.colour}: turn {side}"

    @functools.cached_property
    def _markers(self) -> dict[str, Splats]:
        settings, marker, scene = self.settings, self.rules.marker, self.setup.scene
        made = {
            colour: marker(colour) if marker else target_splats(getattr(settings, colour.value), settings.target_shape)
            for colour in Colour
        }
        return {colour.value: splats for colour, splats in (made | (scene.targets if scene else {})).items()}

    @functools.cached_property
    def _clutter(self) -> Clutter:
        return Clutter((self.settings.red, self.settings.blue), self.settings.clutter)

    def _number_at(self, index: int, time: float) -> int:
        return max(0, sum(item.shown_at <= time for item in self.waypoints[index]) - 1)

    def _still_to_go(self, state: VehicleState, target: Waypoint) -> float:
        """To face the target and reach its stop, and under the paper's rule then to turn away."""
        x, y, z = (target.position - state.position).tolist()
        distance, bearing = math.hypot(x, y, z), wrap_angle(math.atan2(y, x) - state.yaw)
        has_arrived = self.rules.judge is Judge and distance <= ARRIVAL_DISTANCES[1]
        return abs(distance - self.rules.layout.stop_distance) + (
            turn_at(target) * bearing if has_arrived else abs(bearing)
        )

    def _verdict(self, index: int, current: Waypoint, state: VehicleState, time: float) -> Outcome:
        """The time limit holds under any rules, so that no judge can leave a run going for ever."""
        hike, ((x, y, z), _, _, (vx, vy, _), _) = self._hikes[index], state
        offset = ox, oy, oz = hike.centre[0] - x, hike.centre[1] - y, hike.centre[2] - z
        distance, speed = math.hypot(ox, oy, oz), math.hypot(vx, vy)
        cos, sin, elapsed = math.cos(current.facing), math.sin(current.facing), time - current.shown_at
        position = (-cos * ox - sin * oy, sin * ox - cos * oy, -oz)
        seen = self.setup.sees(state, offset)
        now = Situation(elapsed, distance, speed, seen, state.yaw, state.yaw_rate, position)
        outcome = hike.referee.update(now)
        return Outcome.TIMED_OUT if elapsed >= TIME_LIMIT and outcome is Outcome.PENDING else outcome

    def _go_on(self, index: int, state: VehicleState, time: float) -> str:
        """The episode's outcome, after a target was passed."""
        hike, passed = self._hikes[index], self.waypoints[index][-1]
        passed.outcome, passed.ended_at = PASSED, time
        if len(self.waypoints[index]) == self.length:
            return PASSED
        if self.settings.next_in_sight:
            target = hike.upcoming.pop(0) if hike.upcoming else None
        else:
            heading = hike.referee.arrival_heading if isinstance(hike.referee, Judge) else state.yaw
            assert heading is not None
            target = hike.placer.next(np.array(state.position), heading, Colour(passed.colour))
        if target is None:
            return OUT_OF_ROOM
        self._show(index, target, time)
        return PENDING

    def _show(self, index: int, target: Waypoint, time: float) -> None:
        hike, shown = self._hikes[index], self.waypoints[index]
        target.shown_at, hike.centre = time, target.position.tolist()
        shown.append(target)
        hike.referee, hike.shown = self.rules.judge(turn_at(target)), len(shown)
        while len(hike.upcoming) < min(self.settings.next_in_sight, self.length - len(shown)):
            if (planned := hike.placer.planned_after([target, *hike.upcoming][-1])) is None:
                break
            hike.upcoming.append(planned)


def turn_at(target: Waypoint) -> int:
    return Colour(target.colour).turn
