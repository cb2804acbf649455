"""The interface of a task."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose, Vector3
from liqnav_sim.scenes.free_space import MARGIN, FreeSpace, NoRoomError, OpenSpace
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.settings import SimSettings
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.tasks.states import States
from liqnav_sim.vehicle.state import VehicleState, along
from liqnav_sim.vehicle.track import Track

HEIGHTS = (0.9, 1.6)  # m above the floor
TRIES, STARTS = 3000, 30  # for a point, and for a start from which the task finds its points


def _in_a_level_view(state: VehicleState, offset: Vector3) -> bool:
    return POLICY_CAMERA.sees(*along(state.level_axes, offset))


@dataclass(frozen=True)
class Setup:
    """What a task is made for."""

    settings: SimSettings
    count: int = 1  # of vehicles
    scene: Scene | None = None  # None is open air, as in training
    radius: float = 0.0  # of the airframe
    sees: Callable[[VehicleState, Vector3], bool] = _in_a_level_view  # whether a point this far off is in the frame
    sees_along: Callable[[Track, Floats], np.ndarray] | None = None  # the same, on each tick


class Start(NamedTuple):
    """What the caller fixes of an episode. The task draws the rest."""

    position: Vector3 | None = None
    yaw: float | None = None
    goal: Vector3 | None = None
    variant: int | None = None  # a number for the task to balance its kinds of episode by
    run: int | None = None  # of the seed, as `eval` counts them


class Prop(NamedTuple):
    """Something that a task shows. It cannot be hit. Make its splats once, since each is packed for the renderer."""

    splats: Splats
    pose: Pose


@dataclass(eq=False)
class Waypoint:
    """One of the places that an episode must pass in turn."""

    position: Floats
    colour: str = "green"
    facing: float = 0.0  # the heading from which it is approached
    shown_at: float = 0.0  # s since the episode began
    ended_at: float = math.inf
    outcome: str = "pending"


class Task:
    """What is asked of the vehicles. A subclass needs only `judge`, and has a default for the rest.

    A task serves `count` vehicles at once, so its arrays have a row for each. It sees their true states. Hitting the
    scene and running out of time end an episode without the task's help.

    Attributes:
        rate: Frames a second, unless the user gives another rate.
        time_limit: Seconds after which an episode fails as `timed_out`.
        endless: True for a task with no aim, in which lasting until the user's time limit is a pass.
        length: How many waypoints an episode has, if it has any.
        on_request: Observations that Gymnasium and data sets leave out unless they are asked for.
        withheld: Observations that a policy may not take.
        takes_claims: Whether a policy's `arrived` and `lost` go to `claim`.
        place_names: What the observation `place` counts, if the task names its places.
        goals: [count, 3] points in the world. If `reset` sets them, the policy gets `goal`, plots show them, and the
            dense reward is the progress towards them.
        waypoints: For each vehicle, those that it has been shown, if the task keeps such a list.
    """

    rate = 10.0
    time_limit = 60.0
    endless = False
    length = 1
    on_request: frozenset[str] = frozenset()
    withheld: frozenset[str] = frozenset()
    takes_claims = False
    place_names: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        if "judge" in vars(cls) and "pass_over" not in vars(cls):  # what it inherits knows only its parent's judge
            cls.pass_over = Task.pass_over  # type: ignore[method-assign]

    def __init__(self, setup: Setup) -> None:
        self.setup, self.settings, self.count = setup, setup.settings, setup.count
        self.goals: Floats = np.full((setup.count, 3), np.nan)
        self.waypoints: list[list[Waypoint]] = [[] for _ in range(setup.count)]

    @property
    def space(self) -> FreeSpace | OpenSpace:
        """Where there is room: `floor`, `clearance(points)` and `path_is_open(start, end)`."""
        return self.setup.scene.free_space if self.setup.scene else OpenSpace()

    def open_point(self, rng: Generator, accept: Callable[[Floats], bool] | None = None) -> Floats:
        """A random point at flying height, with room around it, that `accept` also agrees to."""
        margin = max(MARGIN, self.setup.radius + 0.2)
        for _ in range(TRIES):
            point = self.space.random_point(rng, *HEIGHTS)
            if (accept is None or accept(point)) and self.space.is_open(point[None], margin):
                return point
        raise NoRoomError("no point is clear enough for the task")

    def begin(self, index: int, rng: Generator, given: Start) -> Pose:
        """Where vehicle `index` starts: as given, or else anywhere open, facing any way. It then calls `reset`."""
        for left in reversed(range(STARTS)):
            position = self.open_point(rng) if given.position is None else given.position
            start = Pose.level(position, rng.uniform(-math.pi, math.pi) if given.yaw is None else given.yaw)
            try:
                self.reset(index, start, rng)
                break
            except NoRoomError:  # it may lie in a pocket
                if not left:
                    raise
        if given.goal is not None:
            if np.isnan(self.goals[index]).any():
                raise InputError("goal: this task has none to replace")
            self.goals[index] = given.goal
        return start

    def reset(self, index: int, start: Pose, rng: Generator) -> None:
        """Sets up the next episode of vehicle `index`. Draw only from `rng`, and a seed will repeat it."""

    def send_to(self, index: int, goal: Vector3, states: States) -> None:
        """Takes a user's goal in mid-flight, as from a click, or raises an InputError that says why not."""
        raise InputError("this task takes no goals in flight; fly --task free or goto")

    def claim(self, index: int, claim: str, states: States) -> None:
        """The policy of vehicle `index` says `arrived` or `lost`. It is for `judge` to end the episode."""

    def expert_arrives(self, states: States) -> ArrayLike:
        """[N] whether the expert would say `arrived`."""
        return np.zeros(len(states), bool)

    def route(self, index: int, start: Floats) -> Floats:
        """[K, 3] corners of the way that it is likely to take, which added objects leave open."""
        return np.array([start, self.goals[index] if np.isfinite(self.goals[index]).all() else start])

    def judge(self, states: States) -> Mapping[str, ArrayLike]:
        """For each way to end, which vehicles end so now. `passed` is success, and any other name is a failure.

        It is asked on every tick. The first name that holds counts.
        """
        raise NotImplementedError("a task must define judge(self, states)")

    def pass_over(self, index: int, track: Track, times: Floats) -> int:
        """How many of the coming ticks `judge` need not be asked about, since it would end nothing on them.

        It keeps whatever `judge` would have noted on those. This only saves time in Gymnasium.
        """
        return 0

    def observe(self, states: States) -> Mapping[str, ArrayLike]:
        """What the task adds to the observation, each [N, ...]. These states are the odometry's, which may drift."""
        return {}

    def expert(self, states: States) -> ArrayLike | None:
        """[N, 4] commands that solve the task, or None if it has no expert."""
        return None

    def reward(self, before: States, after: States) -> ArrayLike:
        """[N] dense rewards for one step. Passing adds 1 to them, and failing takes 1 away."""
        return np.nan_to_num(before.distance_to(self.goals) - after.distance_to(self.goals))

    def props(self, index: int, time: float) -> Sequence[Prop]:
        """What vehicle `index` has around it at that time of its episode. Videos ask again afterwards."""
        return ()

    def metrics(self, index: int) -> Mapping[str, float]:
        """Figures of the episode so far. A flight's summary has them, and `eval` their means."""
        return {}

    def info(self, index: int, states: States) -> Mapping[str, Any]:
        """What Gymnasium's `info` gets besides the state and the metrics."""
        return {}

    def caption(self, index: int, time: float) -> str:
        """A few words for the video and the browser view."""
        return ""
