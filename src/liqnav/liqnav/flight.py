"""Flights in one process, through the same pilot and guard that the nodes run."""

import logging
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from liqnav.steering import Leg, Steering
from liqnav_core.geometry import HOVER, Command, Floats
from liqnav_core.observation import DEPTH, Observation
from liqnav_core.progress import Bar, progress_bar
from liqnav_core.ros.guard_presets import AIRFRAME_MARGIN
from liqnav_core.settings import override
from liqnav_policy.depth_view import DepthFrame, Mounting
from liqnav_policy.guard import Guard, GuardState
from liqnav_policy.interface import BasePolicy
from liqnav_policy.python_policy import as_policy
from liqnav_policy.settings import GuardSettings, rehearsal_guard_settings, simulated_guard_settings
from liqnav_sim.settings import SimSettings
from liqnav_sim.tasks.balls.task import Balls
from liqnav_sim.tasks.episodes import STOPPED, Episode
from liqnav_sim.tasks.places import Places
from liqnav_sim.timing import TICKS_PER_SAMPLE, tick_nanoseconds
from liqnav_sim.vehicle.state import VehicleState
from liqnav_sim.world import World

LONGEST_IRREGULAR_GAP = 1.0  # s

logger = logging.getLogger(__name__)


class Moment(NamedTuple):
    """One sample of a flight."""

    time: float
    state: VehicleState
    command: Command
    estimate: VehicleState
    adaptation: str = ""
    leg: Leg | None = None

    def row(self) -> list[float]:
        state, estimate = self.state, self.estimate
        motion = [*state.position, *state.quaternion, *state.velocity, *state.rates]
        return [self.time, *motion, *self.command, *estimate.position, estimate.yaw]


Watcher = Callable[[Moment], None]


@dataclass(frozen=True, eq=False)
class FlightLog:
    """A flight, sampled 30 times a second and at its end.

    Attributes:
        episode: How it went: its `outcome`, `waypoints` and `metrics`.
        times: [N] seconds.
        positions: [N, 3] metres, in the world.
        quaternions: [N, 4] as x, y, z, w.
        velocities: [N, 3] m/s, in the world.
        rates: [N, 3] rad/s, about the body's axes.
        commands: [N, 4], as the guard let them through.
        estimates: [N, 4] the odometry's x, y, z and heading.
        legs: Each goal and plan that it followed, from its `time` on.
    """

    episode: Episode
    times: Floats
    positions: Floats
    quaternions: Floats
    velocities: Floats
    rates: Floats
    commands: Floats
    estimates: Floats
    legs: Sequence[Leg] = ()

    @classmethod
    def from_rows(cls, episode: Episode, rows: list[list[float]], legs: Sequence[Leg] = ()) -> "FlightLog":
        times, *columns = np.split(np.array(rows), np.cumsum([1, 3, 4, 3, 3, 4]), axis=1)
        positions, quaternions, velocities, rates, commands, estimates = columns
        return cls(episode, times[:, 0], positions, quaternions, velocities, rates, commands, estimates, legs)

    @property
    def passed(self) -> int:
        """How many targets it passed. For a task without, 1 for a pass."""
        return self.episode.passed

    def describe(self) -> str:
        """How it ended, in words."""
        episode, seconds = self.episode, f"{self.times[-1]:.0f} s"
        if not episode.waypoints:
            return f"{episode.outcome.replace('_', ' ')} after {seconds}"
        ending = episode.outcome if episode.failed else episode.state.value
        return f"passed {self.passed} of {episode.length} checkpoints in {seconds}: {ending.replace('_', ' ')}"


def guard_for(world: World, policy: BasePolicy | None = None, limits: GuardSettings | None = None) -> GuardSettings:
    """Guard settings that expect this world's frames, with what was left empty fitted to it."""
    guard, sim = limits or limits_of(policy, world.settings), world.settings
    patience = max(guard.min_timeout, 1.1 * LONGEST_IRREGULAR_GAP) if sim.irregular else None
    # These tasks are flown by sight, with a camera that stands for a plain colour one.
    by_sight = isinstance(world.task, Balls | Places) and not sim.rig and not (policy and DEPTH in policy.inputs)
    stops = not by_sight if guard.obstacle_stop is None else guard.obstacle_stop
    fitted = {
        "obstacle_stop": stops and DEPTH in world.rig.pictures,
        "keep_clear": guard.keep_clear or world.vehicle.airframe.radius + AIRFRAME_MARGIN,
    }
    timing = {"rate": world.rate, "lockstep": sim.lockstep, "min_timeout": patience}
    return override(
        guard, timing | fitted | ({"engaged": False, "simulated": False} if sim.has_companion else {"engaged": True})
    )


def limits_of(policy: BasePolicy | None, sim: SimSettings, *files: Path, **changes: Any) -> GuardSettings:
    """The simulator follows a policy's own speed limits. A rehearsal keeps an aircraft's, since those will fly."""
    if sim.has_companion:
        return rehearsal_guard_settings(*files, **changes)
    return simulated_guard_settings(*files, trained_for=policy.declared.limits if policy else None, **changes)


