"""policy/cmd_vel in, cmd_vel out, with its reasons on guard/status and /diagnostics."""

import math
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import TwistStamped
from liqnav_msgs.msg import GuardStatus, VehicleStatus
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER
from liqnav_core.ros.messages import to_command, to_nanoseconds, to_twist
from liqnav_core.ros.node import SettingsNode
from liqnav_policy.guard import Guard, GuardState
from liqnav_policy.settings import GuardSettings, guard_settings

WATCH_INTERVAL = 0.02  # s
REPORT_INTERVAL = 1.0


class GuardNode(SettingsNode[GuardSettings]):
    """Time-outs run on the machine's own clock, so they still fire when /clock stops."""

    def __init__(self) -> None:
        super().__init__("guard", guard_settings())
        self._guard = guard = Guard(self.settings)
        self._reported = guard.state
        self._commands = self.create_publisher(TwistStamped, "cmd_vel", 10)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        latest = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._status = self.create_publisher(GuardStatus, "guard/status", latest)
        self.create_subscription(TwistStamped, "policy/cmd_vel", self._on_command, 10)
        self.create_subscription(
            Bool, "pilot/override", lambda on: guard.note_override(on.data), qos_profile_sensor_data
        )
        self.create_subscription(
            VehicleStatus, "vehicle/status", lambda s: guard.note_vehicle(s.connected, s.obeying), 10
        )
        if self.settings.fence:
            self.create_subscription(Odometry, "odom", self._on_odometry, qos_profile_sensor_data)
        self.create_service(Trigger, "guard/engage", self._on_engage)
        self.create_service(Trigger, "guard/stop", self._on_stop)
        self.every(WATCH_INTERVAL, self._watch)
        self._deadline = self.every(guard.timeout, self._watch)  # fires at the time-out, not up to a watch later
        self.every(REPORT_INTERVAL, self._report)
        if not guard.engaged:
            self.get_logger().info(guard.reason)

    def destroy_node(self) -> None:
        if self._guard.state.flying and not self.settings.lockstep:
            self._commands.publish(to_twist(HOVER, self.get_clock().now().to_msg()))
        super().destroy_node()

    def _on_command(self, message: TwistStamped) -> None:
        stamp = to_nanoseconds(message.header.stamp)
        age = (self.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else 0.0
        command = self._guard.accept(to_command(message), time.monotonic(), age)
        if not self._guard.state.silent:
            self._commands.publish(to_twist(command, message.header.stamp))
        self._deadline.timer_period_ns = round(self._guard.timeout * 1e9)
        self._deadline.reset()
        self._report_change()

    def _on_odometry(self, message: Odometry) -> None:
        at, q = message.pose.pose.position, message.pose.pose.orientation
        yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z)
        if any((q.w, q.x, q.y, q.z)):
            self._guard.fence.locate((at.x, at.y, at.z), yaw, time.monotonic())

    def _on_engage(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            self._guard.engage(time.monotonic())
        except InputError as error:
            response.message = str(error)
            return response
        return self._confirm(response)

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._guard.stop()
        return self._confirm(response)

    def _confirm(self, response: Trigger.Response) -> Trigger.Response:
        self._watch()
        response.success, response.message = True, self._guard.reason
        return response

    def _watch(self) -> None:
        command, state = self._guard.output(time.monotonic()), self._guard.state
        if not self.settings.lockstep and (state.hovering or (state.flying and self.settings.streams)):
            self._commands.publish(to_twist(command, self.get_clock().now().to_msg()))
        self._report_change()

    def _report_change(self) -> None:
        before, self._reported = self._reported, self._guard.state
        if before is self._reported:
            return
        if not self._reported.flying:
            self.get_logger().warning(self._guard.reason)
        elif not before.flying and before is not GuardState.WAITING:
            self.get_logger().info(self._guard.reason)
        self._report()

    def _report(self) -> None:
        guard, state = self._guard, self._guard.state
        report = GuardStatus(
            state=state.name.lower(), reason=guard.reason, engaged=guard.engaged, timeout=guard.timeout
        )
        report.header.stamp = self.get_clock().now().to_msg()
        self._status.publish(report)
        level = DiagnosticStatus.OK if state is GuardState.PASSING else DiagnosticStatus.WARN
        health = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if state.hovering or state is GuardState.HANDED_OVER else level,
            name=self.get_fully_qualified_name(),
            message=guard.reason,
            values=[KeyValue(key="timeout", value=f"{guard.timeout:.3f}")],
        )
        self._diagnostics.publish(DiagnosticArray(header=report.header, status=[health]))
