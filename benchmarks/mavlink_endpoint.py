"""A stand-in for PX4 or ArduPilot, with the habits that make the real ones move unasked, and a lagging airframe.

It keeps its state as they do, in north, east and down. It fails on any message but a heartbeat, a setpoint or a
request to be told something, such as one that arms. The tests hold it to recordings of the real ones.
"""

import math
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

import mavlink_packets as mav
from liqnav_core.geometry import Floats, wrap_angle, yaw_rotation

SET_MESSAGE_INTERVAL, ONBOARD_CONTROLLER = 511, 18
LOCAL_NED, BODY_NED = 1, 8
ON_GROUND, IN_AIR, TAKEOFF = 1, 2, 3
AUTOPILOTS = {"px4": 12, "ardupilot": 3}
MODES = {
    "px4": {"pilot": 3 << 16, "computer": 6 << 16, "failsafe": 3 << 16},
    "ardupilot": {"pilot": 5, "computer": 4},
}
COMMON = (mav.ATTITUDE, mav.LOCAL_POSITION_NED, mav.EXTENDED_SYS_STATE, mav.GPS_RAW_INT, mav.SYS_STATUS)
ON_REQUEST = {
    "px4": {*COMMON, mav.ESTIMATOR_STATUS, mav.CURRENT_MODE, mav.HIGH_LATENCY2},
    "ardupilot": {*COMMON, mav.EKF_STATUS_REPORT, mav.HEARTBEAT},
}
HEALTHY, WITHOUT_GPS = 0b11_0011_1111, 0b1010_0101
AIDED, GPS_BIT, VISION_BIT = 1 << 8, 1 << 5, 1 << 7  # in PX4's estimator's flags, and in SYS_STATUS
RECKONS_FOR = {"px4": 5.0, "ardupilot": 7.0}  # s after its source is lost, in which it still calls itself healthy
INTEGER, REAL = 6, 9  # parameters' types
SETPOINT_TIMEOUTS = {"px4": 1.0, "ardupilot": 3.0}
POSITION_GAIN, HEADING_GAIN = 0.95, 4.0  # per second
MOST_ACCELERATION = 2.5  # m/s²
ENU_TO_NED = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FLU_TO_FRD = Rotation.from_matrix([[1, 0, 0], [0, -1, 0], [0, 0, -1]])


class Target(NamedTuple):
    """A setpoint's fields that are in use."""

    at: float
    position: Floats | None
    velocity: Floats | None
    heading: float | None
    turn_rate: float
    moving: bool  # it has a velocity or a turn rate, or is not where the last one was