def for_scoring(limits: GuardSettings) -> GuardSettings:
    """A score is the policy's own, so the obstacle stop is off unless it was asked for."""
    return override(limits, {"obstacle_stop": bool(limits.obstacle_stop)})


def depth_frame(world: World, depth: Floats) -> DepthFrame:
    """With all that the simulator node would publish beside it."""
    camera, body = world.rig.pictures[DEPTH], world.rig.estimate().pose
    mounting = Mounting(camera.mounting, camera.is_level)
    return DepthFrame(depth, camera.calibration, tick_nanoseconds(world.tick), mounting, body)


def rollout(
    world: World,
    steer: Callable[[Observation], Command],
    inputs: Collection[str] = (),
    guard: Guard | None = None,
    each_tick: Callable[[Command], None] | None = None,
    until: Callable[[], bool] | None = None,
    companion: Callable[[], float] | None = None,
) -> Episode:
    """The flight loop. It steers at each frame, until the episode ends or else `until` says so.

    Under an autopilot, `companion` stands between it and the guard on each tick, and returns the guard's time.
    """
    episode, wanted = world.episode, HOVER
    sees_depth = bool(guard and guard.settings.stops_for_obstacles and DEPTH in world.rig.pictures)
    observed = {*inputs, DEPTH} if sees_depth else inputs

    def command() -> Command:
        nonlocal wanted
        time = companion() if companion else world.time
        if guard and guard.settings.fence and not companion:
            guard.fence.locate((estimate := world.rig.estimate()).position, estimate.yaw, time)
        if world.frame_is_due:
            observation = world.observation(observed)
            if guard and sees_depth:  # first, since a policy may write into its pictures
                guard.note_depth(depth_frame(world, observation[DEPTH]), time)
            wanted = steer({name: observation[name] for name in inputs})
            if guard:
                guard.accept(wanted, time)
        if not guard:
            return wanted
        allowed = guard.output(time)
        if guard.state is GuardState.NOT_FINITE:
            world.episodes.note_not_finite(0, world.time)
        return allowed

    while not (until() if until else not episode.flying):
        world.advance(command, each_tick=each_tick)
    return episode


def fly_episode(
    world: World,
    policy: BasePolicy | None,
    limits: GuardSettings | None = None,
    each_tick: Callable[[Command], None] | None = None,
    legs: list[Leg] | None = None,
) -> Episode:
    steering, guard = Steering(world, policy, legs), Guard(guard_for(world, policy, limits))
    if not world.settings.has_companion:
        return rollout(world, steering, steering.inputs, guard, each_tick)
    from liqnav.sitl.companion import engaged  # pymavlink would slow every other flight's start

    with engaged(world, guard) as companion:
        return rollout(world, steering, steering.inputs, guard, each_tick, companion=companion)


def fly(world: World, policy: Any, limits: GuardSettings | None = None, watcher: Watcher | None = None) -> FlightLog:
    """Flies the world's present episode to its end. Ctrl-C ends one that has no end, and still returns its log.

    Args:
        policy: A `Policy`, a file's path, or a Python object with `inputs` and `step`. None flies the task's expert.
        limits: The guard's settings. By default the simulator's, with the policy's own speed limits, and the
            obstacle stop on.
        watcher: Called with each sample of the log.
    """
    episode, rows, legs = world.episode, list[list[float]](), list[Leg]()

    def sample(command: Command) -> None:
        if world.tick % TICKS_PER_SAMPLE == 0 or not episode.flying:
            moment = Moment(world.time, world.state, command, world.rig.estimate(), leg=legs[-1] if legs else None)
            rows.append(moment.row())
            show_progress(bar, world, world.time)
            if watcher:
                watcher(moment)

    with flight_bar("flying", world) as bar:
        rows.append(Moment(world.time, world.state, HOVER, world.rig.estimate()).row())
        try:
            fly_episode(world, None if policy is None else as_policy(policy), limits, sample, legs)
        except KeyboardInterrupt:
            if not world.episodes.has_no_end:
                raise
            world.episodes.end(0, STOPPED, rows[-1][0])
    return FlightLog.from_rows(episode, rows, legs)


def flight_bar(label: str, world: World) -> Bar:
    """It counts targets, or else seconds of flight."""
    if world.episode.waypoints:
        return progress_bar(label, world.episode.length, "target")
    if world.episodes.has_no_end:
        logger.info("this flight ends only with a crash; Ctrl-C stops it and writes its results")
    return progress_bar(label, 0 if math.isinf(limit := world.episodes.time_limit) else math.ceil(limit), "s")


def show_progress(bar: Bar, world: World, time: float) -> None:
    bar.update((world.episode.passed if world.episode.waypoints else int(time)) - bar.n)
