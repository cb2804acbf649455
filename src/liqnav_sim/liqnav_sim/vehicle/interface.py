"""What every vehicle offers, and the choice between them."""

from collections.abc import Sequence
from typing import Protocol

from numpy.random import Generator

from liqnav_core.airframe import Airframe
from liqnav_core.geometry import Command, Vector3
from liqnav_sim.settings import SimSettings
from liqnav_sim.sitl.betaflight_vehicle import BetaflightVehicle
from liqnav_sim.sitl.mavlink_vehicle import MavlinkVehicle
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.compiled_vehicle import MAX_ROTORS, CompiledVehicle
from liqnav_sim.vehicle.firmware_vehicle import FirmwareVehicle
from liqnav_sim.vehicle.gap import named_gap
from liqnav_sim.vehicle.pid_vehicle import PidVehicle
from liqnav_sim.vehicle.state import VehicleState


class Vehicle(Protocol):
    """A body under its own control loops."""

    airframe: Airframe

    @property
    def state(self) -> VehicleState: ...

    def reset(self, position: Sequence[float], yaw: float, rng: Generator, wind: Vector3) -> None:
        """At rest, as after a long hover in this steady wind."""

    def step(self, command: Command, wind: Vector3) -> None:
        """Flies one tick, of 1/240 s."""

    def halt(self) -> None:
        """Stops dead, and stays there until it is reset."""


def make_vehicle(settings: SimSettings, compiled: bool = False) -> Vehicle:
    """`compiled` takes the C twin of PyBullet under the simulator's loops, where the settings ask for those."""
    airframe = load_airframe(settings.airframe)
    if settings.lag:
        gains = airframe.gains.model_copy(update={"velocity": 1 / settings.lag})
        airframe = airframe.model_copy(update={"gains": gains})
    if settings.autopilot != "none":
        return (MavlinkVehicle if settings.has_companion else BetaflightVehicle)(
            airframe, named_gap(settings.gap), settings
        )
    if settings.rate_loop == "firmware":
        return FirmwareVehicle(airframe, named_gap(settings.gap))
    return CompiledVehicle(airframe) if compiled and len(airframe.rotors) <= MAX_ROTORS else PidVehicle(airframe)
