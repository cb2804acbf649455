"""Airframes by name or by file."""

from pathlib import Path

from liqnav_core.airframe import Airframe
from liqnav_core.errors import InputError
from liqnav_core.settings import load_settings

SHIPPED = Path(__file__).parents[1] / "config" / "airframes"


def load_airframe(name: str | Path = "crazyflie") -> Airframe:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    path = shipped.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise InputError(f"{name}: no such file, and not a shipped airframe ({', '.join(shipped)})")
    return load_settings(Airframe, path)
