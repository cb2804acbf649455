"""policy/cmd_vel in, cmd_vel out, with its reasons on /diagnostics."""

import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import TwistStamped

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
        self._guard = Guard(self.settings)
        self._reported = self._guard.state
        self._commands = self.create_publisher(TwistStamped, "cmd_vel", 10)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_subscription(TwistStamped, "policy/cmd_vel", self._on_command, 10)
        self.every(WATCH_INTERVAL, self._watch)
        self.every(REPORT_INTERVAL, self._report)

    def _on_command(self, message: TwistStamped) -> None:
        stamp = to_nanoseconds(message.header.stamp)
        age = (self.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else 0.0
        command = self._guard.accept(to_command(message), time.monotonic(), age)
        self._commands.publish(to_twist(command, message.header.stamp))
        self._report_change()

    def _watch(self) -> None:
        command = self._guard.output(time.monotonic())
        if self._guard.state is GuardState.STALE:
            self._commands.publish(to_twist(command, self.get_clock().now().to_msg()))
        self._report_change()

    def _report_change(self) -> None:
        before, self._reported = self._reported, self._guard.state
        if before is self._reported:
            return
        if self._reported.hovering:
            self.get_logger().warning(self._reported.value)
        elif before.hovering:
            self.get_logger().info(self._reported.value)
        self._report()

    def _report(self) -> None:
        state = self._guard.state
        level = DiagnosticStatus.OK if state is GuardState.PASSING else DiagnosticStatus.WARN
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if state.hovering else level,
            name=self.get_fully_qualified_name(),
            message=state.value,
            values=[KeyValue(key="timeout", value=f"{self._guard.timeout:.3f}")],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
