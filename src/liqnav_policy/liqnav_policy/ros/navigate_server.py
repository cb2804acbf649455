"""The navigate action."""

import math
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Point, PointStamped
from liqnav_msgs.action import Navigate
from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Header

from liqnav_policy.navigation.trips import Trip, Trips, TripState
from liqnav_policy.readings import Motion
from liqnav_policy.ros.fields import xyz

PATIENCE = 60.0  # s without coming nearer, with no map; a client is owed a result


class NavigateServer:
    """It accepts every goal, and aborts those that are refused: a rejection cannot carry a reason."""

    def __init__(self, node: Node, navigator: Trips, changed: Callable[[], None]) -> None:
        self._navigator, self._changed = navigator, changed
        self._open: dict[bytes, tuple[Any, Trip, Future]] = {}
        callbacks = {"handle_accepted_callback": self._on_goal, "cancel_callback": self._on_cancel}
        self._server = ActionServer(node, Navigate, "navigate", self._execute, **callbacks)

    def settle(self) -> None:
        """Gives the result of each goal whose trip is over."""
        for _, trip, done in self._open.values():
            if not (trip.state.under_way or done.done()):
                done.set_result(
                    Navigate.Result(outcome=trip.state.name.lower(), reason=trip.reason, distance=float(trip.distance))
                )

    def give_feedback(self, header: Header, motion: Motion | None = None) -> None:
        """By sight alone there is no `motion`, and the figures are NaN."""
        for handle, trip, _ in self._open.values():
            if trip.state.under_way:
                position = PointStamped(header=header, point=to_point(motion and motion.position))
                speed = math.hypot(*motion.velocity) if motion else math.nan
                figures = {"distance": float(trip.distance), "speed": speed, "plans": trip.plans, "reason": trip.reason}
                handle.publish_feedback(Navigate.Feedback(position=position, **figures))

    def _on_goal(self, handle: Any) -> None:
        point, place = handle.request.point, handle.request.place
        trip = (
            self._navigator.go_to(place)
            if place
            else self._navigator.go(xyz(point.point), point.header.frame_id, PATIENCE)
        )
        if not (place or point.header.frame_id or trip.point.any()):
            self._navigator.end(TripState.REFUSED, "it names neither a point nor a place; the origin needs a frame_id")
        self._open[bytes(handle.goal_id.uuid)] = handle, trip, Future()
        handle.execute()
        self._changed()

    def _on_cancel(self, handle: Any) -> CancelResponse:
        if (found := self._open.get(bytes(handle.goal_id.uuid))) and found[1] is self._navigator.trip:
            self._navigator.end(TripState.CANCELLED)
            self._changed()
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Navigate.Result:
        result = await self._open[key := bytes(handle.goal_id.uuid)][2]
        del self._open[key]
        if handle.is_cancel_requested:
            handle.canceled()
        elif result.outcome == TripState.ARRIVED.name.lower():
            handle.succeed()
        else:
            handle.abort()
        return result


def to_point(values: Any) -> Point:
    x, y, z = (math.nan,) * 3 if values is None else map(float, values)
    return Point(x=x, y=y, z=z)
