"""What a link runs over: a serial port, or a simulated line with a clock of its own."""

import contextlib
import errno
import os
import termios
import time
from collections.abc import Callable
from typing import Protocol

import serial

from liqnav_core.errors import InputError
from liqnav_firmware.device import LOOP_HZ
from liqnav_firmware.uart import BAUD, MemoryWire

READ_WAIT, WRITE_WAIT, REOPEN_WAIT = 0.004, 0.2, 0.1  # s
_FAULTS = (OSError, termios.error)  # pyserial's own are among the first


class Port(Protocol):
    name: str
    baud: int

    def now(self) -> float: ...

    def read(self) -> bytes:
        """Whatever has arrived, after a few milliseconds at most."""

    def write(self, data: bytes) -> None:
        """Bytes that cannot go are lost."""


class MissingPortError(InputError):
    pass


class SerialPort:
    """If it is unplugged it falls silent, and opens again when it is back."""

    def __init__(self, name: str, baud: int = BAUD) -> None:
        self.name, self.baud = name, baud
        self._serial = serial.Serial(None, baud, timeout=READ_WAIT, write_timeout=WRITE_WAIT, exclusive=True)
        self._serial.port = os.path.expanduser(name)
        try:
            self._serial.open()
        except (*_FAULTS, ValueError) as error:
            number = getattr(error, "errno", None)
            if number == errno.ENOENT:
                raise MissingPortError(f"{name}: no such port; is the radio plugged in?") from error
            if number in (errno.EAGAIN, errno.EBUSY):
                raise InputError(f"{name}: the port is busy; another program has it open") from error
            if number == errno.EACCES:
                raise InputError(f"{name}: no permission; on Debian or Ubuntu, join the group dialout") from error
            raise InputError(f"{name}: not a serial port that can run at {baud} baud") from error

    def now(self) -> float:
        return time.monotonic()

    def read(self) -> bytes:
        try:
            if not self._serial.is_open:
                self._serial.open()
            return self._serial.read(max(self._serial.in_waiting, self.baud // 1000))
        except _FAULTS:
            self.close()
            time.sleep(REOPEN_WAIT)
            return b""

    def write(self, data: bytes) -> None:
        with contextlib.suppress(*_FAULTS):
            self._serial.write(data)

    def close(self) -> None:
        with contextlib.suppress(*_FAULTS):
            self._serial.close()


class SimulatedPort:
    """Each read calls `tick`, which advances a device whose UART is on `wire`. Time is the count of those calls."""

    name = "the simulated port"

    def __init__(self, wire: MemoryWire, tick: Callable[[], object], baud: int = BAUD) -> None:
        self.baud, self._wire, self._tick, self._ticks = baud, wire, tick, 0

    def now(self) -> float:
        return self._ticks / LOOP_HZ

    def read(self) -> bytes:
        self._tick()
        self._ticks += 1
        arrived = bytes(self._wire.down)
        self._wire.down.clear()
        return arrived

    def write(self, data: bytes) -> None:
        self._wire.up += data