class Endpoint:
    def __init__(self, autopilot: str, patience: float = 1, lag: float = 0.6, drift: ArrayLike = (0, 0, 0)) -> None:
        self.autopilot, self.armed, self.landed, self.flags = autopilot, True, IN_AIR, HEALTHY
        self.mode = self.intended = "pilot"
        self.timeout, self.offers = SETPOINT_TIMEOUTS[autopilot] * patience, set(ON_REQUEST[autopilot])
        self.lag, self.drift = lag, np.array(drift, float)  # its velocity loop's, in s; its velocity's error, in m/s
        self.setpoints: list[Target] = []
        self.heartbeats = self.unasked = 0  # take-offs begun or cancelled, and returns to Offboard, by setpoints alone
        self.intervals = {mav.HEARTBEAT: 1.0}
        self.error = np.zeros(3)  # of its estimated position
        self.stuck = ""  # "stamp" repeats its last position message, and "pose" stamps that position afresh
        self.source, self.source_lost_at, self.rejects = "gps", math.inf, False  # or "odometry"
        self.parameters: dict[str, float] = {}
        self._answers = b""
        self._sent_at: dict[int, float] = {}
        self._followed: Target | None = None
        self._estimate: tuple[float, ...] = ()
        self._unread, self._now = b"", 0.0
        self.place()

    def place(
        self,
        position: ArrayLike = (0, 0, 1),
        xyzw: ArrayLike = (0, 0, 0, 1),
        velocity: ArrayLike = (0, 0, 0),
        rates: ArrayLike = (0, 0, 0),
    ) -> None:
        """Takes ROS's odometry."""
        body = Rotation.from_quat(xyzw)
        self.heading, self._pitch, self._roll = (ENU_TO_NED * body * FLU_TO_FRD).as_euler("ZYX").tolist()
        self.position, self.velocity = ENU_TO_NED.apply(position), ENU_TO_NED.apply(body.apply(velocity))
        self.rates = FLU_TO_FRD.apply(rates)

    def select(self, mode: str, now: float) -> bool:
        """The pilot's switch. PX4 refuses Offboard unless setpoints are already coming."""
        if mode != self.mode and ((self.autopilot, mode) != ("px4", "computer") or self._has_setpoints(now)):
            self.mode = self.intended = mode
            self._followed = None
            if self.autopilot == "ardupilot":
                self._sent_at.pop(mav.HEARTBEAT, None)
        return self.mode == mode

    def is_told_to_move(self, now: float) -> bool:
        """A velocity runs on until it times out. A position is news only once."""
        target = self._followed
        return bool(target and target.moving and now - target.at < (0.15 if target.velocity is None else self.timeout))

    @property
    def keeps_a_position(self) -> bool:
        return self._followed is not None and self._followed.position is not None

    def wanted(self, now: float) -> tuple[float, float, float, float]:
        """What its position loop asks for, as forward, left, up and yaw rate."""
        velocity, turn_rate = self._wanted(now)
        forward, right, down = (velocity @ yaw_rotation(self.heading)).tolist()
        return forward, -right, -down, -turn_rate

    def fly(self, now: float) -> None:
        """Moves the airframe on to this time."""
        elapsed, self._now = now - (self._now or now), now
        velocity, self.rates[2] = self._wanted(now)
        change = (velocity - self.velocity) * -math.expm1(-elapsed / self.lag)
        self.velocity += change * min(1, MOST_ACCELERATION * elapsed / (math.hypot(*change) or 1))
        self.position += (self.velocity + self.drift * (self._followed is not None)) * elapsed
        self.heading = wrap_angle(self.heading + self.rates[2] * elapsed)

    def exchange(self, received: bytes, now: float) -> bytes:
        frames, self._unread = mav.split(self._unread + received)
        for frame in frames:
            self._receive(frame, now)
        if (self.autopilot, self.mode) == ("px4", "computer") and not self._has_setpoints(now):
            self.mode, self._followed = "failsafe", None
        due = [kind for kind, gap in self.intervals.items() if now - self._sent_at.get(kind, -9) >= gap - 1e-6]
        self._sent_at |= dict.fromkeys(due, now)
        answers, self._answers = self._answers, b""
        return answers + b"".join(self._report(kind, now) for kind in due)

    def take(
        self, position: Floats, velocity: Floats, yaw: float, rate: float, mask: int, frame: int, now: float
    ) -> None:
        """A setpoint, in MAVLink's frames."""
        assert (frame, mask) in ((BODY_NED, 1479), (LOCAL_NED, 1472), (LOCAL_NED, 2552)), (frame, mask)
        velocity = yaw_rotation(self.heading) @ velocity if frame == BODY_NED else velocity
        if mask == 2552:
            last = self.setpoints[-1] if self.setpoints else None
            same = last and last.position is not None and math.dist(position, last.position) < 1e-4
            target = Target(now, position, None, yaw, 0.0, not (same and last and last.heading == yaw))
        else:
            target = Target(now, None if mask & 1 else position, velocity, None, rate, bool(velocity.any() or rate))
        self.setpoints.append(target)
        if self.mode == "failsafe" and self.intended == "computer":
            self.mode, self.unasked = "computer", self.unasked + 1
        if self.mode == "computer" and self.armed:
            self._followed = target
            climbs = self.autopilot == "px4" and self._wanted(now, anywhere=True)[0][2] < 0
            if self.landed == TAKEOFF or (self.landed == ON_GROUND and climbs):
                self.landed, self.unasked = IN_AIR, self.unasked + 1

    def _wanted(self, now: float, anywhere: bool = False) -> tuple[Floats, float]:
        target, velocity = self._followed, np.zeros(3)
        if target is None or not self.armed or (self.landed != IN_AIR and not anywhere):
            return velocity, 0.0
        running = now - target.at < self.timeout
        if target.velocity is not None and running:
            velocity += target.velocity
        if target.position is not None:
            velocity += POSITION_GAIN * (target.position - self.position - self.error)
        if target.heading is None:
            return velocity, target.turn_rate * running
        return velocity, HEADING_GAIN * wrap_angle(target.heading - self.heading)

    def _has_setpoints(self, now: float) -> bool:
        return bool(self.setpoints) and now - self.setpoints[-1].at < self.timeout

    def _report(self, kind: int, now: float) -> bytes:
        modes, stamp = MODES[self.autopilot], round(now * 1000) % 2**32
        if kind == mav.HEARTBEAT:
            status = mav.CRITICAL if self.mode == "failsafe" else mav.ACTIVE
            return mav.heartbeat(AUTOPILOTS[self.autopilot], modes[self.mode], self.armed, status=status)
        if kind == mav.LOCAL_POSITION_NED:
            live = (stamp, *(self.position + self.error), *self.velocity)
            last = self._estimate or live
            self._estimate = {"": live, "stamp": last, "pose": (stamp, *last[1:])}[self.stuck]
        works, on_gps = now < self.source_lost_at, self.source == "gps"
        flags = WITHOUT_GPS if now > self.source_lost_at + RECKONS_FOR[self.autopilot] else self.flags
        flags &= ~AIDED if self.autopilot == "px4" and not (works or on_gps) else ~0
        sensors = GPS_BIT if on_gps or self.autopilot == "px4" else VISION_BIT
        fields: dict[int, tuple[float, ...]] = {
            mav.GPS_RAW_INT: ((3 if works else 1) * on_gps,),
            mav.SYS_STATUS: (sensors, sensors, sensors * (works or sensors == GPS_BIT)),
            mav.ATTITUDE: (stamp, self._roll, self._pitch, self.heading, *self.rates),
            mav.LOCAL_POSITION_NED: self._estimate,
            mav.EXTENDED_SYS_STATE: (self.landed,),
            mav.CURRENT_MODE: (modes[self.mode], modes[self.intended]),
            mav.HIGH_LATENCY2: (modes[self.mode] >> 16,),
        }
        return mav.packet(kind, *fields.get(kind, (2.0 * self.rejects, flags)))

    def _receive(self, frame: bytes, now: float) -> None:
        kind, fields = mav.unpack(frame)
        assert kind in (mav.HEARTBEAT, mav.COMMAND_LONG, mav.SETPOINT, mav.PARAM_REQUEST_READ), f"message {kind}"
        assert tuple(frame[5:7]) == (1, 191)
        if kind == mav.HEARTBEAT:
            assert fields[1:3] == (ONBOARD_CONTROLLER, 8)
            self.heartbeats += 1
        elif kind == mav.COMMAND_LONG:
            assert fields[7:10] == (SET_MESSAGE_INTERVAL, 1, 1), f"command {fields[7]}"
            self.request(int(fields[0]), fields[1] / 1e6)
            self._answers += mav.packet(mav.COMMAND_ACK, SET_MESSAGE_INTERVAL, 0, 1, 191)
        elif kind == mav.PARAM_REQUEST_READ:
            self._tell_parameter(fields[3])
        else:
            self._receive_setpoint(fields, now)

    def request(self, kind: int, interval: float) -> None:
        if kind in self.offers:
            self.intervals[kind] = interval

    def _tell_parameter(self, name: bytes) -> None:
        if (value := self.parameters.get(name.rstrip(b"\0").decode())) is not None:
            kind = INTEGER if isinstance(value, int) else REAL
            data = struct.pack("<i" if (self.autopilot, kind) == ("px4", INTEGER) else "<f", value)
            self._answers += mav.packet(mav.PARAM_VALUE, data, len(self.parameters), 0, name, kind)

    def _receive_setpoint(self, fields: tuple[Any, ...], now: float) -> None:
        mask, system, component, frame = fields[12:]
        assert (system, component) == (1, 1)
        assert all(map(math.isfinite, fields))
        self.take(np.array(fields[1:4]), np.array(fields[4:7]), fields[10], fields[11], mask, frame, now)
