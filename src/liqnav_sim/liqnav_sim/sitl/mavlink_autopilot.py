"""What PX4 and ArduPilot have in common as simulated programs: a link for the pilot, and one for the companion."""

import contextlib
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from pymavlink.dialects.v20 import all as mav

from liqnav_core.airframe import Airframe
from liqnav_sim.sitl.body import Body
from liqnav_sim.sitl.frames import attitude, frd, ned
from liqnav_sim.sitl.program import Program
from liqnav_sim.vehicle.state import VehicleState, along

GROUND_STATION, TARGET = (255, mav.MAV_COMP_ID_MISSIONPLANNER), (1, mav.MAV_COMP_ID_AUTOPILOT1)
READ_BYTES = 1 << 16
_UNKNOWN = [float("nan")] * 21  # a covariance; the autopilot then takes its own parameter's


class Line:
    """UDP that the autopilot calls, and that never waits."""

    def __init__(self, program: Program) -> None:
        self._socket, self._caller = program.open(), None
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]

    def read(self) -> Iterator[bytes]:
        with contextlib.suppress(BlockingIOError):
            while True:
                data, self._caller = self._socket.recvfrom(READ_BYTES)
                yield data

    def write(self, data: bytes) -> None:
        if self._caller:
            self._socket.sendto(data, socket.MSG_DONTWAIT, self._caller)


def codec(destination: Any) -> Any:
    made = mav.MAVLink(destination, *GROUND_STATION)
    made.robust_parsing = True
    return made


class MavlinkAutopilot(ABC):
    """A running program. `indoors`, it has external odometry and no GPS."""

    name: ClassVar[str]
    expected: ClassVar[str]
    rate: ClassVar[int]  # of its sensors, and so of the physics
    modes: ClassVar[Mapping[str, int]]  # `pilot` holds a position on the sticks, and `computer` takes setpoints
    arming_throttle: ClassVar[float] = 0.0
    odometry_frame: ClassVar[int]
    origin_first: ClassVar[float | None] = None  # s by which its origin must come before any odometry
    estimator_report: ClassVar[int]
    takes_off_by_setpoint: ClassVar[bool]  # or else a setpoint would cancel the take-off
    flat_battery: ClassVar[Mapping[str, float]]  # parameters

    def __init__(self, path: Path, airframe: Airframe, indoors: bool, changes: Mapping[str, float]) -> None:
        self.airframe, self.indoors = airframe, indoors
        parameters = self.parameters(airframe, indoors) | dict(changes)
        self.program = Program(path, self.expected)
        self.pilot_line, self.companion_line = Line(self.program), Line(self.program)
        self.station = codec(self.pilot_line)
        self._start(parameters)

    @classmethod
    @abstractmethod
    def parameters(cls, airframe: Airframe, indoors: bool) -> dict[str, float]:
        """What differs from its defaults."""

    @abstractmethod
    def _start(self, parameters: Mapping[str, float]) -> None: ...

    @abstractmethod
    def exchange(self, body: Body, microseconds: int) -> list[float]:
        """Gives it one sample of its sensors, and waits for each motor's command."""

    @abstractmethod
    def locate(self, state: VehicleState, microseconds: int) -> None:
        """Gives it this as its external odometry, or as its GPS fix."""

    @abstractmethod
    def lose_gps(self) -> None: ...

    @abstractmethod
    def hold_sticks(self, throttle: float) -> None:
        """Centred, with the throttle from 0 to 1."""

    @abstractmethod
    def begin_take_off(self, height: float) -> None: ...

    @abstractmethod
    def complaints(self, said: list[str]) -> list[str]:
        """Why it will not arm, given what it has said to the pilot."""

    def command(self, command: int, *values: float) -> None:
        self.station.command_long_send(*TARGET, command, 0, *values, *[0] * (7 - len(values)))

    def set_parameters(self, values: Mapping[str, float]) -> None:
        """PX4 takes only its real-valued ones this way."""
        for name, value in values.items():
            self.station.param_set_send(*TARGET, name.encode(), value, mav.MAV_PARAM_TYPE_REAL32)

    def _odometry(self, state: VehicleState, microseconds: int) -> Any:
        return self.station.odometry_encode(
            microseconds,
            self.odometry_frame,
            mav.MAV_FRAME_BODY_FRD,
            *ned(state.position),
            attitude(state),
            *frd(along(state.axes, state.velocity)),
            *frd(state.rates),
            _UNKNOWN,
            _UNKNOWN,
            estimator_type=mav.MAV_ESTIMATOR_TYPE_VIO,
            quality=100,
        )
