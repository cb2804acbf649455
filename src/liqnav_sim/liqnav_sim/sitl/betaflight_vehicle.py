"""A multirotor under Betaflight's own code. It holds only rates, so the simulator's velocity loop is on the sticks."""

import contextlib
import socket
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from liqnav_core.airframe import Airframe
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ, Gap
from liqnav_core.geometry import Command, Vector3
from liqnav_firmware.uart import BAUD, BITS_PER_BYTE, Noise, PtyWire, Wire
from liqnav_sim.settings import SimSettings
from liqnav_sim.sitl.betaflight import FULL_STICK, LINK_PORT, READ_BYTES, STILL, Betaflight, configuration
from liqnav_sim.sitl.body import Body
from liqnav_sim.sitl.parameter_file import read_lines
from liqnav_sim.sitl.program import find_program
from liqnav_sim.timing import TICK_RATE
from liqnav_sim.vehicle.board import open_terminal
from liqnav_sim.vehicle.state import CALM, VehicleState, clamped
from liqnav_sim.vehicle.stick_pilot import StickPilot

MAX_ROTORS = 8
ARMING_TRIES = 12  # of a second each; it refuses for the first five
RUNAWAY_CHECK = 0.45, 1.0  # throttle, and s of it, after which Betaflight trusts its take-off
LOW, HIGH = 1000, 2000  # µs
TICKS_PER_FRAME = 3  # of the radio


class BetaflightVehicle:
    """The program starts at the first step, and takes off in empty space. It lasts through resets, with its graphs.

    Attributes:
        switched_on: The pilot's switch, which gives liqnav's glue the motors.
        has_signal: Whether the receiver hears the pilot.
    """

    def __init__(self, airframe: Airframe, gap: Gap, settings: SimSettings) -> None:
        if len(airframe.rotors) > MAX_ROTORS:
            raise InputError(f"{airframe.name}: Betaflight flies up to {MAX_ROTORS} rotors")
        self.airframe, self._path, self._noise = airframe, find_program(settings.sitl), Noise(settings.loss)
        self._commands = [*configuration(airframe), *read_lines(settings.sitl_params).values()]
        self.body, self.has_signal = Body(airframe, gap, RATE_LOOP_HZ), True
        self.switched_on = self._needs_glue = settings.rate_loop == "firmware"
        self.wire: Wire | None = None
        self._stack: Betaflight | None = None
        self._uart: socket.socket | None = None
        self._ticks = 0
        self.reset((0.0, 0.0, 0.0), 0.0, np.random.default_rng(0))

    @property
    def state(self) -> VehicleState:
        return self.body.state

    @property
    def motors(self) -> list[float]:
        return self._running().motors[: len(self.airframe.rotors)]

    def serve(self, link: Path | None = None) -> PtyWire:
        """liqnav's UART, on a pseudo-terminal."""
        self.wire, self._needs_glue = (wire := open_terminal(link)), True
        return wire

    def reset(self, position: Sequence[float], yaw: float, rng: Generator, wind: Vector3 = CALM) -> None:
        if self._stack and not max(self.motors) > 0:
            self.close()  # it has disarmed
        self._start = position, yaw, rng, wind
        self.body.reset(position, yaw, rng)
        self._pilot, self._halted = StickPilot(self.airframe, wind), False

    def step(self, command: Command, wind: Vector3) -> None:
        self.body.multirotor.wind = wind
        for _ in range(RATE_LOOP_HZ // TICK_RATE):
            self.tick(command)

    def tick(self, command: Command, sticks: Vector3 = STILL) -> None:
        """1/720 s. `sticks`, in °/s, are added to the rates that the velocity loop asks for."""
        stack = self._running()
        if self._halted:
            self._send_sticks(STILL, 0)
            stack.step()
        else:
            self._send_sticks(*self._pilot.sticks(command, before := self.state, sticks))
            stack.step(self.body.gyro, self.body.force)
            self.body.step(self.motors)
            self._pilot.feel(before, self.state)
        self._relay()

    def halt(self) -> None:
        self._halted = True
        self.body.multirotor.halt()

    def close(self) -> None:
        stack, self._stack = self._stack, None
        if stack:
            stack.program.close()

    def _running(self) -> Betaflight:
        if self._stack is None:
            self._stack = Betaflight(self._path, self._commands)
            try:
                self._take_off(self._stack)
            except BaseException:
                self.close()
                raise
        return self._stack

    def _take_off(self, stack: Betaflight) -> None:
        def fly(seconds: float, throttle: float, armed: bool) -> None:
            for _ in range(round(seconds * RATE_LOOP_HZ)):
                self._send_sticks(STILL, throttle, armed)
                stack.step(self.body.gyro, self.body.force)
                self.body.step(self.motors)

        self.body.stand(self.state.position[2])
        switched_on, self.switched_on = self.switched_on, False
        for _ in range(ARMING_TRIES):
            fly(0.7, 0, armed=False)
            fly(0.3, 0, armed=True)
            if max(self.motors) > 0:
                break
        else:
            fly(0.2, 0, armed=False)
            raise InputError(f"Betaflight refused to arm: {stack.why_not_armed()}")
        fly(RUNAWAY_CHECK[1], RUNAWAY_CHECK[0], armed=True)
        self._uart, self.switched_on = stack.open_uart(LINK_PORT), switched_on
        if self._needs_glue and not self._uart:
            raise InputError(f"sitl: {self._path} has no liqnav on UART2; docs/firmware.md says how to build it in")
        self.reset(*self._start)

    def _send_sticks(self, rates: Sequence[float], throttle: float, armed: bool = True) -> None:
        self._ticks += 1
        if self._ticks % TICKS_PER_FRAME or not self.has_signal:
            return
        roll, pitch, yaw = (round(clamped(500 * rate / FULL_STICK, -500, 500)) for rate in rates)
        pulses = [1500 + roll, 1500 + pitch, LOW + round(1000 * throttle), 1500 - yaw]
        pulses += [HIGH if armed else LOW, HIGH if self.switched_on else LOW]
        self._running().set_sticks(pulses)

    def _relay(self) -> None:
        if not self._uart:
            return
        if self.wire and (data := self._noise(self.wire.take(BAUD // BITS_PER_BYTE // RATE_LOOP_HZ))):
            self._uart.send(data)
        with contextlib.suppress(BlockingIOError):
            if (data := self._uart.recv(READ_BYTES)) and self.wire:
                self.wire.give(self._noise(data))
