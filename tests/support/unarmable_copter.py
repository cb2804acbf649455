"""Speaks ArduCopter's JSON interface and enough MAVLink to be asked to arm, which it refuses. It starts a child too."""

import json
import re
import socket
import struct
import subprocess
import sys

from pymavlink.dialects.v20 import all as mav


def port(option):
    return int(re.search(rf"--{option}=\S*?(\d+)( |$)", " ".join(sys.argv))[1])


subprocess.Popen(["sleep", "600"])
physics, link = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
physics.connect(("127.0.0.1", port("sim-port-out")))
link.connect(("127.0.0.1", port("serial0")))
codec = mav.MAVLink(link.makefile("wb", buffering=0), 1, 1)
for frame in range(1 << 30):
    physics.send(struct.pack("<HHI16H", 18458, 480, frame, *[1000] * 16))
    sensors = json.loads(physics.recv(4096))
    if frame % 240 == 0:
        codec.heartbeat_send(mav.MAV_TYPE_QUADROTOR, mav.MAV_AUTOPILOT_ARDUPILOTMEGA, 1, 4, mav.MAV_STATE_STANDBY)
        codec.gps_global_origin_send(474_000_000, 85_000_000, 500_000)
        codec.local_position_ned_send(frame, *sensors["position"], *sensors["velocity"])
        codec.statustext_send(2, b"PreArm: the accelerometer reads %.0f" % sensors["imu"]["accel_body"][2])
