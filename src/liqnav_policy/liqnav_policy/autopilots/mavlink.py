"""PX4 and ArduPilot. Only heartbeats, setpoints and requests to be told are sent: it never arms or changes mode."""

import math
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import all as mav

from liqnav_core.geometry import HOVER, Command, wrap_angle
from liqnav_policy.autopilots.autopilot import COMMON_RATES, LANDED, Autopilot, type_mask
from liqnav_policy.autopilots.backend import VehicleState
from liqnav_policy.autopilots.channels import open_channel
from liqnav_policy.autopilots.motion import Motion, swap_enu_ned
from liqnav_policy.autopilots.setpoints import Setpoint
from liqnav_policy.autopilots.settings import VehicleSettings

HEARTBEAT_INTERVAL = 1.0  # s
PROBE_INTERVAL, DEAF_AFTER = 0.25, 1.0  # s between requests that only test the link, and without an answer to one
UNUSED = (0.0, 0.0, 0.0)


class MavlinkBackend:
    def __init__(self, settings: VehicleSettings) -> None:
        self._settings = settings
        self._channel = open_channel(settings.address)
        self._codec = mav.MAVLink(self._channel, settings.system_id, mav.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._codec.robust_parsing = True
        self._target = settings.system_id, mav.MAV_COMP_ID_AUTOPILOT1
        self._autopilot = Autopilot(settings)
        self._beat_at = self._probed_at = -math.inf
        self._unanswered, self._has_answered = 0, False
        self._restart_at: float | None = None
        self.on_parameter: Callable[[Any], None] = lambda _: None

    def poll(self, now: float) -> tuple[VehicleState, Motion | None]:
        for data in self._channel.read(now):
            for message in self._codec.parse_buffer(data) or ():
                if self._autopilot.receive(message, now):
                    self._channel.answer_last_sender()
                elif self._is_an_answer(message):
                    self._unanswered, self._has_answered = 0, True
                elif message.get_msgId() == mav.MAVLINK_MSG_ID_PARAM_VALUE and self._is_from_autopilot(message):
                    self.on_parameter(message)
        self._keep_up_link(now)
        state, motion = self._autopilot.poll(now)
        if not state.connected and (cause := self._channel.fault or self._autopilot.stranger):
            state = state._replace(detail=f"{state.detail}: {cause}")
        elif state.connected and self._has_answered and self._unanswered > DEAF_AFTER / PROBE_INTERVAL:
            # ArduPilot would wait in GUIDED, and fly on whenever it heard setpoints again.
            state = state._replace(doubt="it does not hear this computer")
        return state, motion

    def send(self, command: Command | None, motion: Motion | None, now: float) -> None:
        if setpoint := self._autopilot.setpoint(command, motion, now):
            self._codec.send(self._encode(setpoint, now))

    def request_parameter(self, name: str) -> None:
        """`on_parameter` gets the answer."""
        self._codec.param_request_read_send(*self._target, name.encode(), -1)

    def hover_packet(self) -> bytes:
        return self._encode(Setpoint(HOVER), 0.0).pack(self._codec)

    def close(self) -> None:
        self._channel.close()

    def _encode(self, setpoint: Setpoint, now: float) -> Any:
        forward, left, up, yaw_rate = setpoint.command
        return self._codec.set_position_target_local_ned_encode(
            int(now * 1000) % 2**32,
            *self._target,
            mav.MAV_FRAME_LOCAL_NED if setpoint.position else mav.MAV_FRAME_BODY_NED,
            type_mask(setpoint),
            *swap_enu_ned(setpoint.position or UNUSED),
            *(swap_enu_ned(setpoint.velocity) if setpoint.velocity else (forward, -left, -up)),
            *UNUSED,
            yaw=0.0 if setpoint.yaw is None else wrap_angle(math.pi / 2 - setpoint.yaw),
            yaw_rate=-yaw_rate,
        )

    def _keep_up_link(self, now: float) -> None:
        silent = self._autopilot.watch.is_silent(now)
        if self._restart_at is None or not silent:
            self._restart_at = now + self._settings.heartbeat_timeout
        elif now >= self._restart_at:
            self._restart_at = None
            self._channel.restart()
        if now - self._beat_at >= HEARTBEAT_INTERVAL:
            self._beat_at = now
            self._codec.heartbeat_send(
                mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE
            )
        if not silent:
            for kind, rate in self._autopilot.rates_to_request(now).items():
                self._request(kind, rate)
            if now - self._probed_at >= PROBE_INTERVAL:
                self._probed_at, self._unanswered = now, self._unanswered + 1
                self._request(LANDED, COMMON_RATES[LANDED])

    def _request(self, kind: int, rate: float) -> None:
        self._codec.command_long_send(
            *self._target, mav.MAV_CMD_SET_MESSAGE_INTERVAL, 0, kind, 1e6 / rate, 0, 0, 0, 0, 0
        )

    def _is_from_autopilot(self, message: Any) -> bool:
        return (message.get_srcSystem(), message.get_srcComponent()) == self._target

    def _is_an_answer(self, message: Any) -> bool:
        return (
            message.get_msgId() == mav.MAVLINK_MSG_ID_COMMAND_ACK
            and self._is_from_autopilot(message)
            and message.command == mav.MAV_CMD_SET_MESSAGE_INTERVAL
            and message.target_component in (0, mav.MAV_COMP_ID_ONBOARD_COMPUTER)
        )
