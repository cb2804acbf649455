"""PX4 and ArduPilot. Only heartbeats, setpoints and requests for telemetry are sent: it never arms or changes mode."""

import math
from typing import Any

from pymavlink import mavutil
from pymavlink.dialects.v20 import common as mav

from liqnav_core.geometry import Command
from liqnav_policy.vehicles.backend import VehicleState
from liqnav_policy.vehicles.channels import open_channel
from liqnav_policy.vehicles.link_watch import LinkWatch
from liqnav_policy.vehicles.motion import Motion
from liqnav_policy.vehicles.settings import VehicleSettings

HEARTBEAT_INTERVAL = 1.0  # s
REQUEST_INTERVAL = 2.0  # s
# Per second. A quicker heartbeat shows a change of mode sooner.
TELEMETRY_RATES = {
    mav.MAVLINK_MSG_ID_HEARTBEAT: 5,
    mav.MAVLINK_MSG_ID_ATTITUDE: 20,
    mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED: 20,
}
VELOCITY_AND_YAW_RATE = 0b0101_1100_0111  # a set bit ignores a field: position, acceleration and yaw
AUTOPILOTS = {mav.MAV_AUTOPILOT_PX4: "px4", mav.MAV_AUTOPILOT_ARDUPILOTMEGA: "ardupilot"}
PX4_OFFBOARD, COPTER_GUIDED = 6, 4


class MavlinkBackend:
    def __init__(self, settings: VehicleSettings) -> None:
        self._settings = settings
        self._channel = open_channel(settings.address)
        self._codec = mav.MAVLink(self._channel, settings.system_id, mav.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._codec.robust_parsing = True
        self._target = settings.system_id, mav.MAV_COMP_ID_AUTOPILOT1
        self._watch = LinkWatch(settings)
        self._state = VehicleState()
        self._stranger = ""  # an autopilot that was heard but is not the one in the settings
        self._attitude: Any = None
        self._motion: Motion | None = None
        self._counts = dict.fromkeys(TELEMETRY_RATES, 0)
        self._beat_at = self._requested_at = -math.inf
        self._restart_at: float | None = None

    def poll(self, now: float) -> tuple[VehicleState, Motion | None]:
        for data in self._channel.read(now):
            for message in self._codec.parse_buffer(data) or ():
                self._receive(message, now)
        self._keep_up_link(now)
        motion, self._motion = self._motion, None
        if problem := self._watch.problem(now):
            cause = self._channel.fault or self._stranger
            return VehicleState(detail=f"{problem}: {cause}" if cause else problem), None
        return self._state, motion

    def send(self, setpoint: Command | None, now: float) -> None:
        if setpoint is None:
            return
        unused = (0.0, 0.0, 0.0)
        self._codec.set_position_target_local_ned_send(
            int(now * 1000) % 2**32,
            *self._target,
            mav.MAV_FRAME_BODY_NED,
            VELOCITY_AND_YAW_RATE,
            *unused,
            setpoint.forward,
            -setpoint.left,
            -setpoint.up,
            *unused,
            yaw=0.0,
            yaw_rate=-setpoint.yaw_rate,
        )

    def close(self) -> None:
        self._channel.close()

    def _receive(self, message: Any, now: float) -> None:
        kind = message.get_msgId()
        if kind not in TELEMETRY_RATES or message.get_srcComponent() != mav.MAV_COMP_ID_AUTOPILOT1:
            return
        if kind == mav.MAVLINK_MSG_ID_HEARTBEAT:
            self._receive_heartbeat(message, now)
        elif message.get_srcSystem() == self._settings.system_id:
            self._counts[kind] += 1
            if kind == mav.MAVLINK_MSG_ID_ATTITUDE:
                self._attitude = message
                self._watch.telemetry(now)
            elif self._attitude is not None:
                self._motion = _motion(message, self._attitude)

    def _receive_heartbeat(self, heartbeat: Any, now: float) -> None:
        if heartbeat.autopilot == mav.MAV_AUTOPILOT_INVALID:
            return
        system, autopilot = heartbeat.get_srcSystem(), AUTOPILOTS.get(heartbeat.autopilot, "an unknown autopilot")
        if (system, autopilot) != (self._settings.system_id, self._settings.backend):
            self._stranger = f"heard {autopilot} as system {system}; check backend and system_id"
            return
        if self._watch.is_silent(now):
            self._attitude, self._requested_at = None, -math.inf
        self._stranger = ""
        self._counts[mav.MAVLINK_MSG_ID_HEARTBEAT] += 1
        self._watch.heartbeat(now)
        self._channel.answer_last_sender()
        armed = bool(heartbeat.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
        self._state = VehicleState.heard(armed, mavutil.mode_string_v10(heartbeat), _obstacle(heartbeat))

    def _keep_up_link(self, now: float) -> None:
        silent = self._watch.is_silent(now)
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
        if not silent and now - self._requested_at >= REQUEST_INTERVAL:
            self._request_missing_telemetry(now)

    def _request_missing_telemetry(self, now: float) -> None:
        """Again and again, since a request can be lost and a ground station can lower the rates."""
        for kind, rate in TELEMETRY_RATES.items():
            if self._counts[kind] < rate * (now - self._requested_at) / 2:
                command = mav.MAV_CMD_SET_MESSAGE_INTERVAL
                self._codec.command_long_send(*self._target, command, 0, kind, 1e6 / rate, 0, 0, 0, 0, 0)
            self._counts[kind] = 0
        self._requested_at = now


def _obstacle(heartbeat: Any) -> str:
    if heartbeat.autopilot == mav.MAV_AUTOPILOT_PX4:
        return "" if heartbeat.custom_mode >> 16 & 0xFF == PX4_OFFBOARD else "not in OFFBOARD mode"
    # Mode numbers differ between ArduPilot's vehicles: a plane's 4 is ACRO.
    if mavutil.mode_mapping_bynumber(heartbeat.type) != mavutil.mode_mapping_acm:
        return "not a copter"
    return "" if heartbeat.custom_mode == COPTER_GUIDED else "not in GUIDED mode"


def _motion(position: Any, attitude: Any) -> Motion:
    return Motion.from_ned(
        (position.x, position.y, position.z),
        (attitude.roll, attitude.pitch, attitude.yaw),
        (position.vx, position.vy, position.vz),
        (attitude.rollspeed, attitude.pitchspeed, attitude.yawspeed),
    )
