"""A bag's odometry, IMU and goals, fed to a policy's readings as the node would have heard them."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from liqnav.bags.decoding import can_decode, stamp_of
from liqnav.bags.topic import Topic, find_topic, look_up
from liqnav_core.errors import InputError
from liqnav_core.observation import GOAL, IMU, ODOMETRY, PLACE, Observation
from liqnav_policy.readings import Readings, numbered_place

LOOK_AHEAD_NS = 500_000_000  # a frame's readings may have been received this long after it
STATUS_TYPE = "liqnav_msgs/msg/NavigationStatus"
TYPES = {
    ODOMETRY: "nav_msgs/msg/Odometry",
    IMU: "sensor_msgs/msg/Imu",
    GOAL: "geometry_msgs/msg/PoseStamped",
    PLACE: "std_msgs/msg/String",
}


class RecordedReadings:
    def __init__(
        self, topics: Collection[Topic], near: str, odom: str, imu: str, inputs: Collection[str], places: Sequence[str]
    ) -> None:
        self._led = GOAL if GOAL in inputs else PLACE  # what the navigator gives
        status, self._places = look_up(topics, "navigation/status", near) if self._led in inputs else None, places
        self._status = status if status and status.type == STATUS_TYPE and can_decode(status) else None
        self._aims: defaultdict[int | None, list[tuple[int, Any]]] = defaultdict(list)
        self._readings = Readings(inputs, places, goals=not self._status)
        inputs = [name for name in inputs if name != self._led or not self._status]
        names = {ODOMETRY: odom, IMU: imu, GOAL: "goal_pose", PLACE: "goal_place"}
        needed = [kind for kind in names if kind in inputs or (kind == ODOMETRY and self._readings.needs_odometry)]
        self.topics = {find_topic(topics, names[kind], near, [TYPES[kind]]): kind for kind in needed}
        self.topics |= {self._status: self._led} if self._status else {}
        self._unread: dict[str, deque[tuple[int, Any]]] = {kind: deque() for kind in needed}
        self._heard: set[str] = set()

    def keep(self, topic: Topic, time_ns: int, content: Any) -> None:
        if topic != self._status:
            self._unread[self.topics[topic]].append((time_ns, content))
        elif math.isfinite(content.aim.x) or (self._led == PLACE and content.state == "flying"):
            self._aims[stamp_of(content)].append((time_ns, content))

    def at(self, stamp_ns: int, time_ns: int) -> Observation:
        """For the frame with this stamp, received at that time. Frames must come in order."""
        for kind, unread in self._unread.items():
            while unread and unread[0][0] <= time_ns + LOOK_AHEAD_NS * (
                kind in (ODOMETRY, IMU) or kind not in self._heard
            ):
                self._hear(kind, unread.popleft()[1])
        if awaited := self._readings.awaited(stamp_ns, exactly=False):
            raise InputError(f"it came before {awaited}")
        return self._readings.at(stamp_ns) | ({self._led: self._aim(stamp_ns, time_ns)} if self._status else {})

    def _aim(self, stamp_ns: int, time_ns: int) -> np.ndarray:
        """What the navigator gave the policy, which with a map is not the goal itself."""
        if stamp_ns not in self._aims:
            raise InputError("the navigator gave the policy nowhere to fly for it")
        status = min(self._aims[stamp_ns], key=lambda each: abs(each[0] - time_ns))[1]
        if self._led == PLACE:
            return np.array(numbered_place(status.place, self._places))
        aim = status.aim
        return self._readings.motion_at(stamp_ns).level.to_local([aim.x, aim.y, aim.z]).astype(np.float32)

    def _hear(self, kind: str, content: Any) -> None:
        self._heard.add(kind)
        if kind == GOAL:
            self._readings.set_goal(content)
        elif kind == PLACE:
            self._readings.set_place(content.data)
        else:
            (self._readings.add_imu if kind == IMU else self._readings.add_odometry)(content, stamp_of(content) or 0)
