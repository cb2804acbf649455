"""What a few seconds of an autopilot's link show."""

import math
from typing import Any

from liqnav_policy.autopilots.backend import Backend, VehicleState
from liqnav_policy.autopilots.mavlink import MavlinkBackend
from liqnav_policy.autopilots.settings import VehicleSettings
from liqnav_policy.preflight.failsafes import RULES, check_failsafes, parameter_value
from liqnav_policy.preflight.finding import Finding
from liqnav_policy.preflight.streams import check_rate
from liqnav_policy.settings import GuardSettings

SETTLING, MEASURING, SEARCHING = (
    3.0,
    2.0,
    5.0,
)  # s for the rates that it asks for to begin, to time them, and to be heard
ASKING_INTERVAL = 1.0  # s
LEAST_RATE = 10.0  # Hz of odometry
FASTER = "raise the link's baud rate to 921600, and on PX4 its MAV_n_RATE; send it to no other program"


class AutopilotCheck:
    """Call `step` until it `is_done`."""

    def __init__(self, backend: Backend, settings: VehicleSettings, now: float) -> None:
        self._backend, self._settings, self._state = backend, settings, VehicleState()
        self._began, self._heard_at, self._asked_at = now, math.inf, -math.inf
        self._times, self._values = list[float](), dict[str, float]()
        if isinstance(backend, MavlinkBackend):
            backend.on_parameter = self._note

    def is_done(self, now: float) -> bool:
        return now > (self._began + SEARCHING if math.isinf(self._heard_at) else self._heard_at + SETTLING + MEASURING)

    def step(self, now: float) -> None:
        self._state, motion = self._backend.poll(now)
        if not self._state.connected:
            return
        self._heard_at = min(self._heard_at, now)
        if motion and motion.is_valid and now > self._heard_at + SETTLING:
            self._times.append(now)
        if isinstance(self._backend, MavlinkBackend) and now - self._asked_at > ASKING_INTERVAL:
            self._asked_at = now
            for name in RULES[self._settings.backend].keys() - self._values.keys():
                self._backend.request_parameter(name)

    def findings(self, guard: GuardSettings) -> list[Finding]:
        state, settings = self._state, self._settings
        if not state.connected:
            return [
                Finding(
                    "link", state.detail, "check its power and wiring, and backend:=, connection:= and the baud rate"
                )
            ]
        found = [
            Finding(
                "link",
                f"{settings.backend} at {settings.address}, in {state.mode}, {'' if state.armed else 'not '}armed",
            )
        ]
        if state.hazard == "not a copter":
            found[0] = found[0]._replace(remedy="load ArduCopter; it is not a copter")
        if state.doubt or not self._times:
            remedy = "give it GPS or external odometry, and wait until it would arm in a position mode"
            found.append(Finding("estimator", state.doubt or "it sends no position", remedy))
        else:
            found += [
                Finding("estimator", "it has a good position"),
                check_rate("odometry", self._times, LEAST_RATE, guard, FASTER),
            ]
        if isinstance(self._backend, MavlinkBackend):
            return [*found, *check_failsafes(settings.backend, self._values)]
        return [
            *found,
            Finding.unchecked("failsafes", f"{settings.backend} gives no way to read them; check them by hand"),
        ]

    def _note(self, message: Any) -> None:
        self._values[message.param_id] = parameter_value(message, self._settings.backend)
