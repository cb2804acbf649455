"""Trips to named places, which the policy itself ends."""

import math
from collections.abc import Sequence

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.observation import ARRIVED, LOST
from liqnav_policy.interface import Action
from liqnav_policy.navigation.claims import Claims
from liqnav_policy.navigation.trips import Trip, Trips, TripState
from liqnav_policy.readings import numbered_place

LONGEST_TRIP = 300.0  # s; it may be sure of its pose, and still be held up by what the scan lacked


class PlaceTrips(Trips):
    def __init__(self, places: Sequence[str]) -> None:
        super().__init__()
        self._places, self._number = places, 0
        self._claims, self._seconds = Claims(), 0.0

    def go_to(self, place: str) -> Trip:
        self.end(TripState.REPLACED)
        self.trip = Trip(np.full(3, math.nan), "", LONGEST_TRIP, place=place)
        self._claims, self._seconds = Claims(), 0.0
        try:
            self._number = numbered_place(place, self._places)
        except InputError as error:
            self.end(TripState.REFUSED, str(error))
        return self.trip

    def wanted(self) -> int | None:
        """The policy's `place` for this frame, or None to hover."""
        if not ((trip := self.trip) and trip.state.under_way):
            return None
        trip.state, trip.has_begun = TripState.FLYING, trip.has_begun or self._obeyed
        if not self._obeyed:  # it could not look around, and would soon call itself lost
            trip.detail = "once the guard is engaged"
        return self._number if self._obeyed else None

    def hear(self, action: Action, dt: float) -> bool:
        """The policy's answer to that frame. Returns whether its command is to be flown."""
        assert self.trip
        claim, self._seconds = self._claims.note(action, dt), self._seconds + dt
        self.trip.detail = "it is looking around for something that it knows" * self._claims.is_looking_around
        if claim:
            self.end({ARRIVED: TripState.ARRIVED, LOST: TripState.LOST}[claim])
        elif self._seconds > self.trip.patience:
            self.end(TripState.NO_ROUTE, f"it has not arrived within {self.trip.patience:.0f} s")
        return self.trip.state.under_way
