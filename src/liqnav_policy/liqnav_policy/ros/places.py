"""The policy node's trips to named places: goal_place and the action in, navigation/status out."""

from collections.abc import Callable

import numpy as np
from std_msgs.msg import Header, String

from liqnav_core.geometry import Command
from liqnav_core.observation import PLACE, Observation
from liqnav_core.ros.messages import to_nanoseconds, to_stamp
from liqnav_core.ros.node import SettingsNode
from liqnav_policy.navigation.place_trips import PlaceTrips
from liqnav_policy.navigation.trips import TripState
from liqnav_policy.pilot import MAX_GAP, Pilot
from liqnav_policy.ros.trip_reports import TripReports
from liqnav_policy.settings import PolicySettings


class Places(TripReports):
    def __init__(self, node: SettingsNode[PolicySettings], pilot: Pilot, wake: Callable[[], None]) -> None:
        self._pilot, self._places, self._was_asked = pilot, PlaceTrips(pilot.policy.declared.places), False
        super().__init__(node, self._places, wake)
        node.create_subscription(String, "goal_place", self._on_place, 10)

    def awaited(self, stamp_ns: int) -> str:
        # After a reset, the new run's first frame may overtake its place.
        is_old = self._settings.lockstep and stamp_ns - to_nanoseconds(self._header.stamp) > MAX_GAP * 1e9
        return "a place" if (is_old and not self._was_asked) or not self._has_orders else ""

    def command(self, observation: Observation, stamp_ns: int) -> Command | None:
        """None while there is nowhere to fly."""
        trip, is_new = self._places.trip, stamp_ns != to_nanoseconds(self._header.stamp)
        self._header, self._was_asked, command = Header(stamp=to_stamp(stamp_ns)), False, None
        self._expire()
        if trip and trip.state is TripState.PENDING:  # it may remember having arrived at the last place
            self._pilot.forget()
        if (number := self._places.wanted()) is not None:
            command = self._pilot.command(observation | {PLACE: np.array(number)}, stamp_ns)
            command = command if self._places.hear(self._pilot.action, self._pilot.dt * is_new) else None
        self._report(always=True)
        self._server.give_feedback(self._header)
        return command

    def _on_place(self, message: String) -> None:
        """A stream of the place that is under way changes nothing."""
        trip, self._was_asked = self._places.trip, True
        if trip and trip.state.under_way and trip.place == message.data:
            self._wake()
        else:
            self._places.go_to(message.data)
            self._on_new_goal()
