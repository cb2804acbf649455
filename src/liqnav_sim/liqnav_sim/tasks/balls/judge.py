"""The pass rule for one target: arrive at the target, then turn to its colour's side."""

import math
from collections.abc import Callable

import numpy as np

from liqnav_core.geometry import Floats, wrap_angle
from liqnav_sim.rules import Outcome, Situation
from liqnav_sim.vehicle.track import Track, ticks_before

ARRIVAL_DISTANCES = (0.35, 0.65)
ARRIVAL_SPEED = 0.1
TOO_CLOSE = 0.3
TURN_ANGLE = math.radians(40)
TURN_RATE = math.radians(10)
WRONG_TURN_ANGLE = math.radians(20)
LOST_SECONDS = 2.0
TIME_LIMIT = 60.0


class Judge:
    def __init__(self, turn: int) -> None:
        """`turn` is +1 for left and -1 for right."""
        self._turn = turn
        self._last_seen = 0.0
        self._fastest_turn = 0.0
        self.arrival_heading: float | None = None

    def update(self, now: Situation) -> Outcome:
        if now.distance < TOO_CLOSE:
            return Outcome.TOO_CLOSE
        if now.time >= TIME_LIMIT:
            return Outcome.TIMED_OUT
        if self.arrival_heading is None:
            return self._approaching(now)
        return self._turning(now, self._turn * wrap_angle(now.heading - self.arrival_heading))

    def pass_over(self, track: Track, times: Floats, distances: Floats, sees: Callable[[], np.ndarray]) -> int:
        """Updates itself with the first ticks on which nothing happens, and returns how many those are."""
        events = (distances < TOO_CLOSE) | (times >= TIME_LIMIT)
        if self.arrival_heading is None:
            is_slow = np.hypot(track.velocity[:, 0], track.velocity[:, 1]) < ARRIVAL_SPEED
            events |= (seen := sees()) & is_slow & (distances <= ARRIVAL_DISTANCES[1])
            quiet = ticks_before(events | (times - self._last_seen >= LOST_SECONDS))
            self._last_seen = float(times[:quiet].max(where=seen[:quiet], initial=self._last_seen))
        else:
            turned = (self._turn * (track.yaw - self.arrival_heading) + math.pi) % math.tau - math.pi
            quiet = ticks_before(events | (turned <= -WRONG_TURN_ANGLE) | (turned >= TURN_ANGLE))
            self._fastest_turn = float((self._turn * track.yaw_rate[:quiet]).max(initial=self._fastest_turn))
        return quiet

    def _approaching(self, now: Situation) -> Outcome:
        if not now.in_frame:
            return Outcome.LOST_TARGET if now.time - self._last_seen >= LOST_SECONDS else Outcome.PENDING
        self._last_seen = now.time
        if ARRIVAL_DISTANCES[0] <= now.distance <= ARRIVAL_DISTANCES[1] and now.horizontal_speed < ARRIVAL_SPEED:
            self.arrival_heading = now.heading
        return Outcome.PENDING

    def _turning(self, now: Situation, turned: float) -> Outcome:
        self._fastest_turn = max(self._fastest_turn, self._turn * now.yaw_rate)
        if turned <= -WRONG_TURN_ANGLE:
            return Outcome.WRONG_TURN
        if turned >= TURN_ANGLE:
            return Outcome.PASSED if self._fastest_turn > TURN_RATE else Outcome.SLOW_TURN
        return Outcome.PENDING
