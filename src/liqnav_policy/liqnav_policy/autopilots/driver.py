"""Turns an engaged guard's orders into a steady stream of setpoints, which ends with a hover."""

import math
import secrets

from liqnav_core.geometry import HOVER, Command
from liqnav_policy.autopilots.backend import Backend, VehicleState
from liqnav_policy.autopilots.motion import Motion
from liqnav_policy.autopilots.settings import VehicleSettings
from liqnav_policy.permit import Order, Permit
from liqnav_policy.track import Track


class Driver:
    """A gap in the orders or the position only pauses a flight, for `hover_time`. All else ends it and its permit."""

    def __init__(self, backend: Backend, settings: VehicleSettings) -> None:
        self.period = 1 / settings.setpoint_rate
        self.state = VehicleState()
        self.permit = Permit(secrets.randbits(64), refusal="it is starting")
        self.activity = "silent"
        self.sent: Command | None = None
        self._backend, self._settings = backend, settings
        self._track = Track(settings, settings.telemetry_timeout)
        self._motion: Motion | None = None
        self._command, self._limiting = HOVER, False
        self._ordered_at: float | None = None  # None until the permit is used
        self._faulty_since, self._hover_until = math.inf, -math.inf

    def accept(self, order: Order, now: float) -> bool:
        """Returns whether it stops the vehicle, which should not wait for the next period."""
        self._check_for_a_stall(now)
        if order.permit != self.permit.id:
            return False
        before = self._command
        if order.release:
            self._end("the guard disengaged", now)
        elif self._ordered_at is None and self.permit.refusal:  # the engage and the refusal crossed
            self._end(self.permit.refusal, now)
        else:
            self._command = self._settings.limited(order.command) if all(map(math.isfinite, order.command)) else HOVER
            self._ordered_at, self._limiting = now, self._command != order.command
            self.permit = self.permit._replace(first=False)
        return self._command == HOVER != before

    def step(self, now: float) -> Motion | None:
        """Call it every `period`. Returns the vehicle's motion when there is a new measurement."""
        self._check_for_a_stall(now)
        before, (self.state, motion) = self.state, self._backend.poll(now)
        if motion := motion if motion and motion.is_valid else None:
            self._motion = motion
            self._track.locate(motion.position, motion.yaw, now)
        fault = self._fault(now)
        self.permit = self.permit._replace(refusal=self.state.hazard or fault)
        self._end_if_needed(before, fault, now)
        self.sent = command = self._setpoint(fault, now)
        # The last word is never a position: ArduPilot would keep it, and fly to it when its estimate jumped.
        self._backend.send(command, self._motion if self._is_following else None, now)
        return motion

    def close(self, now: float) -> None:
        # After a hand-over someone else may be flying, and a hover would interrupt them.
        if self.activity != "silent":
            self._backend.send(HOVER, None, now)
        self._backend.close()

    def _fault(self, now: float) -> str:
        if not self.state.connected:
            return self.state.detail
        if self.state.doubt:
            return self.state.doubt
        if self._track.jumped:
            return "its position jumped, or it is flying fast"
        return "" if self._track.is_current(now) else "it is not reporting a live position"

    def _end_if_needed(self, before: VehicleState, fault: str, now: float) -> None:
        state, flying = self.state, self._ordered_at is not None
        if state.hazard:
            if flying or not before.hazard:
                self._end(state.hazard, now)
            self._hover_until = -math.inf
        elif state.take_overs != before.take_overs or (before.obeying and state.connected and not state.obeying):
            self._end("the pilot or the autopilot took over", now)
            if not state.obeying:  # if it is back in our mode already, it needs the hover
                self._hover_until = -math.inf
        elif flying and (self._track.jumped or not state.connected):  # a lost link may hide a take-over
            self._end(fault, now)
        elif flying:
            self._faulty_since = min(self._faulty_since, now) if fault else math.inf
            if now - self._faulty_since > self._settings.hover_time:
                self._end(fault, self._faulty_since)

    def _check_for_a_stall(self, now: float) -> None:
        if self._ordered_at is not None and now - self._orders_expire_at > self._settings.hover_time:
            # If this process was the one that stalled, the hover is still to be sent.
            self._end("the guard's commands stopped", now if self._is_following else self._orders_expire_at)

    @property
    def _orders_expire_at(self) -> float:
        """A period early, since the next chance to hover comes after the time-out."""
        ordered_at = -math.inf if self._ordered_at is None else self._ordered_at
        return ordered_at + self._settings.command_timeout - self.period

    @property
    def _is_following(self) -> bool:
        return self.activity.startswith("sending")

    def _end(self, cause: str, hovering_since: float) -> None:
        if self._ordered_at is not None:
            self._hover_until = hovering_since + self._settings.hover_time
        self.permit = self.permit._replace(id=secrets.randbits(64), last_end=cause)
        self._command, self._ordered_at, self._faulty_since = HOVER, None, math.inf

    def _setpoint(self, fault: str, now: float) -> Command | None:
        if now <= self._orders_expire_at and not fault:
            self.activity = "sending commands" + (", slowed to this node's limits" if self._limiting else "")
            if self.state.obeying:
                self._track.expect_travel(math.hypot(*self._command[:3]) * self.period)
            return self._command
        hovering = self._ordered_at is not None or now <= self._hover_until
        self.activity = "hovering before the hand-over" if hovering else "silent"
        return HOVER if hovering else None
