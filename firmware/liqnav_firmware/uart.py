"""A device's UART: paced at its baud rate, as noisy as asked, and ending in memory or in a pseudo-terminal."""

import contextlib
import os
import tty
from pathlib import Path
from typing import Protocol

import numpy as np

from liqnav_firmware.device import LOOP_HZ, Device

BAUD = 115200
BITS_PER_BYTE = 10  # 8N1


class Wire(Protocol):
    def take(self, most: int) -> bytes:
        """What the ground has sent."""

    def give(self, data: bytes) -> None: ...


class Noise:
    """Drops, flips or repeats a share of all bytes."""

    def __init__(self, share: float, seed: int = 0) -> None:
        self.share, self._rng = share, np.random.default_rng(seed)

    def __call__(self, data: bytes) -> bytes:
        if not (self.share and data):
            return data
        damaged = bytearray(data)
        for place in np.flatnonzero(self._rng.random(len(data)) < self.share)[::-1]:
            flipped = data[place] ^ int(self._rng.integers(1, 256))
            damaged[place : place + 1] = ([], [flipped], [data[place]] * 2)[self._rng.integers(3)]
        return bytes(damaged)


class Uart:
    """Bytes move only as the device's ticks pass, since a pseudo-terminal has no speed of its own."""

    def __init__(self, device: Device, wire: Wire, baud: int = BAUD, noise: Noise | None = None) -> None:
        self.device, self.wire, self.baud, self.noise = device, wire, baud, noise or Noise(0)
        self._spare_bits = 0  # times LOOP_HZ

    def tick(self) -> None:
        room, self._spare_bits = divmod(self._spare_bits + self.baud, BITS_PER_BYTE * LOOP_HZ)
        if sent := self.device.exchange(self.noise(self.wire.take(room)), room):
            self.wire.give(self.noise(sent))


class MemoryWire:
    def __init__(self) -> None:
        self.up, self.down = bytearray(), bytearray()

    def take(self, most: int) -> bytes:
        taken = bytes(self.up[:most])
        del self.up[:most]
        return taken

    def give(self, data: bytes) -> None:
        self.down += data


class PtyWire:
    """The ground opens `path` as it would a USB radio. What it does not read in time is lost."""

    def __init__(self, link: Path | None = None) -> None:
        # The ground's end stays open here too, so that the terminal outlives each program that uses it.
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self.path, self._link = link or Path(os.ttyname(self._theirs)), link
        if link:
            # Not the terminal's own name: after a kill, that would soon lead to some other program's terminal.
            link.symlink_to(f"/proc/{os.getpid()}/fd/{self._theirs}")

    def take(self, most: int) -> bytes:
        try:
            return os.read(self._ours, most)
        except BlockingIOError:
            return b""

    def give(self, data: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._ours, data)

    def close(self) -> None:
        if self._link:
            self._link.unlink(missing_ok=True)
        os.close(self._ours)
        os.close(self._theirs)
