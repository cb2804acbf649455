"""The person with the transmitter, and their ground station. It hears only a program that the simulator started."""

import math
from collections import deque
from typing import Any

from pymavlink import mavutil
from pymavlink.dialects.v20 import all as mav

from liqnav_core.geometry import Vector3
from liqnav_sim.sitl.frames import heading, ned, on_the_globe
from liqnav_sim.sitl.mavlink_autopilot import TARGET, MavlinkAutopilot

STICK_INTERVAL, HEARTBEAT_INTERVAL = 0.1, 0.5  # s
RATES = {mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED: 10, mav.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: 5}
POSITION_AND_YAW = 0b1001_1111_1000  # the fields that a setpoint leaves out
WORDS_KEPT = 50


class SafetyPilot:
    def __init__(self, autopilot: MavlinkAutopilot) -> None:
        self.autopilot, self.throttle = autopilot, autopilot.arming_throttle
        self.heartbeat: Any = None
        self.estimate: Vector3 | None = None
        self.is_in_the_air = self._is_aligned = False
        self.origin_at, self._now = math.inf, 0.0
        self.said, self.parameters = deque[str](maxlen=WORDS_KEPT), set[str]()
        self._sticks_at = self._beat_at = -math.inf

    @property
    def is_armed(self) -> bool:
        return bool(self.heartbeat and self.heartbeat.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)

    @property
    def has_origin(self) -> bool:
        return self.origin_at < math.inf

    @property
    def mode(self) -> str:
        """Its name, as of the last heartbeat."""
        return mavutil.mode_string_v10(self.heartbeat) if self.heartbeat else ""

    def is_in(self, mode: str) -> bool:
        number = self.heartbeat.custom_mode if self.heartbeat else -1
        is_px4 = self.heartbeat and self.heartbeat.autopilot == mav.MAV_AUTOPILOT_PX4
        return bool((number >> 16 & 0xFF if is_px4 else number) == self.autopilot.modes[mode])

    def attend(self, now: float) -> None:
        autopilot, station, self._now = self.autopilot, self.autopilot.station, now
        for data in autopilot.pilot_line.read():
            for message in station.parse_buffer(data) or ():
                if (message.get_srcSystem(), message.get_srcComponent()) == TARGET:
                    self._hear(message)
        if now - self._sticks_at >= STICK_INTERVAL:
            self._sticks_at = now
            autopilot.hold_sticks(self.throttle)
        if now - self._beat_at >= HEARTBEAT_INTERVAL:
            self._beat_at = now
            station.heartbeat_send(mav.MAV_TYPE_GCS, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE)

    def set_up(self) -> None:
        """Asks for telemetry, and puts the autopilot's origin at the scene's."""
        for kind, rate in (RATES | {self.autopilot.estimator_report: 2}).items():
            self.autopilot.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, kind, 1e6 / rate)
        if self._is_aligned and not self.has_origin:  # ArduPilot forgets an earlier origin, and then takes no other
            self.autopilot.station.set_gps_global_origin_send(TARGET[0], *on_the_globe((0.0, 0.0, 0.0)))
            self.autopilot.command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN)

    def ask_for(self, parameter: str) -> None:
        self.autopilot.station.param_request_read_send(*TARGET, parameter.encode(), -1)

    def select(self, mode: str) -> None:
        self.autopilot.command(
            mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, self.autopilot.modes[mode]
        )

    def arm(self) -> None:
        """With every one of the autopilot's own checks."""
        self.autopilot.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)

    def fly_to(self, position: Vector3, yaw: float) -> None:
        self.autopilot.station.set_position_target_local_ned_send(
            0, *TARGET, mav.MAV_FRAME_LOCAL_NED, POSITION_AND_YAW, *ned(position), *[0] * 6, heading(yaw), 0
        )

    def _hear(self, message: Any) -> None:
        match message.get_type():
            case "HEARTBEAT":
                self.heartbeat = message
            case "LOCAL_POSITION_NED":
                self.estimate = ned((message.x, message.y, message.z))
            case "EXTENDED_SYS_STATE":
                self.is_in_the_air = message.landed_state == mav.MAV_LANDED_STATE_IN_AIR
            case "ESTIMATOR_STATUS" | "EKF_STATUS_REPORT":
                self._is_aligned = bool(message.flags & mav.ESTIMATOR_ATTITUDE)
            case "GPS_GLOBAL_ORIGIN":
                origin = message.latitude, message.longitude, message.altitude
                if math.dist(origin, on_the_globe((0.0, 0.0, 0.0))) < 20:
                    self.origin_at = min(self.origin_at, self._now)
            case "PARAM_VALUE":
                self.parameters.add(message.param_id)
            case "STATUSTEXT":
                self.said.append(message.text.strip())
