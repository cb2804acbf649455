"""An aircraft to break: the real autopilot, our guard and vehicle driver, and a scripted policy, in empty space."""

import contextlib
import math
import struct
from collections.abc import Callable, Iterator

import numpy as np
from pymavlink.dialects.v20 import all as mav

from liqnav.sitl.companion import Companion, as_state, companion_settings
from liqnav_core.calibration import Calibration
from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command, Floats
from liqnav_firmware.uart import PtyWire
from liqnav_policy.camera_watch import CameraWatch
from liqnav_policy.depth_view import DepthFrame, Mounting
from liqnav_policy.guard import Guard, GuardState
from liqnav_policy.settings import GuardSettings
from liqnav_sim.disturbances import Wind
from liqnav_sim.settings import SimSettings
from liqnav_sim.sitl.mavlink_vehicle import MavlinkVehicle
from liqnav_sim.timing import TICK_RATE
from liqnav_sim.vehicle.interface import make_vehicle

FRAME_RATE = 10
START, HEADING = (0.0, 0.0, 3.0), 0.5  # m and rad; off every axis, so that a wrong sign shows
LENS = Calibration(camera=Camera.from_fov(32, 24, 87))
RAYS = LENS.rays()
FAR_WALL = 14.0  # m


class Cable:
    """The companion's serial line, which can be cut either way. It keeps what passes, as a .tlog has it."""

    def __init__(self, wire: PtyWire, now: Callable[[], float]) -> None:
        self.wire, self.log, self._now = wire, bytearray(), now
        self.carries_setpoints = self.carries_telemetry = True
        self.intruder = b""  # from another process on the port
        self._parsers = mav.MAVLink(None), mav.MAVLink(None)
        for parser in self._parsers:
            parser.robust_parsing = True

    def take(self, most: int) -> bytes:
        data, self.intruder = self.wire.take(most) + self.intruder, b""
        return self._logged(0, data) if self.carries_setpoints else b""

    def give(self, data: bytes) -> None:
        self._logged(1, data)
        if self.carries_telemetry:
            self.wire.give(data)

    def _logged(self, direction: int, data: bytes) -> bytes:
        for message in self._parsers[direction].parse_buffer(data) or ():
            self.log += struct.pack(">Q", round(self._now() * 1e6)) + message.get_msgbuf()
        return data


class Aircraft:
    """A fault is a change to one of its attributes, or its parts'."""

    def __init__(
        self, vehicle: MavlinkVehicle, cable: Cable, sim: SimSettings, limits: GuardSettings, wind: Wind
    ) -> None:
        self.vehicle, self.cable, self.guard, self._wind = vehicle, cable, Guard(limits), wind
        self.settings = companion_settings(sim.autopilot, str(cable.wire.path), limits)
        self.companion = Companion(vehicle, self.guard, self.settings)
        self.command, self.wall, self.rng = HOVER, FAR_WALL, np.random.default_rng(sim.seed)
        self.told_to_move_at, self._ticks = -math.inf, 0
        self._watch, self._estimate, self._picture = CameraWatch(needs_colour=True), vehicle.state, self._noise()
        self._ahead = np.array([math.cos(HEADING), math.sin(HEADING), 0.0])
        self.has_node, self.modes = True, [vehicle.pilot.mode]
        self.mend()

    @property
    def to_the_wall(self) -> float:
        return float(self.wall - self._ahead @ self.vehicle.state.position)

    def mend(self) -> None:
        """Ends every fault of the companion's."""
        self.has_policy = self.has_depth = self.companion.has_guard = True
        self.cable.carries_setpoints = self.cable.carries_telemetry = True
        self.camera, self.age = "live", 0.0
        self.answer: Command | GuardState | None = None  # in place of the policy's command
        if not self.has_node:
            self.companion.backend.close()
            self.companion, self.has_node = Companion(self.vehicle, self.guard, self.settings), True

    def engage(self, command: Command) -> None:
        self.command = HOVER
        self.companion.engage(lambda: self.fly(0.05))
        self.command = command

    def fly(self, seconds: float) -> Floats:
        """Returns the true positions."""
        path = []
        for _ in range(round(seconds * TICK_RATE)):
            now = self.vehicle.time
            if self.has_node and (motion := self.companion.exchange()):
                self._estimate = as_state(motion)
            if self._ticks % (TICK_RATE // FRAME_RATE) == 0:
                self._frame(now)
                pilot = self.vehicle.pilot
                if (mode := pilot.mode if pilot.is_armed else "disarmed") != self.modes[-1]:
                    self.modes.append(mode)
                self.vehicle.wind = self._wind.advance(1 / FRAME_RATE)
            self.guard.output(now)
            if self.has_node and self.cable.carries_setpoints and self.companion.driver.sent not in (None, HOVER):
                self.told_to_move_at = now
            self.vehicle.fly(1 / TICK_RATE)
            self._ticks += 1
            path.append(self.vehicle.state.position)
        return np.array(path)

    def _frame(self, now: float) -> None:
        if self.has_depth:
            self.guard.note_depth(self._depth(now), now)
        if self.camera != "frozen":
            self._picture = self._noise() * (self.camera != "black")
        try:
            self._watch.check(self._picture.tobytes(), self._picture, now)
        except InputError:
            return  # as the policy node skips such a frame
        if isinstance(self.answer, GuardState):
            self.guard.refuse(self.answer, now)
        elif self.has_policy:
            self.guard.accept(self.answer or self.command, now, self.age)

    def _noise(self) -> np.ndarray:
        return self.rng.integers(0, 256, RAYS.shape, np.uint8)

    def _depth(self, now: float) -> DepthFrame:
        """Of one wall, through a camera that tilts with the body."""
        closing = RAYS @ (np.array(self.vehicle.state.axes) @ self._ahead) / RAYS[..., 0]
        depth = np.divide(self.to_the_wall, closing, out=np.full(closing.shape, np.inf), where=closing > 0)
        return DepthFrame(depth.astype("f4"), LENS, round(now * 1e9), Mounting(), self._estimate.pose)


@contextlib.contextmanager
def airborne(sim: SimSettings, limits: GuardSettings) -> Iterator[Aircraft]:
    vehicle, rng = make_vehicle(sim), np.random.default_rng(sim.seed)
    assert isinstance(vehicle, MavlinkVehicle)
    wind = Wind(sim.wind, rng)
    vehicle.reset(START, HEADING, rng, tuple(wind.steady.tolist()))
    with contextlib.closing(vehicle), contextlib.closing(vehicle.serve()) as wire:
        vehicle.wire = cable = Cable(wire, lambda: vehicle.time)
        vehicle.take_off(0.0)
        aircraft = Aircraft(vehicle, cable, sim, limits, wind)
        try:
            yield aircraft
        finally:
            aircraft.companion.backend.close()
