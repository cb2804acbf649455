"""From a program that has just started, to a hover at a run's start in the pilot's mode."""

import math
import time
from collections.abc import Callable, Collection

from pymavlink import mavutil

from liqnav_core.errors import InputError
from liqnav_core.geometry import Vector3, wrap_angle
from liqnav_sim.sitl.body import Body
from liqnav_sim.sitl.safety_pilot import SafetyPilot

BEAT, ASKING_BEATS = 0.1, 5  # s between setpoints, and how many of them between requests
STAGE_SECONDS, WALL_SECONDS = 60.0, 45.0  # the most that a stage may take in simulated time, and all on the machine's
AGREEMENT = 0.3  # m between the estimate and the truth, before arming
NEAR, SLOW, FACING = 0.08, 0.08, 0.1  # m, m/s and rad, for a hover at the start
LEAST_CLIMB = 0.3  # m
PARAMETER_SECONDS = 5.0


class TakeOff:
    """`fly` runs the simulation for so many seconds."""

    def __init__(self, pilot: SafetyPilot, body: Body, fly: Callable[[float], None]) -> None:
        self._pilot, self._body, self._fly = pilot, body, fly
        self._deadline = time.monotonic() + WALL_SECONDS

    def check(self, parameters: Collection[str], source: str) -> None:
        """Both programs pass over a name that they do not know."""
        pilot = self._pilot
        self._until("sent no heartbeat", lambda: pilot.heartbeat)
        if mavutil.mode_mapping_bynumber(pilot.heartbeat.type) != mavutil.mode_mapping_acm:
            raise pilot.autopilot.program.failure("is not a multicopter's")
        self._until("found no position that agrees with the true one", self._agrees, pilot.set_up)
        for name in parameters:
            for _ in range(round(PARAMETER_SECONDS / BEAT)):
                if name not in pilot.parameters:
                    pilot.ask_for(name)
                    self._fly(BEAT)
            if name not in pilot.parameters:
                raise InputError(f"{source}: this build of {pilot.autopilot.name} has no parameter {name}")

    def to(self, start: Vector3, yaw: float) -> None:
        pilot, body = self._pilot, self._body

        def arm() -> None:
            if pilot.is_in("computer"):
                pilot.arm()
            else:
                pilot.select("computer")

        def is_there() -> bool:
            assert pilot.estimate
            is_still = math.hypot(*body.state.velocity) < SLOW and abs(wrap_angle(body.state.yaw - yaw)) < FACING
            return math.dist(pilot.estimate, start) < NEAR and is_still

        ground = body.state.position
        self._until("refused to arm", lambda: pilot.is_armed, arm, lambda: pilot.fly_to(ground, yaw))
        pilot.throttle, climb = 0.5, max(start[2] - ground[2], LEAST_CLIMB)
        top = (start[0], start[1], ground[2] + climb)
        self._until(
            "did not take off",
            lambda: body.state.position[2] > ground[2] + LEAST_CLIMB / 2,
            lambda: pilot.autopilot.begin_take_off(climb),
            lambda: pilot.fly_to(top, yaw) if pilot.autopilot.takes_off_by_setpoint else None,
        )
        self._until(
            "did not settle at the start; check the airframe's gains",
            lambda: is_there() and pilot.is_in_the_air,
            stream=lambda: pilot.fly_to(start, yaw),
        )
        self._until("refused the pilot's mode", lambda: pilot.is_in("pilot"), lambda: pilot.select("pilot"))

    def _agrees(self) -> bool:
        estimate = self._pilot.has_origin and self._pilot.estimate
        return bool(estimate and math.dist(estimate, self._body.state.position) < AGREEMENT)

    def _until(
        self,
        failure: str,
        done: Callable[[], object],
        ask: Callable[[], None] = lambda: None,
        stream: Callable[[], None] = lambda: None,
    ) -> None:
        """`stream` is called on every beat, and `ask` now and then."""
        for beat in range(round(STAGE_SECONDS / BEAT)):
            if done():
                return
            if time.monotonic() > self._deadline:
                break
            stream()
            if beat % ASKING_BEATS == 0:
                ask()
            self._fly(BEAT)
        autopilot, said = self._pilot.autopilot, list(self._pilot.said)
        reasons = list(dict.fromkeys(reversed(autopilot.complaints(said) or said)))[:3]
        raise InputError(f"{autopilot.name} {failure}: {'; '.join(reasons) or 'it gave no reason'}")
