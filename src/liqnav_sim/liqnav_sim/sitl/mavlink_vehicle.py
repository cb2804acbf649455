"""A multirotor under PX4's or ArduPilot's own code. It obeys only its companion's serial port, as an aircraft does."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from liqnav_core.airframe import Airframe
from liqnav_core.errors import InputError
from liqnav_core.gap import Gap
from liqnav_core.geometry import HOVER, Command, Vector3
from liqnav_firmware.uart import PtyWire, Wire
from liqnav_sim.sensors.odometry import Odometry
from liqnav_sim.sensors.rig_file import load_rig
from liqnav_sim.settings import SimSettings
from liqnav_sim.sitl.body import Body
from liqnav_sim.sitl.parameter_file import read_parameters
from liqnav_sim.sitl.program import find_program
from liqnav_sim.timing import TICK_RATE, TICKS_PER_SAMPLE
from liqnav_sim.vehicle.board import open_terminal
from liqnav_sim.vehicle.state import CALM, VehicleState

TICKS_PER_LOOK = 2  # at the MAVLink links
ODOMETRY_NOISE = 0.003  # m, as of motion capture. The rig's `odometry` adds drift
READ_BYTES = 4096


class MavlinkVehicle:
    """After a reset it only stands at its start. `take_off` starts the program, which `close` or a reset ends.

    Attributes:
        wire: The companion's serial line. Without one, the autopilot is on its own.
        is_located: Whether its external odometry works.
        odometry_error: Metres that are added to that.
    """

    def __init__(self, airframe: Airframe, gap: Gap, settings: SimSettings) -> None:
        from liqnav_sim.sitl.ardupilot import ArduPilot  # pymavlink takes a third of a second to import
        from liqnav_sim.sitl.px4 import Px4

        self.airframe, self._settings, self._path = airframe, settings, find_program(settings.sitl)
        self._kind = Px4 if settings.autopilot == "px4" else ArduPilot
        self._indoors, self._changes = settings.positioning == "odometry", read_parameters(settings.sitl_params)
        self._kind.parameters(airframe, self._indoors)  # refuses an airframe that it cannot fly
        self.body, self._drift = Body(airframe, gap, self._kind.rate), load_rig(settings).odometry
        self.wire: Wire | None = None
        self._is_running = False
        self.reset((0.0, 0.0, 0.0), 0.0, np.random.default_rng(0))

    @property
    def state(self) -> VehicleState:
        return self.body.state

    @property
    def time(self) -> float:
        """Seconds since the program started."""
        return self._ticks / TICK_RATE

    def serve(self, link: Path | None = None) -> PtyWire:
        self.wire = wire = open_terminal(link)
        return wire

    def reset(self, position: Sequence[float], yaw: float, rng: Generator, wind: Vector3 = CALM) -> None:
        self.close()
        self.body.reset(position, yaw, rng)
        self._rng, self.wind, self._ticks, self._halted = rng, wind, 0, False
        self.is_located, self.odometry_error = True, (0.0, 0.0, 0.0)
        self._in_transit = deque[tuple[float, bytes]]()

    def take_off(self, ground: float) -> None:
        """From that height, straight below its start. It ends in a hover there, in the pilot's mode."""
        from liqnav_sim.sitl.safety_pilot import SafetyPilot
        from liqnav_sim.sitl.take_off import TakeOff

        start, wire, self.wire = self.state, self.wire, None  # it runs faster than a companion could listen
        self.body.stand(ground)
        self._odometry = Odometry(self._drift, self.state, self._rng) if self._drift else None
        self.autopilot = self._kind(self._path, self.airframe, self._indoors, self._changes)
        self.pilot, self._is_running = SafetyPilot(self.autopilot), True
        try:
            take_off = TakeOff(self.pilot, self.body, self.fly)
            take_off.check(self._changes, self._settings.sitl_params)
            take_off.to(start.position, start.yaw)
        except BaseException:
            self.close()
            raise
        finally:
            self.wire = wire

    def fly(self, seconds: float) -> None:
        for _ in range(round(seconds * TICK_RATE)):
            self.step(HOVER, self.wind)

    def step(self, command: Command, wind: Vector3) -> None:
        if self._halted:
            return
        if not self._is_running:
            raise InputError(f"autopilot: {self._settings.autopilot} flies only in fly, eval, rehearse and the launch")
        body, autopilot, steps = self.body, self.autopilot, self._kind.rate // TICK_RATE
        body.multirotor.wind = wind
        for step in range(steps * self._ticks + 1, steps * (self._ticks + 1) + 1):
            body.step(autopilot.exchange(body, step * 1_000_000 // autopilot.rate))
        self._ticks += 1
        if self._odometry:
            self._odometry.sense(body.state)
        is_ready = autopilot.origin_first is None or self.time > self.pilot.origin_at + autopilot.origin_first
        if self._ticks % TICKS_PER_SAMPLE == 0 and self.is_located and is_ready:
            autopilot.locate(self._located(), self._ticks * 1_000_000 // TICK_RATE)
        if self._ticks % TICKS_PER_LOOK == 0:
            self.pilot.attend(self.time)
            self._relay()

    def drain_battery(self) -> None:
        self.autopilot.set_parameters(self.autopilot.flat_battery)

    def halt(self) -> None:
        """The autopilot's time stops too."""
        self._halted = True
        self.body.multirotor.halt()

    def close(self) -> None:
        if self._is_running:
            self._is_running = False
            self.autopilot.program.close()

    def _located(self) -> VehicleState:
        if not self._indoors:
            return self.state
        state = self._odometry.estimate(self.state) if self._odometry else self.state
        x, y, z = self._rng.normal(np.add(state.position, self.odometry_error), ODOMETRY_NOISE).tolist()
        return state._replace(position=(x, y, z))

    def _relay(self) -> None:
        line, wire = self.autopilot.companion_line, self.wire
        if (telemetry := b"".join(line.read())) and wire:
            wire.give(telemetry)
        if wire and (data := wire.take(READ_BYTES)):
            self._in_transit.append((self.time + self._settings.latency, data))
        while self._in_transit and self._in_transit[0][0] <= self.time:
            line.write(self._in_transit.popleft()[1])
