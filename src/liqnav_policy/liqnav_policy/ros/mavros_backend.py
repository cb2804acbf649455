"""PX4 or ArduPilot through MAVROS."""

import time

from mavros_msgs.msg import PositionTarget, State
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from liqnav_core.geometry import Command
from liqnav_policy.ros.fields import wxyz, xyz
from liqnav_policy.vehicles.backend import VehicleState
from liqnav_policy.vehicles.link_watch import LinkWatch
from liqnav_policy.vehicles.motion import Motion
from liqnav_policy.vehicles.settings import VehicleSettings
from liqnav_policy.vehicles.states import mavros_state

IGNORED_FIELDS = ("PX", "PY", "PZ", "AFX", "AFY", "AFZ", "YAW")


class MavrosBackend:
    """Raw setpoints each name their frame. On setpoint_velocity, forward means east unless MAVROS is set otherwise."""

    def __init__(self, node: Node, settings: VehicleSettings) -> None:
        self._clock, self._watch = node.get_clock(), LinkWatch(settings)
        self._state = VehicleState()
        self._motion: Motion | None = None
        self._mask = sum(getattr(PositionTarget, f"IGNORE_{field}") for field in IGNORED_FIELDS)
        name = settings.address
        self._setpoints = node.create_publisher(PositionTarget, f"{name}/setpoint_raw/local", 1)
        node.create_subscription(State, f"{name}/state", self._on_state, qos_profile_sensor_data)
        node.create_subscription(Odometry, f"{name}/local_position/odom", self._on_odometry, qos_profile_sensor_data)

    def poll(self, now: float) -> tuple[VehicleState, Motion | None]:
        motion, self._motion = self._motion, None
        problem = self._watch.problem(now)
        return (VehicleState(detail=problem), None) if problem else (self._state, motion)

    def send(self, setpoint: Command | None, now: float) -> None:
        if setpoint is None:
            return
        target = PositionTarget(coordinate_frame=PositionTarget.FRAME_BODY_NED, type_mask=self._mask)
        target.header.stamp = self._clock.now().to_msg()
        # Despite the frame's name, MAVROS takes FLU and converts it.
        target.velocity.x, target.velocity.y, target.velocity.z, target.yaw_rate = map(float, setpoint)
        self._setpoints.publish(target)

    def close(self) -> None:
        """The node owns the topics."""

    def _on_state(self, message: State) -> None:
        self._watch.heartbeat(time.monotonic())
        self._state = mavros_state(message.connected, message.armed, message.mode)

    def _on_odometry(self, message: Odometry) -> None:
        self._watch.telemetry(time.monotonic())
        pose, twist = message.pose.pose, message.twist.twist
        self._motion = Motion(xyz(pose.position), wxyz(pose.orientation), xyz(twist.linear), xyz(twist.angular))
