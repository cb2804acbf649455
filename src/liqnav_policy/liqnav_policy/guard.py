"""The last check before the vehicle: commands are finite, within limits and fresh, or the vehicle hovers.

It knows nothing of obstacles, and cannot tell a wrong command from a right one.
"""

import math
import statistics
from collections import deque
from enum import Enum

from liqnav_core.geometry import HOVER, Command
from liqnav_policy.settings import GuardSettings

INTERVALS_REMEMBERED = 5


class GuardState(str, Enum):
    WAITING = "waiting for the first command"
    PASSING = "passing commands"
    LIMITING = "limiting speed"
    NOT_FINITE = "hovering: the command was NaN or infinite"
    LATE = "hovering: the command's stamp is too old, or on another clock (see use_sim_time)"
    STALE = "hovering: commands have stopped"

    @property
    def hovering(self) -> bool:
        return self in (GuardState.NOT_FINITE, GuardState.LATE, GuardState.STALE)


class Guard:
    """Times are seconds on any one clock."""

    def __init__(self, settings: GuardSettings) -> None:
        self.settings = settings
        self.state = GuardState.WAITING
        self._command = HOVER
        self._received: float | None = None
        self._intervals = deque([1 / settings.rate], INTERVALS_REMEMBERED)

    @property
    def timeout(self) -> float:
        """It follows the measured frame rate. The median lets neither an outage nor a burst move it."""
        period = statistics.median_high(self._intervals)
        return min(max(self.settings.timeout_periods * period, self.settings.min_timeout), self.settings.max_timeout)

    def accept(self, command: Command, now: float, age: float = 0.0) -> Command:
        """Take the policy's command for an image taken `age` seconds ago, and return what to fly."""
        if self._received is not None and now > self._received:
            self._intervals.append(now - self._received)
        self._received = now
        if not all(map(math.isfinite, command)):
            self.state, self._command = GuardState.NOT_FINITE, HOVER
        elif not self.settings.lockstep and age > max(self.timeout, self.settings.max_delay):
            self.state, self._command = GuardState.LATE, HOVER
        else:
            self._command = self._limited(command)
            self.state = GuardState.PASSING if self._command == command else GuardState.LIMITING
        return self._command

    def output(self, now: float) -> Command:
        """What to fly between commands. A clock that went back hides a command's age, so that is stale too."""
        if self._received is not None and not self.settings.lockstep and not 0 <= now - self._received <= self.timeout:
            self.state, self._command = GuardState.STALE, HOVER
        return self._command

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
