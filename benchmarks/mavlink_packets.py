"""MAVLink 2 packets, written from the protocol's definitions and sharing no code with pymavlink."""

import binascii
import contextlib
import socket
import struct
from typing import Any

HEARTBEAT, ATTITUDE, LOCAL_POSITION_NED, COMMAND_LONG, SETPOINT = 0, 30, 32, 76, 84
EKF_STATUS_REPORT, ESTIMATOR_STATUS, HIGH_LATENCY2, EXTENDED_SYS_STATE, CURRENT_MODE = 193, 230, 235, 245, 436
SYS_STATUS, PARAM_REQUEST_READ, PARAM_VALUE, GPS_RAW_INT, COMMAND_ACK = 1, 20, 22, 24, 77
# Fields in wire order, largest first, and the byte that each definition adds to the checksum.
LAYOUTS = {
    HEARTBEAT: ("<I5B", 50),
    ATTITUDE: ("<I6f", 39),
    LOCAL_POSITION_NED: ("<I6f", 185),
    COMMAND_LONG: ("<7fH3B", 152),
    SETPOINT: ("<I11fH3B", 143),
    SYS_STATUS: ("<3I19x", 124),
    PARAM_REQUEST_READ: ("<h2B16s", 214),
    PARAM_VALUE: ("<4s2H16sB", 220),
    GPS_RAW_INT: ("<28xBx", 24),
    COMMAND_ACK: ("<HB5x2B", 143),
    EKF_STATUS_REPORT: ("<4xf12xH", 71),
    ESTIMATOR_STATUS: ("<12xf24xH", 163),
    HIGH_LATENCY2: ("<12xH28x", 179),
    EXTENDED_SYS_STATE: ("<xB", 130),
    CURRENT_MODE: ("<IIx", 193),
}
QUADROTOR, CUSTOM_MODE, ARMED, ACTIVE, CRITICAL = 2, 1, 128, 4, 5
MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def checksum(data: bytes, kind: int) -> bytes:
    """X.25's is CCITT's with every bit in the other order."""
    mirrored = binascii.crc_hqx((data + bytes([LAYOUTS[kind][1]])).translate(MIRRORED), 0xFFFF)
    return mirrored.to_bytes(2, "big").translate(MIRRORED)


def packet(kind: int, *fields: float | bytes, system: int = 1, component: int = 1) -> bytes:
    payload = struct.pack(LAYOUTS[kind][0], *fields)
    body = bytes([len(payload), 0, 0, 0, system, component]) + kind.to_bytes(3, "little") + payload
    return b"\xfd" + body + checksum(body, kind)


def heartbeat(
    autopilot: int, mode: int, armed: bool = True, vehicle: int = QUADROTOR, status: int = ACTIVE, **source: int
) -> bytes:
    return packet(HEARTBEAT, mode, vehicle, autopilot, CUSTOM_MODE | ARMED * armed, status, 3, **source)


def split(stream: bytes) -> tuple[list[bytes], bytes]:
    """Its whole packets, and the rest."""
    frames = []
    while len(stream) >= 12 and len(stream) >= (size := stream[1] + 12):
        frames.append(stream[:size])
        stream = stream[size:]
    return frames, stream


def unpack(frame: bytes) -> tuple[int, tuple[Any, ...]]:
    kind = int.from_bytes(frame[7:10], "little")
    assert kind in LAYOUTS, f"message {kind}"
    assert (frame[0], frame[2], frame[-2:]) == (0xFD, 0, checksum(frame[1:-2], kind))
    layout = LAYOUTS[kind][0]
    return kind, struct.unpack_from(layout, frame[10:-2].ljust(struct.calcsize(layout), b"\0"))


def loopback_socket(kind: int = socket.SOCK_DGRAM, port: int = 0) -> socket.socket:
    opened = socket.socket(type=kind)
    opened.bind(("127.0.0.1", port))
    opened.setblocking(False)
    return opened


class UdpWire:
    """Answers whoever last wrote to it, unless it is given a peer to begin with."""

    def __init__(self, udp: socket.socket, peer: tuple[str, int] | None = None) -> None:
        self.socket, self.peer = udp, peer
        self.connection = f"udpout:127.0.0.1:{udp.getsockname()[1]}"

    def read(self) -> bytes:
        received = b""
        with contextlib.suppress(BlockingIOError):
            while True:
                data, self.peer = self.socket.recvfrom(4096)
                received += data
        return received

    def write(self, data: bytes) -> None:
        if data and self.peer:
            self.socket.sendto(data, self.peer)

    def close(self) -> None:
        self.socket.close()
