"""The parts of a simulated flight controller: the firmware built for an airframe, and its serial port."""

import os
from pathlib import Path

from liqnav_core.airframe import Airframe
from liqnav_core.airframe_id import AirframeId
from liqnav_core.errors import InputError
from liqnav_core.key import create_key, key_path, read_key
from liqnav_core.pid_gains import axis_directions, fallback_gains
from liqnav_firmware.device import NO_KEY, Device
from liqnav_firmware.uart import PtyWire


def new_device(airframe: Airframe, key: bytes = NO_KEY) -> Device:
    try:
        return Device(fallback_gains(airframe), axis_directions(airframe), key, AirframeId.of(airframe))
    except ValueError as error:
        raise InputError(f"{airframe.name}: {error}") from error


def open_serial_port(link: Path | None, key: str | Path | None) -> tuple[PtyWire, bytes]:
    """A pseudo-terminal, and the secret in the key file. A user who has no key yet is given one."""
    if not key:
        create_key(key_path())
    secret = read_key(key_path(key))
    return open_terminal(link), secret


def open_terminal(link: Path | None) -> PtyWire:
    if link and link.is_symlink() and not os.path.exists(link):
        link.unlink()  # left by a simulator that was killed
    if link and link.exists():
        raise InputError(f"{link}: it exists; stop the simulator that made it, or name another port")
    if link and not link.parent.is_dir():
        raise InputError(f"{link}: there is no folder {link.parent}")
    return PtyWire(link)
