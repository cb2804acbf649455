"""An autopilot's end of a MAVLink link, written from MAVLink's definitions and sharing no code with pymavlink."""

import contextlib
import math
import socket
import struct

from scipy.spatial.transform import Rotation

HEARTBEAT, ATTITUDE, LOCAL_POSITION_NED, COMMAND_LONG, SETPOINT = 0, 30, 32, 76, 84
# Fields in wire order, largest first, and the byte that each definition adds to the checksum.
LAYOUTS = {
    HEARTBEAT: ("<I5B", 50),
    ATTITUDE: ("<I6f", 39),
    LOCAL_POSITION_NED: ("<I6f", 185),
    COMMAND_LONG: ("<7fH3B", 152),
    SETPOINT: ("<I11fH3B", 143),
}
SET_MESSAGE_INTERVAL = 511
LOCAL_NED, BODY_NED = 1, 8
QUADROTOR, ONBOARD_CONTROLLER = 2, 18
CUSTOM_MODE, ARMED = 1, 128
AUTOPILOTS = {"px4": 12, "ardupilot": 3}
MODES = {
    "px4": {"pilot": 3 << 16, "computer": 6 << 16, "failsafe": 4 << 16 | 3 << 24},
    "ardupilot": {"pilot": 5, "computer": 4},
}
SETPOINT_TIMEOUTS = {"px4": 1.0, "ardupilot": 3.0}
ENU_TO_NED = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FLU_TO_FRD = Rotation.from_matrix([[1, 0, 0], [0, -1, 0], [0, 0, -1]])
STILL = (0.0, 0.0, 0.0, 0.0)


def checksum(data, kind):
    crc = 0xFFFF
    for byte in (*data, LAYOUTS[kind][1]):
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x8408 if crc & 1 else crc >> 1
    return struct.pack("<H", crc)


def packet(kind, *fields, system=1, component=1):
    payload = struct.pack(LAYOUTS[kind][0], *fields)
    body = bytes([len(payload), 0, 0, 0, system, component]) + kind.to_bytes(3, "little") + payload
    return b"\xfd" + body + checksum(body, kind)


def heartbeat(autopilot, mode, armed=True, vehicle=QUADROTOR, **source):
    return packet(HEARTBEAT, mode, vehicle, autopilot, CUSTOM_MODE | ARMED * armed, 4, 3, **source)


def loopback_socket(kind=socket.SOCK_DGRAM, port=0):
    opened = socket.socket(type=kind)
    opened.bind(("127.0.0.1", port))
    opened.setblocking(False)
    return opened


class Endpoint:
    """It fails on any message but a heartbeat, a setpoint or a request for telemetry, such as one that arms."""

    def __init__(self, autopilot, patience=1):
        self.autopilot, self.armed, self.mode = autopilot, True, "pilot"
        self.timeout = SETPOINT_TIMEOUTS[autopilot] * patience
        self.setpoints = []  # as (time, (forward, left, up, yaw rate))
        self.heartbeats = 0
        self.intervals = {HEARTBEAT: 1.0}
        self.place()
        self._sent_at, self._unread = {}, b""

    def place(self, position=(0, 0, 1), xyzw=(0, 0, 0, 1), velocity=(0, 0, 0), rates=(0, 0, 0)):
        """Takes ROS's odometry, and keeps it as an autopilot does."""
        body = Rotation.from_quat(xyzw)
        self._heading, pitch, roll = (ENU_TO_NED * body * FLU_TO_FRD).as_euler("ZYX")
        self._yaw = body.as_euler("ZYX")[0]
        self._telemetry = {
            ATTITUDE: (roll, pitch, self._heading, *FLU_TO_FRD.apply(rates)),
            LOCAL_POSITION_NED: (*ENU_TO_NED.apply(position), *ENU_TO_NED.apply(body.apply(velocity))),
        }

    def select(self, mode, now):
        """The pilot's switch. PX4 refuses Offboard unless setpoints are already coming."""
        if (self.autopilot, mode) != ("px4", "computer") or self._has_setpoints(now):
            self.mode = mode
        return self.mode == mode

    def flies(self, now):
        """The velocity in ROS's terms that the autopilot holds, or None if it is not following the computer."""
        if self.mode != "computer" or not self.armed:
            return None
        return self.setpoints[-1][1] if self._has_setpoints(now) else STILL

    def exchange(self, received, now):
        self._unread += received
        while len(self._unread) >= 12 and len(self._unread) >= (size := self._unread[1] + 12):
            frame, self._unread = self._unread[:size], self._unread[size:]
            self._receive(frame, now)
        if (self.autopilot, self.mode) == ("px4", "computer") and not self._has_setpoints(now):
            self.mode = "failsafe"
        due = [kind for kind, gap in self.intervals.items() if now - self._sent_at.get(kind, -9) >= gap - 1e-6]
        self._sent_at |= dict.fromkeys(due, now)
        return b"".join(self._report(kind) for kind in due)

    def _has_setpoints(self, now):
        return bool(self.setpoints) and now - self.setpoints[-1][0] < self.timeout

    def _report(self, kind):
        if kind == HEARTBEAT:
            return heartbeat(AUTOPILOTS[self.autopilot], MODES[self.autopilot][self.mode], self.armed)
        return packet(kind, 0, *self._telemetry[kind])

    def _receive(self, frame, now):
        kind = int.from_bytes(frame[7:10], "little")
        assert kind in (HEARTBEAT, COMMAND_LONG, SETPOINT), f"message {kind}"
        assert (frame[0], frame[2], frame[-2:]) == (0xFD, 0, checksum(frame[1:-2], kind))
        assert tuple(frame[5:7]) == (1, 191)
        layout = LAYOUTS[kind][0]
        fields = struct.unpack(layout, frame[10:-2].ljust(struct.calcsize(layout), b"\0"))
        if kind == HEARTBEAT:
            assert fields[1:3] == (ONBOARD_CONTROLLER, 8)
            self.heartbeats += 1
        elif kind == COMMAND_LONG:
            assert fields[7:10] == (SET_MESSAGE_INTERVAL, 1, 1), f"command {fields[7]}"
            self.intervals[int(fields[0])] = fields[1] / 1e6
        else:
            self._receive_setpoint(fields, now)

    def _receive_setpoint(self, fields, now):
        mask, system, component, frame = fields[12:]
        names = ("x", "y", "z", "vx", "vy", "vz", "ax", "ay", "az", "force", "yaw", "yaw_rate")
        assert [name for bit, name in enumerate(names) if not mask >> bit & 1] == [*names[3:6], "force", "yaw_rate"]
        assert (system, component) == (1, 1)
        assert all(map(math.isfinite, fields))
        ned = Rotation.from_euler("z", {LOCAL_NED: 0, BODY_NED: self._heading}[frame]).apply(fields[4:7])
        velocity = Rotation.from_euler("z", -self._yaw).apply(ENU_TO_NED.inv().apply(ned))
        yaw_rate = ENU_TO_NED.inv().apply([0, 0, fields[11]])[2]
        self.setpoints.append((now, tuple(round(float(value), 6) for value in (*velocity, yaw_rate))))


class UdpWire:
    """Answers whoever last wrote to it, unless it is given a peer to begin with."""

    def __init__(self, udp, peer=None):
        self.socket, self.peer = udp, peer

    def read(self):
        received = b""
        with contextlib.suppress(BlockingIOError):
            while True:
                data, self.peer = self.socket.recvfrom(4096)
                received += data
        return received

    def write(self, data):
        if data and self.peer:
            self.socket.sendto(data, self.peer)

    def close(self):
        self.socket.close()
