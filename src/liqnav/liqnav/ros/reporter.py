"""A node that prints a flight's odometry, commands and status as lines of JSON, for a parent that has no ROS in it."""

import json
import sys
from typing import Any

from geometry_msgs.msg import TwistStamped
from liqnav_msgs.msg import AdaptationStatus, HikeStatus
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from liqnav_core.ros.messages import to_command, to_nanoseconds
from liqnav_core.ros.process import run_node

BACKLOG = 5000


class ReporterNode(Node):
    def __init__(self) -> None:
        super().__init__("reporter")
        self.create_subscription(Odometry, "odom", self._on_odometry, BACKLOG)
        self.create_subscription(TwistStamped, "cmd_vel", self._on_command, BACKLOG)
        latest = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(HikeStatus, "hike/status", self._on_status, latest)
        self.create_subscription(AdaptationStatus, "adaptation/status", self._on_adaptation, latest)

    def _on_adaptation(self, message: AdaptationStatus) -> None:
        fields = message.get_fields_and_field_types()
        _report(adaptation={name: getattr(message, name) for name in fields if name != "header"})

    def _on_command(self, message: TwistStamped) -> None:
        _report(stamp=to_nanoseconds(message.header.stamp), command=to_command(message))

    def _on_odometry(self, message: Odometry) -> None:
        at, turned = message.pose.pose.position, message.pose.pose.orientation
        pose = [at.x, at.y, at.z, turned.x, turned.y, turned.z, turned.w]
        _report(stamp=to_nanoseconds(message.header.stamp), pose=pose)

    def _on_status(self, message: HikeStatus) -> None:
        checkpoints = [
            [[c.position.x, c.position.y, c.position.z], c.colour, c.facing, c.shown_at, c.ended_at, c.outcome]
            for c in message.checkpoints
        ]
        _report(
            stamp=to_nanoseconds(message.header.stamp),
            started=to_nanoseconds(message.started),
            state=message.state,
            passed=message.passed,
            checkpoints=checkpoints,
            simulators=self.count_publishers(self.resolve_topic_name("hike/status")),
        )


def _report(**event: Any) -> None:
    print(json.dumps(event), flush=True)


if __name__ == "__main__":
    sys.exit(run_node("reporter", "liqnav.ros.reporter:ReporterNode"))
