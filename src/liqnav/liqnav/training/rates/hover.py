"""A firmware vehicle that holds its place while a pilot stirs the sticks: the other end of a link, with no scene."""

import itertools
from collections.abc import Iterator

import numpy as np

from liqnav_adapt.link.client import Link
from liqnav_adapt.link.ports import SimulatedPort
from liqnav_adapt.sticks import GENTLE, draw_sticks
from liqnav_core.airframe import Airframe
from liqnav_core.gap import RATE_LOOP_HZ, Gap
from liqnav_core.geometry import Command, Vector3
from liqnav_firmware.uart import BAUD, MemoryWire, Noise
from liqnav_sim.vehicle.firmware_vehicle import FirmwareVehicle
from liqnav_sim.vehicle.state import VehicleState, along

HOLD_GAIN = 0.5  # m/s for each metre from home
STICK_TICKS = 20 * RATE_LOOP_HZ  # drawn at once


def stirred_sticks(rng: np.random.Generator, amplitude: float = GENTLE) -> Iterator[Vector3]:
    draws = (draw_sticks(STICK_TICKS, [amplitude], rng)[:, 0].tolist() for _ in itertools.count())
    return itertools.chain.from_iterable(draws)


def homewards(state: VehicleState) -> Command:
    return Command(*(-HOLD_GAIN * offset for offset in along(state.level_axes, state.position)))


class Hover:
    def __init__(self, airframe: Airframe, gap: Gap, seed: int = 0, amplitude: float = GENTLE) -> None:
        rng = np.random.default_rng(seed)
        self.vehicle, self.armed = FirmwareVehicle(airframe, gap), True
        self.vehicle.reset((0.0, 0.0, 0.0), 0.0, rng)
        self._sticks = stirred_sticks(rng, amplitude)

    def tick(self) -> None:
        if not self.armed:
            self.vehicle.idle()
            return
        self.vehicle.tick(homewards(self.vehicle.state), next(self._sticks))

    def simulated_link(self, key: bytes, baud: int = BAUD, noise: Noise | None = None) -> Link:
        """The vehicle then flies only while the link is read, and as fast as the machine allows."""
        wire = MemoryWire()
        self.vehicle.connect(wire, key, baud, noise)
        return Link(SimulatedPort(wire, self.tick, baud), key)
