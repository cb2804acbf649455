"""Betaflight's simulator build on our physics, in lockstep: a gyro and sticks in, and motors out."""

import contextlib
import functools
import operator
import os
import re
import shlex
import socket
import struct
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from liqnav_core.airframe import GRAVITY, Airframe
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Vector3
from liqnav_core.pid_gains import axis_directions, fallback_gains
from liqnav_sim.sitl.program import LOOPBACK, PATIENCE, Program

EXPECTED = "Betaflight's obj/main/betaflight_SITL.elf"
MOTOR_PORT, STATE_PORT, CLI_PORT, LINK_PORT = 9001, 9003, 5761, 5762  # the last two are UART1 and 2
STATE, MOTORS, GRANT = map(struct.Struct, ("<18d", "<H2x16f", "<QQ"))
STILL = (0.0, 0.0, 0.0)
FULL_STICK = 360  # °/s
TERM_SCALES = 0.032029, 0.244381, 0.000529  # thousandths of the throttle's range for each °/s, per unit of P, I and D
ARM, USER4 = 0, 43  # its modes' numbers
SET_FEATURES, RAW_IMU, SET_RAW_RC = 37, 102, 200  # MSP commands
FEATURES = 1 << 14 | 1 << 22  # RX_MSP, for which 2025.12's CLI has no name, and AIRMODE
READ_BYTES = 4096


def configuration(airframe: Airframe) -> list[str]:
    """CLI commands: its mixer and PID, straight rates, arming on AUX1, and liqnav's switch on AUX2."""
    mixes = axis_directions(airframe).T * (1, 1, -1)
    commands = ["mixer CUSTOM", "mmix reset"]
    commands += [f"mmix {motor} 1 {roll:.3f} {pitch:.3f} {yaw:.3f}" for motor, (roll, pitch, yaw) in enumerate(mixes)]
    commands += [f"aux {slot} {mode} {slot} 1700 2100 0 0" for slot, mode in enumerate((ARM, USER4))]
    # An action's range of 2 is the throttle's whole range.
    gains = fallback_gains(airframe)[:3] * [[1], [RATE_LOOP_HZ], [1 / RATE_LOOP_HZ]] * 500 / np.c_[list(TERM_SCALES)]
    values: dict[str, object] = {"motor_pwm_protocol": "PWM", "use_unsynced_pwm": "ON", "small_angle": 180}
    values |= {"pid_process_denom": 2, "simplified_pids_mode": "OFF", "rates_type": "ACTUAL", "min_check": 1010}
    values |= {"serial_update_rate_hz": 2000, "rc_smoothing_setpoint_cutoff": 30}
    for axis, terms in zip(("roll", "pitch", "yaw"), np.clip(gains.T.round(), 1, 250).astype(int), strict=True):
        values |= {f"{term}_{axis}": gain for term, gain in zip("pid", terms, strict=True)}
        values |= {
            f"f_{axis}": 0,
            f"d_max_{axis}": 0,
            f"{axis}_rc_rate": FULL_STICK // 10,
            f"{axis}_srate": FULL_STICK // 10,
        }
    return [*commands, *(f"set {name} = {value}" for name, value in values.items())]


