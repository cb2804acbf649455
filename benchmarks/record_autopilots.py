"""Records our exchanges with the real PX4 and ArduPilot for the tests, which then need neither program.

python benchmarks/record_autopilots.py px4|ardupilot PROGRAM

Each recording is one fault of `liqnav rehearse`, cut down to the messages that the vehicle node reads and sends.
"""

import json
import lzma
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from liqnav.jobs.workers import Workers
from liqnav.sitl.faults import GPS_LOSS, FlightRehearsal
from liqnav_policy.autopilots.autopilot import READ
from liqnav_policy.settings import guard_settings
from liqnav_sim.settings import sim_settings
from mavlink_packets import COMMAND_ACK, COMMAND_LONG, SETPOINT

FOLDER = Path(__file__).resolve().parents[1] / "tests/policy/recordings"
FAULTS = (
    *("commands stop for good", "computer loses power", "setpoints are lost", "pilot takes over"),
    *("odometry jumps 2 m", "odometry is lost", GPS_LOSS, "battery runs low"),
)
LENGTH = 12.0  # s after the fault


class Packet(NamedTuple):
    at: float  # s from the fault
    is_ours: bool
    kind: int
    data: bytes


def packets(log: bytes, fault_at: float = 0.0) -> Iterator[Packet]:
    """Of a .tlog in MAVLink 2."""
    offset = 0
    while offset < len(log):
        (microseconds,), size = struct.unpack_from(">Q", log, offset), log[offset + 9] + 12
        data, offset = log[offset + 8 : offset + 8 + size], offset + 8 + size
        yield Packet(microseconds / 1e6 - fault_at, data[6] == 191, int.from_bytes(data[7:10], "little"), data)


def recording(autopilot: str, fault: str) -> list[Packet]:
    stored = json.loads(lzma.decompress((FOLDER / f"{autopilot}.json.xz").read_bytes()))[fault]
    return list(packets(bytes.fromhex(stored["log"]), stored["at"]))


def main(autopilot: str, program: str) -> None:
    rehearsal, stored = FlightRehearsal(sim_settings(autopilot=autopilot, sitl=program), guard_settings()), {}
    for index, outcome in Workers().run(rehearsal.fly, FAULTS, fork=True):
        print(f"{FAULTS[index]}: {outcome.text}", flush=True)
        at, kinds = outcome.figures["at"], {*READ, COMMAND_ACK, COMMAND_LONG, SETPOINT}
        kept = [each for each in packets(outcome.log) if each.kind in kinds and each.at < at + LENGTH]
        log = b"".join(struct.pack(">Q", round(each.at * 1e6)) + each.data for each in kept)
        stored[FAULTS[index]] = {"at": at, "log": log.hex()}
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{autopilot}.json.xz").write_bytes(lzma.compress(json.dumps(stored, sort_keys=True).encode(), preset=9))


if __name__ == "__main__":
    main(*sys.argv[1:])
