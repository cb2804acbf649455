"""The one caller of a task. It ends episodes, and holds a user's task to the interface."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose
from liqnav_core.observation import GOAL, Observation
from liqnav_core.user_code import blamed
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.tasks.states import States
from liqnav_sim.tasks.task import Prop, Setup, Start, Task, Waypoint
from liqnav_sim.vehicle.track import Track

PENDING, PASSED, OUT_OF_ROOM, STOPPED = "pending", "passed", "out_of_room", "stopped"
# A command that is NaN or infinite makes the vehicle hover, which a judge takes for one of these.
DAWDLING = ("timed_out", "lost_target", "slow_turn")

ResultT = TypeVar("ResultT")


class EpisodeState(str, Enum):
    FLYING = "flying"
    COMPLETE = "complete"
    FAILED = "failed"
    OUT_OF_ROOM = "out_of_room"  # the scene had no place for the next waypoint
    STOPPED = "stopped"  # by the user
    CRASHED = "crashed"  # after it had ended; a crash before that fails it


_STATES = {PASSED: EpisodeState.COMPLETE, OUT_OF_ROOM: EpisodeState.OUT_OF_ROOM, STOPPED: EpisodeState.STOPPED}


def is_failure(outcome: str) -> bool:
    return outcome != PENDING and outcome not in _STATES


@dataclass(eq=False)
class Episode:
    """One run of a task, so far.

    Attributes:
        outcome: `pending`, `passed`, `out_of_room`, `stopped`, or the reason for a failure.
        seconds: When it ended.
        out_of_time: Whether the clock ended it, and not the task's judge.
    """

    length: int
    waypoints: list[Waypoint]
    metrics: dict[str, float]
    state: EpisodeState = EpisodeState.FLYING
    outcome: str = PENDING
    seconds: float = 0.0
    out_of_time: bool = False

    @property
    def flying(self) -> bool:
        return self.state is EpisodeState.FLYING

    @property
    def outcomes(self) -> list[str]:
        """Its waypoints', or else its own."""
        return [item.outcome for item in self.waypoints] or [self.outcome]

    @property
    def passed(self) -> int:
        """How many waypoints it passed. Without waypoints, 1 for a pass."""
        return self.outcomes.count(PASSED)

    @property
    def failed(self) -> bool:
        return is_failure(self.outcome)


class TaskKind(NamedTuple):
    make: Callable[[Setup], Task]
    name: str
    source: str = ""  # the user's file or class, to blame; empty for a built-in task


