"""Turns commands that come and go into a steady stream of setpoints, which ends with a hover."""

import math

from liqnav_core.geometry import HOVER, Command
from liqnav_policy.vehicles.backend import Backend, VehicleState
from liqnav_policy.vehicles.motion import Motion
from liqnav_policy.vehicles.settings import VehicleSettings

ABSURD_SPEED = 1000.0  # m/s or rad/s. The guard sets the real limits; this keeps setpoints within float32


class Driver:
    def __init__(self, backend: Backend, settings: VehicleSettings) -> None:
        self.period = 1 / settings.setpoint_rate
        self.state = VehicleState()
        self._backend, self._settings = backend, settings
        self._command, self._commanded_at = HOVER, -math.inf
        self._following = False
        self._hovering_since: float | None = None

    @property
    def activity(self) -> str:
        if self._following:
            return "sending commands"
        return "silent" if self._hovering_since is None else "hovering before the hand-over"

    def accept(self, command: Command, now: float) -> bool:
        """Returns whether it stops the vehicle, which should not wait for the next period."""
        usable = all(abs(value) < ABSURD_SPEED for value in command)  # false for NaN too
        before, self._command, self._commanded_at = self._command, command if usable else HOVER, now
        return self._command == HOVER != before

    def step(self, now: float) -> Motion | None:
        """Call it every `period`. Returns the vehicle's motion when there is a new measurement."""
        self.state, motion = self._backend.poll(now)
        self._backend.send(self._setpoint(now), now)
        return motion if motion and motion.is_valid else None

    def close(self, now: float) -> None:
        # After a hand-over someone else may be flying, and a hover would interrupt them.
        if self._following or self._hovering_since is not None:
            self._backend.send(HOVER, now)
        self._backend.close()

    def _setpoint(self, now: float) -> Command | None:
        # A period early, since the next chance to hover comes after the time-out.
        fresh = now - self._commanded_at <= self._settings.command_timeout - self.period
        was_following, self._following = self._following, fresh and self.state.connected
        if self._following:
            self._hovering_since = None
            return self._command
        if was_following:
            self._hovering_since = now
        if self._hovering_since is not None and now - self._hovering_since > self._settings.hover_time:
            self._hovering_since = None
        return None if self._hovering_since is None else HOVER
