"""A node that prints a flight's odometry, commands and status as lines of JSON, for a parent that has no ROS in it.

It publishes each point that comes on its standard input, as a line of JSON, on goal_pose.
"""

import functools
import json
import math
import sys
import threading
from typing import Any

from geometry_msgs.msg import PoseStamped, TwistStamped
from liqnav_msgs.msg import AdaptationStatus, EpisodeStatus, NavigationStatus
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from liqnav_core.ros.messages import to_command, to_nanoseconds
from liqnav_core.ros.process import run_node

BACKLOG = 5000


class ReporterNode(Node):
    def __init__(self) -> None:
        super().__init__("reporter")
        for name, topic in (("estimate", "odom"), ("truth", "ground_truth/odom")):
            self.create_subscription(Odometry, topic, functools.partial(self._on_odometry, name), BACKLOG)
        self.create_subscription(TwistStamped, "cmd_vel", self._on_command, BACKLOG)
        latest = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(EpisodeStatus, "episode/status", self._on_status, latest)
        self.create_subscription(AdaptationStatus, "adaptation/status", self._on_adaptation, latest)
        self.create_subscription(NavigationStatus, "navigation/status", self._on_navigation, BACKLOG)
        self.create_subscription(Path, "plan", self._on_plan, QoSProfile(depth=BACKLOG, durability=latest.durability))
        self._told: object = None
        threading.Thread(
            target=self._send_goals, args=[self.create_publisher(PoseStamped, "goal_pose", 10)], daemon=True
        ).start()

    def _send_goals(self, publisher: Any) -> None:
        """Unbuffered, since Python cannot end while a thread holds a buffer's lock."""
        with open(0, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                goal = PoseStamped()
                goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = map(float, json.loads(line))
                publisher.publish(goal)

    def _on_navigation(self, message: NavigationStatus) -> None:
        goal = _xyz(message.goal) if all(map(math.isfinite, _xyz(message.goal))) else None
        told, self._told = (
            self._told,
            (goal, note := message.reason if math.isnan(message.aim.x) and not message.place else ""),
        )
        if told != self._told:
            _report(stamp=to_nanoseconds(message.header.stamp), goal=goal, note=note)

    def _on_plan(self, message: Path) -> None:
        _report(stamp=to_nanoseconds(message.header.stamp), plan=[_xyz(each.pose.position) for each in message.poses])

    def _on_adaptation(self, message: AdaptationStatus) -> None:
        fields = message.get_fields_and_field_types()
        _report(adaptation={name: getattr(message, name) for name in fields if name != "header"})

    def _on_command(self, message: TwistStamped) -> None:
        _report(stamp=to_nanoseconds(message.header.stamp), command=to_command(message))

    def _on_odometry(self, name: str, message: Odometry) -> None:
        pose, twist = message.pose.pose, message.twist.twist
        parts = [
            _xyz(pose.position),
            [*_xyz(pose.orientation), pose.orientation.w],
            _xyz(twist.linear),
            _xyz(twist.angular),
        ]
        _report(stamp=to_nanoseconds(message.header.stamp), **{name: parts})

    def _on_status(self, message: EpisodeStatus) -> None:
        _report(
            stamp=to_nanoseconds(message.header.stamp),
            started=to_nanoseconds(message.started),
            status=message.state,
            outcome=message.outcome,
            length=message.length,
            waypoints=[
                [_xyz(w.position), w.colour, w.facing, w.shown_at, w.ended_at, w.outcome] for w in message.waypoints
            ],
            metrics=dict(zip(message.metric_names, message.metric_values, strict=True)),
            simulators=self.count_publishers(self.resolve_topic_name("episode/status")),
        )


def _xyz(message: Any) -> list[float]:
    return [message.x, message.y, message.z]


def _report(**event: Any) -> None:
    print(json.dumps(event), flush=True)


if __name__ == "__main__":
    sys.exit(run_node("reporter", "liqnav.ros.reporter:ReporterNode"))
