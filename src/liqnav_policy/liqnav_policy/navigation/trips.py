"""A trip to a point or a place, and the rules by which one begins and ends."""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from liqnav_core.geometry import Floats

LONGEST_WAIT = 30.0  # s


class TripState(str, Enum):
    PENDING = "waiting for a frame and odometry"
    PLANNING = "planning a route"
    FLYING = "flying to the goal"
    BLOCKED = "waiting for the way to open"
    ARRIVED = "holding at the goal"
    REFUSED = "the goal was refused"
    NO_ROUTE = "no route is left"
    LOST = "it is lost, and hovers"
    CANCELLED = "the goal was cancelled"
    REPLACED = "another goal took its place"
    INTERRUPTED = "the goal was dropped"

    @property
    def under_way(self) -> bool:
        return self in (TripState.PENDING, TripState.PLANNING, TripState.FLYING, TripState.BLOCKED)

    @property
    def has_goal(self) -> bool:
        return self.under_way or self is TripState.ARRIVED


@dataclass(eq=False)
class Trip:
    """One goal, and how it stands. All but `point` is in the odometry's frame."""

    point: Floats  # as it was given
    frame: str
    patience: float  # s without coming nearer, after which it gives up when there is no map
    state: TripState = TripState.PENDING
    detail: str = ""
    goal: Floats | None = None
    route: Floats | None = None
    distance: float = math.nan
    plans: int = 0
    place: str = ""  # in place of a point
    has_begun: bool = False  # the vehicle has obeyed on its way

    @property
    def reason(self) -> str:
        return f"{self.state.value}: {self.detail}" if self.detail else self.state.value


class Trips:
    """Whatever ends a trip leaves the vehicle hovering. A trip that is refused also ends the one before.

    Attributes:
        trip: The latest.
        engaged: Whether the guard is, once it has said.
    """

    def __init__(self) -> None:
        self.trip: Trip | None = None
        self.engaged: bool | None = None

    @property
    def _obeyed(self) -> bool:
        return self.engaged is not False

    def go(self, point: ArrayLike, frame: str = "", patience: float = math.inf) -> Trip:
        return self._refused(
            Trip(np.array(point, float), frame, patience), "this policy flies to places, and not to points"
        )

    def go_to(self, place: str) -> Trip:
        trip = Trip(np.full(3, math.nan), "", math.inf, place=place)
        return self._refused(trip, f"this policy flies to points, and knows no place {place!r:.120}")

    def end(self, state: TripState, detail: str = "") -> None:
        if self.trip and self.trip.state.has_goal:
            self.trip.state, self.trip.detail, self.trip.route = state, detail, None

    def note_engaged(self, engaged: bool, reason: str = "") -> None:
        """A goal does not outlive its flight: engaging again must not move the vehicle."""
        if self.engaged and not engaged:
            self.end(TripState.INTERRUPTED, reason)
        if self.trip and not engaged:
            self.trip.has_begun = False
        self.engaged = engaged

    def note_waiting(self, seconds: float) -> None:
        """The goal was given this long ago. One that could not begin must not surprise anybody later."""
        if self.trip and not self.trip.has_begun and seconds > LONGEST_WAIT:
            lacking = "no frame or odometry came" if self._obeyed else "the guard was not engaged"
            self.end(TripState.INTERRUPTED, f"{lacking} within {LONGEST_WAIT:.0f} s")

    def _refused(self, trip: Trip, reason: str) -> Trip:
        self.end(TripState.REPLACED)
        self.trip = trip
        self.end(TripState.REFUSED, reason)
        return trip
