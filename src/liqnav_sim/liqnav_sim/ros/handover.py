"""The pilot's steps from a hover to the policy's flight, in a rehearsal: engage the guard, then select its mode."""

import math
import time
from collections.abc import Callable
from typing import Any

from liqnav_msgs.msg import GuardStatus, VehicleStatus
from std_srvs.srv import Trigger

from liqnav_core.errors import InputError
from liqnav_core.ros.graph import REHEARSAL_ENGAGE
from liqnav_core.ros.node import SettingsNode
from liqnav_sim.ros.outputs import LATEST_FOR_LATECOMERS
from liqnav_sim.sitl.pacing import Rehearsal

INTERVAL = 0.2  # s
LONGEST_WAIT = 30.0  # s from when there is a policy
FLYING = ("passing", "limiting", "fenced", "obstacle", "unseen")


class Handover:
    """Once for each run. After a take-over or a fault, nothing here engages again."""

    def __init__(self, node: SettingsNode[Any], pacer: Rehearsal, release: Callable[[], None]) -> None:
        self._node, self._pacer, self._release = node, pacer, release
        self._engage = node.create_client(Trigger, REHEARSAL_ENGAGE)
        node.create_subscription(GuardStatus, "guard/status", self._on_guard, LATEST_FOR_LATECOMERS)
        node.create_subscription(VehicleStatus, "vehicle/status", self._on_vehicle, 1)
        node.every(INTERVAL, self._proceed)
        self._guard = GuardStatus(reason="the guard has not been heard")
        self.begin()

    def begin(self) -> None:
        self._deadline, self._has_selected, self._refusal = math.inf, False, ""

    def _on_guard(self, status: GuardStatus) -> None:
        self._guard = status

    def _on_vehicle(self, status: VehicleStatus) -> None:
        if self._pacer.waiting and self._has_selected and status.obeying and self._guard.state in FLYING:
            self._release()

    def _on_answer(self, answer: Any) -> None:
        self._refusal = "" if answer.result().success else answer.result().message

    def _proceed(self) -> None:
        if not (self._pacer.waiting and self._node.count_publishers(self._node.resolve_topic_name("policy/cmd_vel"))):
            return
        self._deadline = min(self._deadline, time.monotonic() + LONGEST_WAIT)
        if time.monotonic() > self._deadline:
            raise InputError(f"the policy's flight did not begin: {self._refusal or self._guard.reason}")
        if self._guard.state in FLYING:
            self._has_selected = True
            self._pacer.vehicle.pilot.select("computer")
        elif not self._guard.engaged and self._engage.service_is_ready():
            self._pacer.vehicle.pilot.select("pilot")  # PX4 takes no engage in a failsafe
            self._engage.call_async(Trigger.Request()).add_done_callback(self._on_answer)
