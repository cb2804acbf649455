"""What goals and places share in the policy node: the action, the guard's word, and navigation/status."""

import time
from collections.abc import Callable

from liqnav_msgs.msg import GuardStatus, NavigationStatus
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from liqnav_core.geometry import Floats
from liqnav_core.ros.node import SettingsNode
from liqnav_policy.navigation.trips import Trip, Trips, TripState
from liqnav_policy.ros.navigate_server import NavigateServer, to_point
from liqnav_policy.settings import PolicySettings

EVERY_CHANGE = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BACKLOG = 1000  # lockstep runs many times faster than real time
WATCH_INTERVAL = 0.5  # s
WARNED_OF = (TripState.REFUSED, TripState.NO_ROUTE, TripState.INTERRUPTED, TripState.BLOCKED, TripState.LOST)


class TripReports:
    """`wake` is called when a frame may have stopped waiting."""

    def __init__(self, node: SettingsNode[PolicySettings], trips: Trips, wake: Callable[[], None]) -> None:
        self._node, self._settings, self._trips, self._wake = node, node.settings, trips, wake
        self._header, self._given_at = Header(), 0.0
        self._told: object = None
        self._status = node.create_publisher(NavigationStatus, "navigation/status", BACKLOG)
        self._server = NavigateServer(node, trips, self._on_new_goal)
        node.create_subscription(GuardStatus, "guard/status", self._on_guard, EVERY_CHANGE)
        node.every(WATCH_INTERVAL, self._expire)

    @property
    def _has_orders(self) -> bool:
        """With no goal it holds an engaged aircraft. A simulator's run begins with the first command, so it waits."""
        return bool(self._trips.trip or (self._trips.engaged and not self._node.get_clock().ros_time_is_active))

    def _on_new_goal(self) -> None:
        self._given_at = time.monotonic()
        self._report()
        self._wake()

    def _on_guard(self, status: GuardStatus) -> None:
        self._expire()
        self._trips.note_engaged(status.engaged, f"the guard is {status.reason}")
        self._report()

    def _expire(self) -> None:
        if not self._node.get_clock().ros_time_is_active:
            self._trips.note_waiting(time.monotonic() - self._given_at)
        self._report()

    def _report(self, aim: Floats | None = None, always: bool = False) -> None:
        """With each frame, and when a trip ends between frames."""
        self._server.settle()
        if not (trip := self._trips.trip):
            return
        told, self._told = self._told, (trip, trip.state)
        if told != self._told and trip.state in WARNED_OF:
            self._node.get_logger().warning(trip.reason)
        elif told != self._told and trip.state is not TripState.PENDING:
            self._node.get_logger().info(trip.reason)
        self._show(trip)
        if always or (told != self._told and not trip.state.has_goal):
            status = NavigationStatus(header=self._header, state=trip.state.name.lower(), reason=trip.reason)
            status.goal, status.aim = to_point(trip.point if trip.goal is None else trip.goal), to_point(aim)
            status.distance, status.plans, status.place = float(trip.distance), trip.plans, trip.place
            self._status.publish(status)

    def _show(self, trip: Trip) -> None:
        """Whatever else there is to publish of it."""
