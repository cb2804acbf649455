"""The last check before the vehicle: commands are finite, within limits and fresh, or the vehicle hovers.

It knows nothing of obstacles, and cannot tell a wrong command from a right one.
"""

import functools
import math
import statistics
from collections import deque
from enum import Enum

from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command
from liqnav_policy.fence import Fence
from liqnav_policy.settings import GuardSettings

INTERVALS_REMEMBERED = 5
LONGEST_RAMP_STEP = 0.1  # s; a pause must not add up to one jump


class GuardState(str, Enum):
    WAITING = "waiting for the first command"
    PASSING = "passing commands"
    LIMITING = "limiting speed"
    FENCED = "slowing for the fence"
    NOT_FINITE = "hovering: the command was NaN or infinite"
    LATE = "hovering: the command's stamp is too old, or on another clock (see use_sim_time)"
    STALE = "hovering: commands have stopped"
    NO_ODOMETRY = "hovering: the fence has no odometry"
    NO_VEHICLE = "hovering: the link to the autopilot is lost"
    HALTED = "hovering: the stop service was called"
    HANDED_OVER = "silent, for the autopilot's failsafe"
    OVERRIDDEN = "disengaged: the pilot or the autopilot took over"
    DISENGAGED = "disengaged: waiting for the engage service"

    @functools.cached_property
    def hovering(self) -> bool:
        return self.value.startswith("hovering")

    @functools.cached_property
    def flying(self) -> bool:
        return self in (GuardState.PASSING, GuardState.LIMITING, GuardState.FENCED)

    @property
    def silent(self) -> bool:
        """Nothing may be sent to the vehicle."""
        return not (self.flying or self.hovering)


class Guard:
    """Times are seconds on any one clock."""

    def __init__(self, settings: GuardSettings) -> None:
        self.settings, self.fence = settings, Fence(settings)
        self._held: GuardState | None = None if settings.engaged else GuardState.DISENGAGED  # until it is engaged
        self._verdict, self._wanted = GuardState.WAITING, HOVER  # of the policy's last command
        self.state = self._cause = self._held or self._verdict
        self._received: float | None = None
        self._intervals = deque([1 / settings.rate], INTERVALS_REMEMBERED)
        self._flown, self._flown_at, self._hovering_since = HOVER, math.inf, math.inf
        self._pilot_flies = self._vehicle_obeyed = self._vehicle_heard = self._vehicle_lost = False

    @property
    def engaged(self) -> bool:
        return self._held is None

    @property
    def reason(self) -> str:
        if self.state is GuardState.HANDED_OVER:
            return f"{self.state.value}: {self._cause.value.removeprefix('hovering: ')}"
        return self.state.value

    @property
    def timeout(self) -> float:
        """It follows the measured frame rate. The median lets neither an outage nor a burst move it."""
        period = statistics.median_high(self._intervals)
        return min(max(self.settings.timeout_periods * period, self.settings.min_timeout), self.settings.max_timeout)

    def engage(self, now: float) -> None:
        """The fence is then centred on the vehicle."""
        if self.engaged:
            return
        if self._pilot_flies:
            raise InputError("the pilot's override is on")
        if self.settings.fence and not self.fence.knows_position(now):
            raise InputError("the fence has no odometry; give it an odom topic, or turn it off")
        self.fence.centre_here()
        self._held, self._hovering_since = None, math.inf

    def stop(self) -> None:
        """Hover, and then hand over, until it is engaged again."""
        self._held = self._held or GuardState.HALTED

    def note_override(self, pilot_flies: bool) -> None:
        self._pilot_flies = pilot_flies
        if pilot_flies:
            self._held = GuardState.OVERRIDDEN

    def note_vehicle(self, connected: bool, obeying: bool) -> None:
        """An autopilot that stops obeying has been taken over, by its pilot or by its failsafe."""
        self._vehicle_heard |= connected
        self._vehicle_lost = self._vehicle_heard and not connected
        if connected:
            if self._vehicle_obeyed and not obeying:
                self._held = GuardState.OVERRIDDEN
            self._vehicle_obeyed = obeying

    def accept(self, command: Command, now: float, age: float = 0.0) -> Command:
        """Take the policy's command for an image taken `age` seconds ago, and return what to fly."""
        if self._received is not None and now > self._received:
            self._intervals.append(now - self._received)
        self._received = now
        if not all(map(math.isfinite, command)):
            self._verdict = GuardState.NOT_FINITE
        elif not self.settings.lockstep and age > max(self.timeout, self.settings.max_delay):
            self._verdict = GuardState.LATE
        else:
            self._wanted = self._limited(command)
            self._verdict = GuardState.PASSING if self._wanted == command else GuardState.LIMITING
        return self.output(now)

    def output(self, now: float) -> Command:
        """What to fly now, unless the state is silent."""
        self.state = self._cause = self._held or self._fault(now) or self._verdict
        command = self._ramped(now) if self.state.flying else HOVER
        if self.state.flying and self.settings.fence and (inside := self.fence.limited(command)) != command:
            self.state, command = GuardState.FENCED, inside
        self._hovering_since = min(self._hovering_since, now) if self.state.hovering else math.inf
        if 0 < self.settings.hand_over_after <= now - self._hovering_since:
            self.state = GuardState.HANDED_OVER
        self._flown, self._flown_at = command, now
        return command

    def _fault(self, now: float) -> GuardState | None:
        if self._received is None:
            return None
        # A clock that went back hides a command's age, so that is stale too.
        if not self.settings.lockstep and not 0 <= now - self._received <= self.timeout:
            self._verdict = GuardState.STALE
        if self._vehicle_lost:
            return GuardState.NO_VEHICLE
        return GuardState.NO_ODOMETRY if self.settings.fence and not self.fence.knows_position(now) else None

    def _ramped(self, now: float) -> Command:
        if self._flown == self._wanted:
            return self._wanted
        limits, elapsed = self.settings, min(max(now - self._flown_at, 0), LONGEST_RAMP_STEP)
        velocity = _towards(self._flown[:3], self._wanted[:3], limits.max_acceleration, elapsed)
        return Command(*velocity, *_towards(self._flown[3:], self._wanted[3:], limits.max_yaw_acceleration, elapsed))

    def _limited(self, command: Command) -> Command:
        limits = self.settings
        # Scaling both components alike keeps the direction of travel.
        scale = limits.max_horizontal_speed / max(
            math.hypot(command.forward, command.left), limits.max_horizontal_speed
        )
        return Command(
            command.forward * scale,
            command.left * scale,
            min(max(command.up, -limits.max_vertical_speed), limits.max_vertical_speed),
            min(max(command.yaw_rate, -limits.max_yaw_rate), limits.max_yaw_rate),
        )


def _towards(start: tuple[float, ...], goal: tuple[float, ...], rate: float, elapsed: float) -> tuple[float, ...]:
    if not rate or (distance := math.dist(start, goal)) <= rate * elapsed:
        return goal
    return tuple(old + (new - old) * rate * elapsed / distance for old, new in zip(start, goal, strict=True))
