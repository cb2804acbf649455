"""liqnav's glue inside Betaflight's own code: a graph's swap and revert, and the two ways that Betaflight wins."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from liqnav.sitl.outcome import Outcome
from liqnav.training.rates.hover import homewards, stirred_sticks
from liqnav_adapt.graph import Graph, version_text
from liqnav_adapt.link.client import Link
from liqnav_adapt.link.ports import SimulatedPort
from liqnav_adapt.network import Network
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.settings import override
from liqnav_firmware.device import Mode
from liqnav_firmware.results import Result
from liqnav_firmware.uart import MemoryWire
from liqnav_sim.settings import SimSettings
from liqnav_sim.sitl.betaflight_vehicle import BetaflightVehicle
from liqnav_sim.vehicle.interface import make_vehicle

NEAR, UPRIGHT = 2.0, 0.9  # m from its start, and the cosine of its tilt, of a vehicle that is under control
JITTER = 0.2  # exploration, which marks liqnav's outputs
QUIET, WINDOW = 0.1, 25  # the motors' second difference is about 0.17 with it and 0.03 without, over so many ticks
SWITCH_TIME, SIGNAL_TIME, FAILSAFE_TIME = 0.1, 0.5, 3.0  # s


class Quad:
    def __init__(self, vehicle: BetaflightVehicle, network: Network, key: bytes, seed: int) -> None:
        self.vehicle, self.network, sticks = vehicle, network, stirred_sticks(np.random.default_rng(seed))
        self.motors = list[list[float]]()
        vehicle.wire = wire = MemoryWire()

        def tick() -> None:
            vehicle.tick(homewards(vehicle.state), next(sticks))
            self.motors.append(vehicle.motors)

        self.link = Link(SimulatedPort(wire, tick), key)

    @property
    def is_under_control(self) -> bool:
        state = self.vehicle.state
        return bool(np.hypot(*state.position[:2]) < NEAR and state.axes[2][2] > UPRIGHT)

    def push(self, network: Network) -> tuple[Graph, Result, float]:
        upload = self.link.push(graph := Graph.of(network))
        return graph, self.link.await_trial(upload), upload.seconds

    def time_to_lose_the_motors(self, cause: Callable[[], None]) -> float | None:
        """From `cause` until the last jitter of liqnav's exploration. None if there was none to begin with."""
        self.push(self.network)
        self.link.explore(JITTER)
        self.link.wait(0.3)
        began = len(self.motors)
        cause()
        self.link.wait(1.0)
        steps = np.abs(np.diff(self.motors, 2, axis=0)).mean(axis=1)
        roughness = np.median(np.lib.stride_tricks.sliding_window_view(steps, WINDOW), axis=1)
        rough = np.flatnonzero(roughness > QUIET) + WINDOW // 2
        return max(int(rough[-1]) - began, 0) / RATE_LOOP_HZ if began - WINDOW in rough else None


def _with_signs_reversed(network: Network) -> Network:
    *hidden, (weights, biases) = network.layers
    return dataclasses.replace(network, layers=(*hidden, (-weights, -biases)))


def _swap(quad: Quad) -> Outcome:
    graph, result, seconds = quad.push(quad.network)
    quad.link.wait(5.0)
    status = quad.link.connect()
    ok = result is Result.CONFIRMED and (status.active, status.mode) == (graph.version, Mode.NETWORK)
    text = f"active after {seconds:.2f} s; {result.explain()}; {status.missed_ticks} ticks missed"
    return Outcome(ok and quad.is_under_control, text, {"seconds": seconds, "missed_ticks": status.missed_ticks})


def _revert(quad: Quad) -> Outcome:
    good, *_ = quad.push(quad.network)
    _, result, _ = quad.push(_with_signs_reversed(quad.network))
    status = quad.link.connect()
    quad.link.wait(8.0)
    seconds = (status.revert_tick - status.swap_tick) / RATE_LOOP_HZ
    ok = result in (Result.POOR_TRACKING, Result.CHATTER) and status.active == good.version and quad.is_under_control
    text = f"after {seconds:.3f} s {result.explain()}; {version_text(status.active)} flies again"
    return Outcome(ok, text + ("" if quad.is_under_control else ", but has lost control"), {"seconds": seconds})


def _switch(quad: Quad) -> Outcome:
    seconds = quad.time_to_lose_the_motors(lambda: setattr(quad.vehicle, "switched_on", False))
    quad.link.wait(4.0)
    status = quad.link.connect()
    if seconds is None:
        return Outcome(False, "liqnav never had the motors", {})
    ok = seconds <= SWITCH_TIME and status.standby is Result.SWITCHED_OFF and quad.is_under_control
    return Outcome(
        ok, f"Betaflight had the motors after {seconds:.2f} s; {status.standby.explain()}", {"seconds": seconds}
    )


def _failsafe(quad: Quad) -> Outcome:
    seconds = quad.time_to_lose_the_motors(lambda: setattr(quad.vehicle, "has_signal", False))
    quad.link.wait(FAILSAFE_TIME)
    stopped = len(list(itertools.takewhile(lambda motors: max(motors) <= 0, reversed(quad.motors)))) / RATE_LOOP_HZ
    if seconds is None:
        return Outcome(False, "liqnav never had the motors", {})
    ok = seconds <= SIGNAL_TIME and quad.link.connect().mode in (Mode.STANDBY, Mode.DISARMED)
    ending = f"stopped them after {1 + FAILSAFE_TIME - stopped:.1f} s" if stopped else "flies its failsafe"
    return Outcome(
        ok,
        f"Betaflight had the motors after {seconds:.2f} s, and {ending}",
        {"seconds": seconds, "stopped": bool(stopped)},
    )


TRIALS = {
    "a graph is swapped in": _swap,
    "a graph destabilises it": _revert,
    "pilot switches liqnav off": _switch,
    "radio signal is lost": _failsafe,
}


class RateRehearsal(NamedTuple):
    sim: SimSettings
    network: Network
    key: bytes

    def fly(self, name: str) -> Outcome:
        vehicle = make_vehicle(override(self.sim, {"rate_loop": "firmware"}))
        assert isinstance(vehicle, BetaflightVehicle)
        with contextlib.closing(vehicle):
            return TRIALS[name](Quad(vehicle, self.network, self.key, self.sim.seed))
