"""One flight controller: the C core, ticked from Python."""

import ctypes
import os
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from liqnav_firmware.interpreter import MAX_GRAPH_BYTES
from liqnav_firmware.library import allocate, library

LOOP_HZ, MAX_ROTORS = 720, 8
KEY_BYTES, SEED_BYTES = 32, 16
NO_KEY = bytes(KEY_BYTES)


class Mode(IntEnum):
    DISARMED = 0
    PILOTS_PID = 1
    FALLBACK_PID = 2
    NETWORK = 3


class Device:
    def __init__(self, pid_gains: ArrayLike, pid_directions: ArrayLike, key: bytes = NO_KEY) -> None:
        """`pid_gains` is [5, 3] and `pid_directions` [3, rotors], as in core/lq_loop.h."""
        self._gains, self._directions = (np.ascontiguousarray(a, np.float32) for a in (pid_gains, pid_directions))
        self.rotors, self._key = self._directions.shape[-1], key
        if (self._gains.shape, self._directions.shape, len(key)) != ((5, 3), (3, self.rotors), KEY_BYTES):
            raise ValueError(f"a device needs gains [5, 3], directions [3, rotors] and a key of {KEY_BYTES} bytes")
        self._library = library()
        self._device = allocate(self._library.lq_host_device_bytes())
        self._sensed, self._motors = (ctypes.c_float * 7)(), (ctypes.c_float * self.rotors)()
        self.restart()

    def restart(self, seed: bytes | None = None) -> None:
        """As a power cycle: graphs are lost. Give a `seed` only to repeat a simulation, since nonces repeat with it."""
        seed = (seed or os.urandom(SEED_BYTES)).ljust(SEED_BYTES, b"\0")
        tables = self._gains.ctypes.data, self._directions.ctypes.data
        if not self._library.lq_host_init(self._device, self.rotors, *tables, self._key, seed):
            raise ValueError(f"the firmware flies 4 to {MAX_ROTORS} rotors, not {self.rotors}")
        self.ticks, self.mode = 0, Mode.DISARMED

    def tick(
        self,
        setpoint: Sequence[float],
        gyro: Sequence[float],
        throttle: float,
        armed: bool = True,
        pilot_wants_pid: bool = False,
    ) -> list[float]:
        """Motor commands in [0, 1], from rates in °/s."""
        self._sensed[:] = [*setpoint, *gyro, throttle]
        mode = self._library.lq_host_tick(self._device, self.ticks, self._sensed, armed, pilot_wants_pid, self._motors)
        self.ticks, self.mode = self.ticks + 1, Mode(mode)
        return self._motors[:]

    def exchange(self, received: bytes, room: int) -> bytes:
        """The work between two ticks: takes what the UART received, and returns up to `room` bytes to send."""
        to_send = ctypes.create_string_buffer(room)
        count = self._library.lq_host_exchange(self._device, received, len(received), to_send, room)
        return to_send.raw[:count]

    @property
    def active_version(self) -> int:
        """0 when it holds no graph."""
        return self._library.lq_host_active_version(self._device)

    def holds(self, file: bytes) -> bool:
        """Whether this is the active graph, byte for byte."""
        active = self._library.lq_host_active_file(self._device)
        return bool(active) and len(file) <= MAX_GRAPH_BYTES and ctypes.string_at(active, len(file)) == file
