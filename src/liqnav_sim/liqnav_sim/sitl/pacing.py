"""Runs a world under PX4 or ArduPilot against the wall clock, for nodes that are set up as they are onboard."""

import time

from liqnav_core.geometry import HOVER, Command
from liqnav_sim.pacing import MAX_CATCH_UP, Pacer, RealTime, WorldCommand
from liqnav_sim.sitl.mavlink_vehicle import MavlinkVehicle
from liqnav_sim.timing import TICK_RATE, TICKS_PER_SAMPLE, tick_nanoseconds


class Rehearsal(Pacer):
    """It takes off and hovers. The run is judged from `release`. Stamps are on the machine's clock, as a camera's are.

    Attributes:
        slipped: Seconds by which the simulation has fallen behind for good, in this run.
    """

    poll_interval = RealTime.poll_interval
    _wall_origin: float
    _epoch_ns: int
    _ticks: int  # since the take-off

    @property
    def vehicle(self) -> MavlinkVehicle:
        assert isinstance(self._world.vehicle, MavlinkVehicle)
        return self._world.vehicle

    @property
    def stamp_ns(self) -> int:
        return self._epoch_ns + tick_nanoseconds(self._ticks)

    def command(self, command: Command | WorldCommand, stamp_ns: int, now: float) -> None:
        """Only the vehicle node's setpoints count."""

    def release(self) -> None:
        self._world.catch_up()
        self.waiting, self._started_ns, self.slipped = False, self.stamp_ns, 0.0

    def poll(self, now: float) -> None:
        if (behind := now - self._wall_origin - self._ticks / TICK_RATE - MAX_CATCH_UP) > 0:
            self._wall_origin, self.slipped = self._wall_origin + behind, self.slipped + behind
            self._epoch_ns += round(behind * 1e9)
        while self._ticks / TICK_RATE < now - self._wall_origin:
            self._ticks += 1
            if self.waiting:
                self._hover()
            else:
                before = self._world.episode.state
                self._world.step(HOVER)
                self._after_tick(before)

    def _begin(self, now: float) -> None:
        self.vehicle.take_off(self._world.ground_below())
        self._wall_origin, self._epoch_ns, self._ticks = time.monotonic(), time.time_ns(), 0
        self.waiting, self.slipped = True, 0.0

    def _hover(self) -> None:
        self.vehicle.fly(1 / TICK_RATE)
        has_frame = self._ticks % round(TICK_RATE / self._world.rate) == 0
        if has_frame or self._ticks % TICKS_PER_SAMPLE == 0:
            self._world.catch_up()
            self._started_ns = self.stamp_ns
            self._publish(waiting=True, camera=has_frame)
