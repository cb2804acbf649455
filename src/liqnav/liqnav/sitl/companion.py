"""The vehicle node's driver and back end in this process, on a simulated autopilot's serial port and its clock."""

import contextlib
import math
from collections.abc import Callable, Iterator

from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER
from liqnav_policy.autopilots.driver import Driver
from liqnav_policy.autopilots.mavlink import MavlinkBackend
from liqnav_policy.autopilots.motion import Motion
from liqnav_policy.autopilots.settings import VehicleSettings, vehicle_settings
from liqnav_policy.guard import Guard
from liqnav_policy.limits import SpeedLimits
from liqnav_sim.sitl.mavlink_vehicle import MavlinkVehicle
from liqnav_sim.timing import TICK_RATE
from liqnav_sim.vehicle.state import VehicleState, in_world
from liqnav_sim.world import World

ENGAGING = 20.0  # s that it may take
STEP = 0.05  # s


def companion_settings(autopilot: str, port: str, guard: SpeedLimits) -> VehicleSettings:
    """An aircraft's, with limits that let through what the guard does."""
    usual = vehicle_settings()
    limits = {name: max(getattr(usual, name), getattr(guard, name)) for name in SpeedLimits.model_fields}
    return vehicle_settings(backend=autopilot, connection=port, **limits)


class Companion:
    """Call `exchange` on every tick. It passes on what the topics between the guard and the vehicle node would."""

    def __init__(self, vehicle: MavlinkVehicle, guard: Guard, settings: VehicleSettings) -> None:
        self.vehicle, self.guard, self.backend = vehicle, guard, MavlinkBackend(settings)
        self.driver = Driver(self.backend, settings)
        self.has_guard = True
        self._due = -math.inf

    def exchange(self) -> Motion | None:
        """Returns the autopilot's estimate, when there is a new one."""
        guard, driver, now = self.guard, self.driver, self.vehicle.time
        stops = self.has_guard and (order := guard.order) and driver.accept(order, now)
        if not stops and now < self._due:
            return None
        self._due = now + driver.period - 0.5 / TICK_RATE
        if motion := driver.step(now):
            guard.note_odometry(motion.position, motion.yaw, now)
        guard.note_vehicle(driver.state.connected, driver.state.obeying)
        guard.note_permit(driver.permit)
        return motion

    def engage(self, fly: Callable[[], object]) -> None:
        """As the manual has it: engage, and then select the computer's mode. `fly` lets a moment pass."""
        guard, deadline, problem = self.guard, self.vehicle.time + ENGAGING, ""
        while not (guard.state.flying and self.driver.state.obeying):
            if self.vehicle.time > deadline:
                problem = problem or (self.driver.state.detail if guard.state.flying else guard.reason)
                raise InputError(f"the guard could not be engaged: {problem}")
            try:
                guard.engage(self.vehicle.time)
                guard.output(self.vehicle.time)
                problem = ""
            except InputError as refusal:
                problem = str(refusal)
            if guard.state.flying:
                self.vehicle.pilot.select("computer")
            fly()


def as_state(motion: Motion) -> VehicleState:
    w, x, y, z = motion.orientation
    state = VehicleState.of(motion.position, (x, y, z, w), motion.velocity, motion.rates)
    return state._replace(velocity=in_world(state.axes, motion.velocity))


@contextlib.contextmanager
def engaged(world: World, guard: Guard) -> Iterator[Callable[[], float]]:
    """Takes off, and hands the vehicle to the guard. Yields the flight loop's `companion`."""
    vehicle, estimate, commanded_at = world.vehicle, world.state, -math.inf
    assert isinstance(vehicle, MavlinkVehicle)

    def exchange() -> float:
        nonlocal estimate
        if motion := companion.exchange():
            estimate = as_state(motion)
        world.rig.adopt(estimate)
        return vehicle.time

    def hover() -> None:
        nonlocal commanded_at
        for _ in range(round(STEP * TICK_RATE)):
            if vehicle.time - commanded_at >= 1 / world.rate:  # the guard learns the rate from these
                commanded_at = vehicle.time
                guard.accept(HOVER, vehicle.time)
            guard.output(exchange())
            vehicle.fly(1 / TICK_RATE)

    with contextlib.closing(vehicle), contextlib.closing(vehicle.serve()) as wire:
        vehicle.take_off(world.ground_below())
        companion = Companion(
            vehicle, guard, companion_settings(world.settings.autopilot, str(wire.path), guard.settings)
        )
        with contextlib.closing(companion.backend):
            companion.engage(hover)
            world.catch_up()
            yield exchange
