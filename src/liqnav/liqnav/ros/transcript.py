"""A flight put together again from the reporter's events. Topics overtake one another, so it goes by their stamps."""

import bisect
import math
from typing import Any

import numpy as np

from liqnav.flight import FlightLog, Moment
from liqnav.steering import Leg
from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command
from liqnav_sim.tasks.episodes import PENDING, Episode, EpisodeState
from liqnav_sim.tasks.task import Waypoint
from liqnav_sim.timing import TICK_RATE
from liqnav_sim.vehicle.state import VehicleState, in_world

Event = dict[str, Any]

UNDER_WAY = ("waiting", EpisodeState.FLYING)


class Transcript:
    def __init__(self) -> None:
        self._truths: dict[int, list[list[float]]] = {}
        self._estimates: list[tuple[int, list[list[float]]]] = []
        self._commanded_at, self._commands = [-1], [HOVER]
        self._status: Event = {}
        self._navigation: list[Event] = []
        self._legs: list[tuple[int, Leg]] = []

    @property
    def has_begun(self) -> bool:
        return bool(self._truths and self._status)

    @property
    def has_ended(self) -> bool:
        return self._status["status"] not in UNDER_WAY and self._status["stamp"] in self._truths

    def add(self, event: Event) -> None:
        stamp = event["stamp"]
        if "truth" in event:
            self._truths[stamp] = event["truth"]
        elif "estimate" in event:
            bisect.insort(self._estimates, (stamp, event["estimate"]))
        elif "command" in event:
            self._commanded_at.append(max(stamp, self._commanded_at[-1]))
            self._commands.append(Command(*event["command"]))
        elif "goal" in event or "plan" in event:
            bisect.insort(self._navigation, event, key=lambda each: each["stamp"])
            self._legs = _legs(self._navigation)
        elif event["simulators"] > 1:
            raise InputError("another simulator is using these topics; stop it, or set ROS_DOMAIN_ID or --namespace")
        elif not self._status or self._status["status"] in UNDER_WAY:
            self._status = event

    def latest(self) -> Moment:
        moment = self._moment(stamp := next(reversed(self._truths)))
        return moment._replace(leg=next((leg for since, leg in reversed(self._legs) if since <= stamp), None))

    def episode(self, seconds: float = math.inf) -> Episode:
        """As it stood at that time."""
        status, ended_at = self._status, self._seconds(self._status["stamp"])
        waypoints = [
            Waypoint(
                np.array(position), colour, facing, shown_at, *((ended, outcome) if ended <= seconds + 1e-6 else ())
            )
            for position, colour, facing, shown_at, ended, outcome in status["waypoints"]
            if shown_at <= seconds + 1e-6
        ]
        if status["status"] in UNDER_WAY or seconds < ended_at:
            return Episode(status["length"], waypoints, status["metrics"], EpisodeState.FLYING, PENDING)
        state = EpisodeState(status["status"])
        return Episode(status["length"], waypoints, status["metrics"], state, status["outcome"], ended_at)

    def log(self) -> FlightLog:
        first, last = self._status["started"], math.inf if self.episode().flying else self._status["stamp"]
        stamps = [stamp for stamp in sorted(self._truths) if first <= stamp <= last]
        stamps = stamps[-1:] if self._status["status"] == "waiting" else stamps
        legs = [leg._replace(time=self._seconds(stamp)) for stamp, leg in self._legs if stamp <= last]
        return FlightLog.from_rows(self.episode(), [self._moment(stamp).row() for stamp in stamps], legs)

    def _seconds(self, stamp: int) -> float:
        """Stamps are ticks, cut to whole nanoseconds."""
        ticks = round((stamp - self._status["started"]) * TICK_RATE / 1e9)
        return 0.0 if self._status["status"] == "waiting" else max(ticks, 0) / TICK_RATE

    def _moment(self, stamp: int) -> Moment:
        command, truth = self._commands[bisect.bisect_left(self._commanded_at, stamp) - 1], self._truths[stamp]
        known = bisect.bisect_right(self._estimates, stamp, key=lambda each: each[0])  # an autopilot has its own stamps
        estimate = self._estimates[known - 1][1] if known else truth
        return Moment(self._seconds(stamp), _state(truth), command, _state(estimate))


def _legs(events: list[Event]) -> list[tuple[int, Leg]]:
    """One for each stamp at which the goal or the plan changed."""
    leg, legs = Leg(0.0, None), dict[int, Leg]()
    for event in events:
        if "plan" in event:
            leg = leg._replace(route=np.array(event["plan"]) if event["plan"] else None)
        else:
            leg = leg._replace(goal=np.array(event["goal"]) if event["goal"] else None, note=event["note"])
        legs[event["stamp"]] = leg
    return list(legs.items())


def _state(odometry: list[list[float]]) -> VehicleState:
    state = VehicleState.of(*odometry)
    return state._replace(velocity=in_world(state.axes, state.velocity))  # Odometry has it in the body frame
