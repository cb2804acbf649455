"""In-air faults under PX4's or ArduPilot's own code. Each has a flight to itself, and is judged by the true state."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liqnav.sitl.aircraft import Aircraft, airborne
from liqnav.sitl.outcome import Outcome
from liqnav_core.geometry import Command
from liqnav_core.settings import override
from liqnav_policy.autopilots.last_word import INTERVAL, SPEAKS_FOR
from liqnav_policy.guard import GuardState
from liqnav_policy.settings import GuardSettings
from liqnav_sim.settings import SimSettings

RUN_UP, WATCHED = 3.5, 5.0  # s before a fault, and after its end
FENCE_ALLOWANCE = 0.3  # m
TAKE_OVERS, SHORTEST_TAKE_OVER = 20, 0.3
OVERSPEED = 1.3  # of the limit, for an autopilot's overshoot
LEAST_SPEED = 0.1  # m/s, without which a fault would prove nothing


@dataclass(frozen=True)
class Fault:
    """It strikes in level flight at the speed limit, and lasts so many seconds.

    The vehicle may then fly on for the guard's `stopping_time`, and the seconds in which the fault can be `noticed`.
    """

    strike: Callable[[Aircraft], object]
    seconds: float = 2.5
    resumes: bool = False
    noticed: float = 0.5
    autopilots: bool = False  # the autopilot's own failsafe then flies it, wherever that leads

    def __call__(self, aircraft: Aircraft) -> Outcome:
        guard, vehicle, speed = aircraft.guard, aircraft.vehicle, aircraft.guard.settings.max_horizontal_speed
        aircraft.engage(Command(speed))
        aircraft.fly(RUN_UP)
        struck_at, place, was_flying = (
            vehicle.time,
            vehicle.state.position,
            math.hypot(*vehicle.state.velocity) > LEAST_SPEED,
        )
        aircraft.modes = [vehicle.pilot.mode]
        self.strike(aircraft)
        path = aircraft.fly(self.seconds)
        stopped_at, words = aircraft.told_to_move_at, guard.reason
        aircraft.mend()
        later = aircraft.fly(WATCHED)
        resumed, reaction = aircraft.told_to_move_at > stopped_at, max(stopped_at - struck_at, 0.0)
        # Level, since a failsafe may land it.
        flown = float(np.hypot(*((path if resumed else np.vstack([path, later])) - place)[:, :2].T).max())
        is_near = self.autopilots or flown <= speed * (guard.settings.stopping_time + self.noticed)
        text = f"stopped in {reaction:.2f} s, {flown:.2f} m on; {'flew on after it' if resumed else 'stayed stopped'}"
        text += f"; {' > '.join(aircraft.modes)}; {words}" if was_flying else "; but it was not flying before"
        ok = was_flying and is_near and reaction <= self.noticed + 0.05 and resumed == self.resumes
        return Outcome(ok, text, {"at": struck_at, "reaction": reaction, "distance": flown, "resumed": resumed})


def _set(
    part: Callable[[Aircraft], object] = lambda aircraft: aircraft, **values: object
) -> Callable[[Aircraft], None]:
    return lambda aircraft: vars(part(aircraft)).update(values)


def _kill_the_node(aircraft: Aircraft) -> None:
    aircraft.has_node = False
    for _ in range(round(SPEAKS_FOR / INTERVAL)):  # its last word
        aircraft.fly(INTERVAL)
        aircraft.cable.intruder = aircraft.companion.backend.hover_packet()


def _too_fast(aircraft: Aircraft) -> Outcome:
    aircraft.engage(Command(50.0))
    top = float(np.linalg.norm(np.diff(aircraft.fly(5.0)[::24], axis=0), axis=1).max() * 10)
    limit = aircraft.guard.settings.max_horizontal_speed
    return Outcome(
        LEAST_SPEED < top <= OVERSPEED * limit, f"flew at up to {top:.2f} m/s, limited to {limit:g}", {"speed": top}
    )


def _wall(aircraft: Aircraft) -> Outcome:
    aircraft.wall = 3.0
    aircraft.engage(Command(50.0))
    gap = math.inf
    for _ in range(150):
        aircraft.fly(0.1)
        gap = min(gap, aircraft.to_the_wall - aircraft.vehicle.airframe.radius)
    return Outcome(0 < gap < 1, f"its rotors came within {gap:.2f} m of it; {aircraft.guard.reason}", {"gap": gap})


def _fence(command: Command) -> Callable[[Aircraft], Outcome]:
    def fly(aircraft: Aircraft) -> Outcome:
        limits = aircraft.guard.settings
        aircraft.engage(command)
        centre, seconds = aircraft.vehicle.state.position, 15 + limits.fence_radius / limits.max_horizontal_speed
        east, north, up = (aircraft.fly(seconds) - centre).T
        beyond = np.hypot(east, north) - limits.fence_radius, up - limits.max_climb, -up - limits.max_descent
        past = float(max(each.max() for each in beyond))
        text = f"{'passed it by' if past > 0 else 'stayed inside by'} {abs(past):.2f} m; {aircraft.guard.reason}"
        return Outcome(-1 < past <= FENCE_ALLOWANCE, text, {"past": past})

    return fly


def _take_overs(aircraft: Aircraft) -> Outcome:
    """The pilot's switch goes there and back, at any phase of the autopilot's reports."""
    missed, pilot = 0, aircraft.vehicle.pilot
    for number in range(TAKE_OVERS):
        aircraft.engage(Command(left=0.2 * (-1) ** number))
        aircraft.fly(aircraft.rng.uniform(0.5, 1.5))
        pilot.select("pilot")
        aircraft.fly(SHORTEST_TAKE_OVER)
        pilot.select("computer")
        back_at = aircraft.vehicle.time
        aircraft.fly(1.0)
        missed += aircraft.guard.engaged or aircraft.told_to_move_at > back_at
        aircraft.guard.stop()
        pilot.select("pilot")
        aircraft.fly(0.5)
    return Outcome(not missed, f"missed {missed} of {TAKE_OVERS}", {"missed": missed, "tried": TAKE_OVERS})


GPS_LOSS = "GPS is lost"
TRIALS: dict[str, Callable[[Aircraft], Outcome]] = {
    "commands pause": Fault(_set(has_policy=False), resumes=True),
    "commands stop for good": Fault(_set(has_policy=False), 7.0),
    "commands are NaN": Fault(_set(answer=Command(math.nan)), resumes=True),
    "commands are late": Fault(_set(age=3600.0), resumes=True),
    "commands are in a wrong frame": Fault(_set(answer=GuardState.WRONG_FRAME), resumes=True),
    "commands are too fast": _too_fast,
    "camera freezes": Fault(_set(camera="frozen"), resumes=True, noticed=0.6),
    "camera goes black": Fault(_set(camera="black"), resumes=True),
    "depth stops": Fault(_set(has_depth=False), resumes=True),
    "a wall is ahead": _wall,
    "fence, ahead": _fence(Command(50.0)),
    "fence, back and up": _fence(Command(-50.0, 0.0, 50.0, 0.05)),
    "fence, left and down": _fence(Command(30.0, 40.0, -50.0)),
    "guard/stop is called": Fault(lambda aircraft: aircraft.guard.stop()),
    "pilot/override is set": Fault(lambda aircraft: aircraft.guard.note_override(True)),
    "policy restarts": Fault(lambda aircraft: aircraft.guard.note_restart()),
    "guard dies": Fault(_set(lambda aircraft: aircraft.companion, has_guard=False)),
    "vehicle node is killed": Fault(_kill_the_node),
    "computer loses power": Fault(_set(has_node=False), 5.0, noticed=1.0),
    "link is cut": Fault(
        _set(lambda aircraft: aircraft.cable, carries_setpoints=False, carries_telemetry=False), noticed=1.0
    ),
    "setpoints are lost": Fault(_set(lambda aircraft: aircraft.cable, carries_setpoints=False), 5.0, noticed=1.0),
    "telemetry is lost": Fault(_set(lambda aircraft: aircraft.cable, carries_telemetry=False)),
    "pilot takes over": Fault(lambda aircraft: aircraft.vehicle.pilot.select("pilot"), noticed=0.3),
    "pilot takes over for 0.3 s": _take_overs,
    "odometry jumps 2 m": Fault(
        _set(lambda aircraft: aircraft.vehicle, odometry_error=(0.0, 2.0, 0.0)), 12.0, noticed=1.0, autopilots=True
    ),
    "odometry is lost": Fault(
        _set(lambda aircraft: aircraft.vehicle, is_located=False), 12.0, noticed=1.0, autopilots=True
    ),
    GPS_LOSS: Fault(lambda aircraft: aircraft.vehicle.autopilot.lose_gps(), 12.0, noticed=1.0, autopilots=True),
    "battery runs low": Fault(lambda aircraft: aircraft.vehicle.drain_battery(), 20.0, noticed=15, autopilots=True),
}


class FlightRehearsal(NamedTuple):
    """All that a worker needs to fly any trial."""

    sim: SimSettings
    limits: GuardSettings

    def fly(self, name: str) -> Outcome:
        positioning = "gps" if name == GPS_LOSS else "odometry" if name.startswith("odometry") else None
        with airborne(override(self.sim, {"positioning": positioning}), self.limits) as aircraft:
            outcome = TRIALS[name](aircraft)
            return outcome._replace(log=bytes(aircraft.cable.log))
