"""What PX4's or ArduPilot's MAVLink messages say of it, whether they come directly or through MAVROS."""

import math
from collections import Counter
from typing import Any

from pymavlink import mavutil
from pymavlink.dialects.v20 import all as mav

from liqnav_core.geometry import Command
from liqnav_policy.autopilots.backend import VehicleState
from liqnav_policy.autopilots.estimator import GPS, REPORTS, SENSORS, EstimatorWatch
from liqnav_policy.autopilots.link_watch import LinkWatch
from liqnav_policy.autopilots.motion import Motion
from liqnav_policy.autopilots.setpoints import MavlinkSetpoints, Setpoint
from liqnav_policy.autopilots.settings import VehicleSettings

HEARTBEAT, ATTITUDE, POSITION = 0, mav.MAVLINK_MSG_ID_ATTITUDE, mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED
LANDED, MODE = mav.MAVLINK_MSG_ID_EXTENDED_SYS_STATE, mav.MAVLINK_MSG_ID_CURRENT_MODE
SUMMARY = mav.MAVLINK_MSG_ID_HIGH_LATENCY2
# Per second. PX4's heartbeat is fixed at one, which misses a short take-over, so its mode comes in CURRENT_MODE.
COMMON_RATES = {ATTITUDE: 20, POSITION: 20, LANDED: 10, GPS: 5}
RATES = {"px4": {REPORTS["px4"]: 10, MODE: 20}, "ardupilot": {REPORTS["ardupilot"]: 10, HEARTBEAT: 10, SENSORS: 5}}
SUMMARY_RATE = 10  # before 1.15, only this message shows PX4's mode more often
READ = {*COMMON_RATES, *RATES["px4"], *RATES["ardupilot"], SUMMARY}
REQUEST_INTERVAL = 2.0  # s
STATUS_TIMEOUT = 3.0  # s for which the landed state and the estimator's flags are believed
FAILING_SAFE = 0.5, 2.5  # s after its last setpoint, between which PX4 may have failed safe and not yet said so
AUTOPILOTS = {mav.MAV_AUTOPILOT_PX4: "px4", mav.MAV_AUTOPILOT_ARDUPILOTMEGA: "ardupilot"}
PX4_OFFBOARD, COPTER_GUIDED = 6, 4
NOT_IN_THE_AIR = {
    mav.MAV_LANDED_STATE_ON_GROUND: "on the ground; take off first",
    mav.MAV_LANDED_STATE_TAKEOFF: "taking off",
    mav.MAV_LANDED_STATE_LANDING: "landing",
}
# A set bit ignores a field.
NO_POSITION, NO_VELOCITY, NO_ACCELERATION, NO_YAW, NO_YAW_RATE = 0b111, 0b111 << 3, 0b111 << 6, 1 << 10, 1 << 11


def type_mask(setpoint: Setpoint) -> int:
    if setpoint.yaw is not None:
        return NO_VELOCITY | NO_ACCELERATION | NO_YAW_RATE
    return NO_ACCELERATION | NO_YAW | (NO_POSITION if setpoint.position is None else 0)


