"""From a fault until a MAVLink autopilot is told to hover, and from its end until flight. Source the workspace, then:

python benchmarks/onboard_faults.py [RATE ...]
"""

import array
import contextlib
import math
import socket
import sys
import threading
import time
from collections.abc import Callable

import numpy as np
from pymavlink.dialects.v20 import common as mav
from sensor_msgs.msg import Image

from liqnav.ros.runner import Runner
from liqnav.ros.workspace import Workspace
from liqnav_core.geometry import Command
from liqnav_core.ros.graph import VEHICLE
from liqnav_core.ros.messages import to_twist
from liqnav_policy.settings import onboard_changes
from liqnav_policy.vehicles.mavlink import COPTER_GUIDED
from liqnav_sim.settings import sim_settings
from liqnav_sim.world import World
from onboard import ON_THE_WALL_CLOCK, Camera, start_ros

FAULTS = ("camera stops", "garbage frames", "NaN frames", "NaN commands", "policy killed", "guard killed", "link lost")
REPEATS, TELEMETRY_PERIOD = 3, 0.05
FLYING_SPEED = 0.05  # m/s


class Autopilot:
    """A hovering ArduPilot in GUIDED. It notes each setpoint as (arrival, speed), even while it is not heard."""

    def __init__(self) -> None:
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.settimeout(0.005)
        self.audible = True
        self.setpoints: list[tuple[float, float]] = []
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        codec, peer, told_at = mav.MAVLink(None, 1, 1), None, 0.0
        armed_copter = mav.MAV_TYPE_QUADROTOR, mav.MAV_AUTOPILOT_ARDUPILOTMEGA, 129, COPTER_GUIDED, 4
        one_metre_up = codec.local_position_ned_encode(0, 0, 0, -1, 0, 0, 0)
        news = codec.heartbeat_encode(*armed_copter), codec.attitude_encode(*[0] * 7), one_metre_up
        while True:
            with contextlib.suppress(TimeoutError):
                data, peer = self.socket.recvfrom(4096)
                for message in codec.parse_buffer(data):
                    if message.get_type() == "SET_POSITION_TARGET_LOCAL_NED":
                        self.setpoints.append((time.monotonic(), math.hypot(message.vx, message.vy, message.vz)))
            if peer and self.audible and time.monotonic() - told_at > TELEMETRY_PERIOD:
                told_at = time.monotonic()
                self.socket.sendto(b"".join(message.pack(codec) for message in news), peer)

    def time_until(self, wanted: Callable[[float], bool], since: float) -> float:
        return next((at - since for at, speed in self.setpoints if at > since and wanted(speed)), math.inf)


class Aircraft:
    def __init__(self, world: World, runner: Runner, rate: float) -> None:
        self._camera, self._autopilot, self._runner, self._rate = Camera(world, 256, "rgb8"), Autopilot(), runner, rate
        self._parameters = {"policy": {}, "guard": onboard_changes() | {"engaged": True}}
        port = self._autopilot.socket.getsockname()[1]
        runner.start_node(VEHICLE, {"backend": "ardupilot", "connection": f"udpout:127.0.0.1:{port}"})
        for name, parameters in self._parameters.items():
            runner.start_node(ON_THE_WALL_CLOCK[name], parameters)
        self._recover()

    def suffer(self, fault: str) -> tuple[float, float]:
        camera, killed = self._camera, fault.removesuffix(" killed")
        size = {"width": 256, "height": 144}
        short = Image(**size, step=768, encoding="rgb8", data=array.array("B", bytes(1000)))
        floats = np.full((144, 256, 3), np.nan, np.float32)
        not_numbers = Image(**size, step=3072, encoding="32FC3", data=array.array("B", floats.tobytes()))
        sends: dict[str, Callable[[], object]] = {
            "camera stops": lambda: None,
            "garbage frames": lambda: camera.send(short),
            "NaN frames": lambda: camera.send(not_numbers),
            "NaN commands": lambda: camera.as_policy.publish(to_twist(Command(math.nan), camera.image.header.stamp)),
        }
        began, self._autopilot.audible = time.monotonic(), fault != "link lost"
        if killed in self._parameters:
            time.sleep(0.01)  # the last frame gets through
            self._runner.processes[killed].kill()
        camera.run(max(1, 2 / self._rate), self._rate, sends.get(fault))
        self._autopilot.audible = True
        if killed in self._parameters:
            self._runner.start_node(ON_THE_WALL_CLOCK[killed], self._parameters[killed])
        return self._autopilot.time_until(lambda speed: speed == 0, began), self._recover()

    def close(self) -> None:
        self._camera.node.destroy_node()

    def _recover(self) -> float:
        since, taken = time.monotonic(), math.inf
        while math.isinf(taken) and time.monotonic() < since + 30:
            self._camera.run(1, self._rate)
            taken = self._autopilot.time_until(lambda speed: speed > FLYING_SPEED, since)
        self._camera.run(max(0.5, 6 / self._rate), self._rate)
        return taken


def main(rates: list[float]) -> None:
    start_ros()
    world = World(sim_settings())
    for rate in rates:
        with Runner(Workspace.find()) as runner, contextlib.closing(Aircraft(world, runner, rate)) as aircraft:
            for fault in FAULTS:
                hover, flight = np.max([aircraft.suffer(fault) for _ in range(REPEATS)], axis=0)
                print(f"{rate:g} Hz, {fault}: hovers in {hover:.3f} s, flies again in {flight:.2f} s", flush=True)


if __name__ == "__main__":
    main([float(rate) for rate in sys.argv[1:]] or [30, 10, 3, 1])
