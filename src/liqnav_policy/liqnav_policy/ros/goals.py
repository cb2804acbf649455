"""The policy node's navigator: goals and the map in, navigation/status and plan out."""

import math
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from liqnav_msgs.msg import Fence, SceneMap
from nav_msgs.msg import Path as PathMessage
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose, Vector3
from liqnav_core.ros.messages import to_nanoseconds, to_stamp
from liqnav_core.ros.node import SettingsNode
from liqnav_policy.autopilots.motion import quaternion_yaw
from liqnav_policy.navigation.anchor import Anchor
from liqnav_policy.navigation.bounds import Bounds
from liqnav_policy.navigation.navigator import MAP_FRAMES, Depth, Navigator
from liqnav_policy.navigation.trips import Trip
from liqnav_policy.pilot import MAX_GAP
from liqnav_policy.readings import Motion
from liqnav_policy.ros.fields import wxyz, xyz
from liqnav_policy.ros.navigate_server import to_point
from liqnav_policy.ros.publishers import PublisherWatch
from liqnav_policy.ros.trip_reports import TripReports
from liqnav_policy.settings import PolicySettings

if TYPE_CHECKING:
    from liqnav_core.distance_grid import DistanceGrid

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
GOALS_REMEMBERED = 100


class Goals(TripReports):
    def __init__(self, node: SettingsNode[PolicySettings], wake: Callable[[], None]) -> None:
        self._navigator, self._goal_stamp_ns, settings = Navigator(), 0, node.settings
        super().__init__(node, self._navigator, wake)
        self._anchor: Anchor | None = None
        self._heard = deque[tuple[int, str, Vector3]](maxlen=GOALS_REMEMBERED)
        self._drawn: Floats | None = None
        self._plans = node.create_publisher(PathMessage, "plan", LATCHED)
        node.create_subscription(PoseStamped, "goal_pose", self._on_goal, 10)
        node.create_subscription(Fence, "guard/fence", self._on_fence, LATCHED)
        if settings.simulated_map:
            node.create_subscription(SceneMap, "scene/map", self._on_map, LATCHED)
        elif settings.map:
            self._open_map()
        elif settings.start:
            raise InputError("start: it is a place in a map, so it needs `map`")

    def awaited(self, stamp_ns: int) -> str:
        if self._settings.simulated_map and not self._navigator.planner:
            return "the simulator's map"
        # After a reset, the new run's first frame may overtake its goal.
        last_ns = max(to_nanoseconds(self._header.stamp), self._goal_stamp_ns)
        is_old = self._settings.lockstep and self._header.frame_id and stamp_ns - last_ns > MAX_GAP * 1e9
        return "a goal" if is_old or not self._has_orders else ""

    def note_odometry(self, motion: Motion, stamp_ns: int) -> None:
        if self._anchor:
            self._anchor.note_odometry(motion, stamp_ns)
            if self._odometry.has_newcomer():
                self._anchor.lose("the odometry has restarted")

    def aim(self, motion: Motion, stamp_ns: int, depth: Depth | None) -> Floats | None:
        self._header = Header(stamp=to_stamp(stamp_ns), frame_id=motion.frame)
        self._expire()
        self._report(aim := self._navigator.aim(motion, stamp_ns, depth), always=True)
        self._server.give_feedback(self._header, motion)
        return aim

    def _open_map(self) -> None:
        from liqnav_core.map_file import read_map

        settings, start = self._settings, self._settings.start
        self._plan_in(read_map(Path(settings.map).expanduser()), settings.radius)
        marker = Path(settings.start_marker) if settings.start_marker else None
        self._anchor = Anchor(self._navigator, Pose.level(start[:3], math.radians(start[3])) if start else None, marker)
        self._odometry = PublisherWatch(self._node, self._node.resolve_topic_name(settings.odom))
        self._node.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose, 10)

    def _on_map(self, message: SceneMap) -> None:
        from liqnav_core.map_file import parse_map

        self._plan_in(parse_map(bytes(message.data), "scene/map"), message.radius)
        self._navigator.move_map(Pose(), "the simulator has restarted")
        self._wake()

    def _plan_in(self, grid: "DistanceGrid", radius: float) -> None:
        from liqnav_policy.navigation.planner import BackgroundPlanner, Planner

        self._navigator.planner = (Planner if self._settings.lockstep else BackgroundPlanner)(grid, radius)

    def _on_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        assert self._anchor
        pose, frame = message.pose.pose, message.header.frame_id
        try:
            if frame not in ("", *MAP_FRAMES):
                raise InputError(f"it is in frame {frame}, and must be in map")
            if not (any(turn := wxyz(pose.orientation)) and np.isfinite(turn).all()):
                raise InputError("its orientation is no rotation")
            self._anchor.place(Pose.level(xyz(pose.position), quaternion_yaw(turn)))
        except InputError as error:
            self._node.get_logger().error(f"initialpose: {error}")
        else:
            self._node.get_logger().info("the vehicle has been placed in the map")
        self._report()

    def _on_goal(self, message: PoseStamped) -> None:
        """A message that comes again changes nothing, and nor does a stream of the goal that is under way."""
        trip, point, frame = self._navigator.trip, xyz(message.pose.position), message.header.frame_id
        self._goal_stamp_ns = stamp_ns = to_nanoseconds(message.header.stamp)
        is_repeat = stamp_ns and (stamp_ns, frame, point) in self._heard
        is_under_way = trip and trip.state.under_way and trip.frame == frame and np.array_equal(trip.point, point)
        self._heard.extend([] if is_repeat else [(stamp_ns, frame, point)])
        if is_repeat or (is_under_way and not self._settings.lockstep):  # a lockstep run begins afresh, to repeat
            self._wake()
        else:
            self._navigator.go(point, frame)
            self._on_new_goal()

    def _on_fence(self, fence: Fence) -> None:
        self._navigator.fence = Bounds(xyz(fence.centre), fence.radius, fence.climb, fence.descent)

    def _show(self, trip: Trip) -> None:
        if trip.route is not self._drawn:
            self._drawn, path = trip.route, PathMessage(header=self._header)
            for corner in () if trip.route is None else trip.route:
                path.poses.append(pose := PoseStamped(header=self._header))
                pose.pose.position = to_point(corner)
            self._plans.publish(path)