class Autopilot:
    def __init__(self, settings: VehicleSettings) -> None:
        self._settings = settings
        self.watch, self._estimator = LinkWatch(settings), EstimatorWatch()
        self.stranger = ""  # an autopilot that was heard but is not the one in the settings
        self._kind = ""
        self._latest: dict[int, tuple[Any, float]] = {}
        self._motion: Motion | None = None
        self._in_our_mode, self._take_overs = False, 0
        self._counts: Counter[int] = Counter()
        self._requested_at, self._asked_for_mode = -math.inf, False
        self._setpoints, self._sent_at = MavlinkSetpoints(), -math.inf

    def receive(self, message: Any, now: float) -> bool:
        """Returns whether it was the autopilot's heartbeat."""
        kind = message.get_msgId()
        if kind not in READ or message.get_srcComponent() != mav.MAV_COMP_ID_AUTOPILOT1:
            return False
        if kind == HEARTBEAT and not self._recognise(message, now):
            return False
        if message.get_srcSystem() != self._settings.system_id or not self._kind:
            return False
        self._counts[kind] += 1
        if kind in (ATTITUDE, POSITION):
            self._receive_estimate(kind, message, now)
        else:
            self._latest[kind] = message, now
        if kind in (HEARTBEAT, MODE) or (kind == SUMMARY and message.custom_mode):
            self._receive_mode(kind, message)
        return kind == HEARTBEAT

    def poll(self, now: float) -> tuple[VehicleState, Motion | None]:
        motion, self._motion = self._motion, None
        if problem := self.watch.problem(now):
            return VehicleState(detail=problem, take_overs=self._take_overs), None
        heartbeat, _ = self._latest[HEARTBEAT]
        armed, ours = bool(heartbeat.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED), self._in_our_mode
        obstacle = "" if ours else f"not in {'OFFBOARD' if self._kind == 'px4' else 'GUIDED'} mode"
        state = VehicleState.heard(armed, mavutil.mode_string_v10(heartbeat), obstacle, self._hazard(heartbeat, now))
        lost = self._estimator_trouble(now)
        return state._replace(doubt=lost or self._doubt(now), take_overs=self._take_overs), None if lost else motion

    def setpoint(self, command: Command | None, motion: Motion | None, now: float) -> Setpoint | None:
        if command is not None:
            self._sent_at = now
        if not self._in_our_mode:  # someone else is moving it
            self._setpoints = MavlinkSetpoints()
        return self._setpoints.setpoint(command, motion, self._kind == "ardupilot", now)

    def rates_to_request(self, now: float) -> dict[int, int]:
        """Again and again, since a request can be lost and a ground station can lower the rates."""
        elapsed = now - self._requested_at
        if elapsed < REQUEST_INTERVAL:
            return {}
        wanted = COMMON_RATES | RATES.get(self._kind, {})
        if self._asked_for_mode and MODE not in self._latest:
            wanted[SUMMARY] = SUMMARY_RATE
        missing = {kind: rate for kind, rate in wanted.items() if self._counts[kind] < rate * elapsed / 2}
        self._requested_at, self._asked_for_mode = now, MODE in wanted
        self._counts.clear()
        return missing

    def _recognise(self, heartbeat: Any, now: float) -> bool:
        if heartbeat.autopilot == mav.MAV_AUTOPILOT_INVALID:
            return False
        system, kind = heartbeat.get_srcSystem(), AUTOPILOTS.get(heartbeat.autopilot, "an unknown autopilot")
        expected = AUTOPILOTS.values() if self._settings.backend == "mavros" else [self._settings.backend]
        if system != self._settings.system_id or kind not in expected:
            self.stranger = f"heard {kind} as system {system}; check backend and system_id"
            return False
        if self.watch.is_silent(now):  # it may have restarted
            self._latest.clear()
            self._requested_at, self._asked_for_mode = -math.inf, False
            self._sent_at = now - FAILING_SAFE[0]  # or this node, in mid-flight
        self._kind, self.stranger = kind, ""
        self.watch.heartbeat(now)
        return True

    def _receive_estimate(self, kind: int, message: Any, now: float) -> None:
        if kind in self._latest and 0 < message.time_boot_ms == self._latest[kind][0].time_boot_ms:
            return  # a repeat is no news
        self._latest[kind] = message, now
        if kind == ATTITUDE:
            self.watch.telemetry(now)
        elif ATTITUDE in self._latest:
            attitude, _ = self._latest[ATTITUDE]
            self._motion = Motion.from_ned(
                (message.x, message.y, message.z),
                (attitude.roll, attitude.pitch, attitude.yaw),
                (message.vx, message.vy, message.vz),
                (attitude.rollspeed, attitude.pitchspeed, attitude.yawspeed),
            )

    def _receive_mode(self, kind: int, message: Any) -> None:
        if self._kind == "px4":
            ours = _is_offboard(message.custom_mode << 16 if kind == SUMMARY else message.custom_mode)
        elif kind == SUMMARY:
            return
        else:
            ours = message.custom_mode == COPTER_GUIDED
        self._take_overs += self._in_our_mode and not ours
        self._in_our_mode = ours
        if kind == MODE:
            self._latest[HEARTBEAT][0].custom_mode = message.custom_mode  # so that its name is up to date too

    def _hazard(self, heartbeat: Any, now: float) -> str:
        # Mode numbers differ between ArduPilot's vehicles: a plane's 4 is ACRO.
        if self._kind == "ardupilot" and mavutil.mode_mapping_bynumber(heartbeat.type) != mavutil.mode_mapping_acm:
            return "not a copter"
        if self._kind == "px4" and not self._in_our_mode and self._is_in_failsafe(heartbeat, now):
            return "in a failsafe, from which setpoints would return it to OFFBOARD; select another mode first"
        landed = self._recent(LANDED, now)
        return NOT_IN_THE_AIR.get(landed.landed_state, "") if landed else ""

    def _is_in_failsafe(self, heartbeat: Any, now: float) -> bool:
        if mode := self._recent(MODE, now):
            return _is_offboard(mode.intended_custom_mode)
        # Without the intended mode, any failsafe may be the one for lost setpoints.
        return heartbeat.system_status == mav.MAV_STATE_CRITICAL

    def _doubt(self, now: float) -> str:
        if not ((landed := self._recent(LANDED, now)) and landed.landed_state):
            return "it has not said that it is in the air"
        unsure = self._kind == "px4" and (self._in_our_mode or not self._recent(MODE, now))
        failing = unsure and FAILING_SAFE[0] <= now - self._sent_at <= FAILING_SAFE[1]
        return "it may be failing safe, since its setpoints have just stopped" if failing else ""

    def _estimator_trouble(self, now: float) -> str:
        report, gps, sensors = (self._recent(kind, now) for kind in (REPORTS[self._kind], GPS, SENSORS))
        return self._estimator.trouble(self._kind, report, gps, sensors, now)

    def _recent(self, kind: int, now: float) -> Any:
        message, heard_at = self._latest.get(kind, (None, now))
        return message if now - heard_at <= STATUS_TIMEOUT else None


def _is_offboard(px4_mode: int) -> bool:
    return px4_mode >> 16 & 0xFF == PX4_OFFBOARD