class Episodes:
    """A task, and the latest episode of each of its vehicles."""

    def __init__(self, kind: TaskKind, setup: Setup) -> None:
        self.name, self._source = kind.name, kind.source
        self.task = task = self._ask("__init__", kind.make, setup)
        if not hasattr(task, "waypoints"):
            raise self._broken("__init__", "must call super().__init__(setup)")
        if not (isinstance(task.time_limit, int | float) and task.time_limit > 0):
            raise self._broken("time_limit", f"must be a positive number of seconds, not {task.time_limit!r}")
        self.time_limit = setup.settings.seconds or task.time_limit
        self.latest = [Episode(task.length, [], {}) for _ in range(setup.count)]
        self._not_finite_at = [-1.0] * setup.count

    @property
    def has_no_end(self) -> bool:
        return self.task.endless and math.isinf(self.time_limit)

    def check_has_an_end(self) -> None:
        if self.has_no_end:
            raise InputError(f"the task {self.name} never ends; say how long each run lasts, with --seconds")

    def adopt(self, index: int, episode: Episode) -> None:
        """Takes the place of an episode that is flown in another process, so that it can be drawn here."""
        self.latest[index], self.task.waypoints[index] = episode, episode.waypoints

    def begin(self, index: int, rng: Generator, given: Start) -> Pose:
        task = self.task
        task.waypoints[index], task.goals[index], self._not_finite_at[index] = [], np.nan, -1.0
        start = self._ask("reset", task.begin, index, rng, given)
        if not isinstance(start, Pose) or np.shape(start.position) != (3,) or not np.isfinite(start.position).all():
            raise self._broken("begin", f"must return a Pose with a finite position, not {start!r}")
        if np.shape(task.goals) != (task.count, 3):
            raise self._broken("reset", "must set its own row of the goals, as in self.goals[index] = point")
        self.latest[index] = Episode(task.length, task.waypoints[index], {})
        return start

    def note_not_finite(self, index: int, time: float) -> None:
        self._not_finite_at[index] = time

    def judge(self, states: States) -> None:
        verdicts = None
        for index, episode in enumerate(self.latest):
            time, crashed = states.times[index], states.crashed[index]
            if episode.state is not EpisodeState.FLYING:
                episode.state = EpisodeState.CRASHED if crashed and episode.outcome != "crashed" else episode.state
                continue
            if verdicts is None:
                verdicts = self._verdicts(states)
            if crashed:
                self.end(index, "crashed", time)
            elif verdicts and (outcome := next((name for name, ends in verdicts if ends[index]), None)):
                self.end(index, outcome, time)
            elif time >= self.time_limit:
                episode.out_of_time = True
                self.end(index, PASSED if self.task.endless else "timed_out", time)

    def pass_over(self, index: int, track: Track, times: Floats) -> int:
        """How many of these ticks count as judged, with no end to the episode."""
        if not (in_time := int(times.searchsorted(self.time_limit))):
            return 0
        quiet = self._ask("pass_over", self.task.pass_over, index, track.first(in_time), times[:in_time])
        if not (isinstance(quiet, int | np.integer) and 0 <= quiet <= in_time):
            raise self._broken("pass_over", f"must return a count of the track's ticks, not {quiet!r:.60}")
        return int(quiet)

    def end(self, index: int, outcome: str, time: float) -> None:
        episode = self.latest[index]
        last = episode.waypoints[-1] if episode.waypoints else None
        if outcome in DAWDLING and self._not_finite_at[index] >= (last.shown_at if last else 0):
            outcome = "not_finite"
        if last and last.outcome == PENDING and outcome not in (OUT_OF_ROOM, STOPPED):
            last.outcome, last.ended_at = outcome, time
        episode.state, episode.outcome, episode.seconds = _STATES.get(outcome, EpisodeState.FAILED), outcome, time
        episode.metrics = self.metrics(index)

    def observe(self, states: States) -> Observation:
        """Each [N, ...]."""
        added = self._mapping("observe", self._ask("observe", self.task.observe, states))
        if GOAL not in added and np.isfinite(self.task.goals).all():
            added[GOAL] = states.offset_to(self.task.goals)
        observation = {name: self._rows(f"observe: {name}", value, None) for name, value in added.items()}
        return {
            name: rows.astype(np.float32) if rows.dtype.kind in "fb" else rows for name, rows in observation.items()
        }

    def expert(self, states: States) -> Floats | None:
        commands = self._ask("expert", self.task.expert, states)
        return None if commands is None else self._rows("expert", commands, (4,)).astype(float)

    def claim(self, index: int, claim: str, states: States) -> None:
        if self.task.takes_claims and self.latest[index].flying:
            self._ask("claim", self.task.claim, index, claim, states)

    def expert_arrives(self, states: States) -> np.ndarray:
        return self._rows("expert_arrives", self._ask("expert_arrives", self.task.expert_arrives, states), (), "b")

    def reward(self, before: States, after: States) -> Floats:
        return self._rows("reward", self._ask("reward", self.task.reward, before, after), ())

    def props(self, index: int, time: float) -> Sequence[Prop]:
        props = self._ask("props", self.task.props, index, time)
        if not isinstance(props, list | tuple) or not all(
            isinstance(prop, Prop) and isinstance(prop.splats, Splats) and isinstance(prop.pose, Pose) for prop in props
        ):
            raise self._broken("props", "must return a list of Prop(splats, pose)")
        return props

    def metrics(self, index: int) -> dict[str, float]:
        found = self._mapping("metrics", self._ask("metrics", self.task.metrics, index))
        return self._ask("metrics", lambda: {name: float(value) for name, value in found.items()})

    def info(self, index: int, states: States) -> dict[str, Any]:
        return self._mapping("info", self._ask("info", self.task.info, index, states))

    def caption(self, index: int, time: float) -> str:
        return str(self._ask("caption", self.task.caption, index, time))

    def _verdicts(self, states: States) -> list[tuple[str, np.ndarray]]:
        verdicts = self._ask("judge", self.task.judge, states)
        if isinstance(verdicts, dict) and not verdicts:  # on nearly every tick
            return []
        named = self._mapping("judge", verdicts).items()
        return [(name, self._rows(f"judge: {name}", ends, (), "b")) for name, ends in named if name != PENDING]

    def _ask(self, part: str, method: Callable[..., ResultT], *arguments: Any) -> ResultT:
        try:
            return method(*arguments)
        except Exception as error:
            if not self._source:
                raise
            raise blamed(error, self._source, part) from error

    def _mapping(self, part: str, found: object) -> dict[str, Any]:
        if not isinstance(found, Mapping) or not all(isinstance(name, str) for name in found):
            raise self._broken(part, f"must return a dict whose keys are names, not {found!r:.60}")
        return {name.value if isinstance(name, Enum) else name: value for name, value in found.items()}

    def _rows(self, part: str, found: Any, row: tuple[int, ...] | None, kinds: str = "biuf") -> np.ndarray:
        """`row` is the shape of each; None takes any."""
        rows = self._ask(part, np.asarray, found)
        wanted = (self.task.count, *(rows.shape[1:] if row is None else row))
        if rows.shape != wanted or rows.dtype.kind not in kinds:
            shape = f"[N{', ...' if row is None else ''.join(f', {side}' for side in row)}]"
            what = "booleans" if kinds == "b" else "numbers"
            raise self._broken(
                part, f"must be {what} of shape {shape} for N vehicles, not {rows.dtype} {list(rows.shape)}"
            )
        if rows.dtype.kind == "f" and not np.isfinite(rows).all():
            raise self._broken(part, "must be finite, and holds NaN or infinity")
        return rows

    def _broken(self, part: str, problem: str) -> InputError:
        return InputError(f"{self._source or self.name}: {part}: {problem}")