class Betaflight:
    """It is started twice, since it ends when it saves its settings."""

    def __init__(self, path: Path, commands: Iterable[str]) -> None:
        self.program = program = Program(path, EXPECTED)
        self._clock, self._motor_port, self._sender = (
            program.open(),
            program.open(port=MOTOR_PORT),
            program.open(),
        )
        self._motor_port.setblocking(False)
        self.motors, self._yaw_sign = [0.0] * 16, 1
        try:
            _build_clock(program.folder / "clock.so")
            self._start()
            self._configure(commands)
            self._start()
            self._find_yaw_sign()
        except BaseException:
            program.close()
            raise

    def step(self, gyro: Vector3 = STILL, force: Vector3 = (0.0, 0.0, GRAVITY)) -> None:
        """One tick of the rate loop. Both are about forward, left and up."""
        # A time stamp that stands still keeps it from scaling its clock.
        imu = gyro[0], -gyro[1], self._yaw_sign * gyro[2], -force[0], -force[1], -force[2]
        self._sender.sendto(STATE.pack(0, *imu, 1, *[0] * 9, 101325), (LOOPBACK, STATE_PORT))
        self._packets += 1
        self._pass_time()
        with contextlib.suppress(BlockingIOError):
            while True:
                _, *pulses = MOTORS.unpack(self._motor_port.recv(MOTORS.size))
                self.motors = [(pulse - 1000) / 1000 for pulse in pulses]

    def set_sticks(self, channels: Sequence[int]) -> None:
        """Pulses in µs: roll, pitch, throttle, yaw, and the switches.

        They go by MSP. On 2025.12's UDP port they have no frames, so it can neither smooth nor miss them.
        """
        with contextlib.suppress(BlockingIOError):
            self._cli.recv(READ_BYTES)  # it acknowledges each
        self._cli.sendall(_msp(SET_RAW_RC, struct.pack(f"<{len(channels)}H", *channels)))

    def open_uart(self, port: int) -> socket.socket | None:
        """None if it does not use that one."""
        uart = self.program.open(socket.SOCK_STREAM)
        if uart.connect_ex((LOOPBACK, port)):
            return None
        uart.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        uart.setblocking(False)
        return uart

    def why_not_armed(self) -> str:
        for _ in range(RATE_LOOP_HZ // 8):  # the CLI opens only on a quiet port
            self.step()
        self._ask(b"#", rb"# $")
        found = re.search(r"Arming disable flags:(.*)", self._ask(b"status\n", rb"\n# $").decode(errors="replace"))
        caused_by_asking = "CLI", "RXLOSS"
        flags = [word for word in (found[1].split() if found else ()) if word not in caused_by_asking]
        return " ".join(flags) or "it gave no reason"

    def _start(self) -> None:
        self.program.start([], {"LD_PRELOAD": "./clock.so", "LIQNAV_CLOCK_PORT": str(self._clock.getsockname()[1])})
        self._ticks = self._packets = 0
        _, self._clock_caller = self.program.receive(self._clock)
        for _ in range(5 * RATE_LOOP_HZ):
            self._pass_time()
            if self._ticks % RATE_LOOP_HZ == 0 and (uart := self.open_uart(CLI_PORT)):
                self._cli = uart
                return
        raise self.program.failure(f"has no UART1 on port {CLI_PORT}")

    def _configure(self, commands: Iterable[str]) -> None:
        self._ask(_msp(SET_FEATURES, struct.pack("<I", FEATURES)), rb"\$M>")
        self._ask(b"#", rb"# $")
        for command in commands:
            answer = self._ask(f"{command}\n".encode(), rb"\n# $").decode(errors="replace")
            if error := re.search(r"###ERROR[^:]*: *(.*?)#*\s*$", answer, re.MULTILINE):
                raise InputError(f"Betaflight refuses `{command}`: {error[1]}")
        with contextlib.suppress(InputError):
            self._ask(b"save\n", rb"(?!)")
        if not (self.program.folder / "eeprom.bin").exists() or not self.program.has_ended:
            raise self.program.failure("did not save its settings")

    def _find_yaw_sign(self) -> None:
        """It differs between releases. The gyro reads zero until it has calibrated itself."""
        for _ in range(5):
            for _ in range(2 * RATE_LOOP_HZ):
                self.step()
            for _ in range(RATE_LOOP_HZ // 10):
                self.step((0.0, 0.0, 1.0))
            answer = self._ask(_msp(RAW_IMU), rb"(?s)\$M>\x12\x66.{19}", (0.0, 0.0, 1.0))
            if yaw := struct.unpack_from("<9h", answer, answer.index(b"$M>") + 5)[5]:
                self._yaw_sign = 1 if yaw > 0 else -1
                return
        raise self.program.failure("does not read the simulator's gyro")

    def _ask(self, question: bytes, end: bytes, gyro: Vector3 = STILL) -> bytes:
        self._cli.sendall(question)
        answer, deadline = b"", time.monotonic() + PATIENCE
        while not re.search(end, answer):
            if time.monotonic() > deadline:
                raise self.program.failure("does not answer on UART1")
            self.step(gyro)
            with contextlib.suppress(BlockingIOError, ConnectionError):
                answer += self._cli.recv(READ_BYTES)
        return answer

    def _pass_time(self) -> None:
        self._ticks += 1
        self._clock.sendto(GRANT.pack(self._ticks * 1_000_000_000 // RATE_LOOP_HZ, self._packets), self._clock_caller)
        self.program.receive(self._clock)


def _msp(command: int, payload: bytes = b"") -> bytes:
    body = bytes([len(payload), command]) + payload
    return b"$M<" + body + bytes([functools.reduce(operator.xor, body)])


def _build_clock(library: Path) -> None:
    """Here and not at installation, since whoever has built Betaflight has a compiler."""
    source = Path(__file__).with_name("stepped_clock.c")
    command = [*shlex.split(os.environ.get("CC") or "cc"), "-O2", "-fPIC", "-shared", str(source), "-ldl", "-pthread"]
    if (done := subprocess.run([*command, "-o", str(library)], capture_output=True, text=True)).returncode:
        raise InputError(f"{source} does not compile: {done.stderr.strip()}")
