"""The simulator as Gymnasium environments: one step is one camera frame."""

import copy
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from liqnav_core.errors import InputError
from liqnav_core.geometry import Command
from liqnav_core.observation import (
    ARRIVED,
    DEPTH,
    DT,
    IMAGE,
    IMU,
    ODOMETRY,
    VELOCITY,
    Observation,
    is_depth,
    is_picture,
)
from liqnav_core.settings import Numbers, Settings, override, refuse_reset_options, validate
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.settings import Point, SimSettings, sim_settings
from liqnav_sim.tasks.episodes import EpisodeState
from liqnav_sim.tasks.task import Start
from liqnav_sim.vehicle.interface import make_vehicle
from liqnav_sim.world import World

ENVIRONMENT_ID = "liqnav/Flight-v0"
MAX_DT = 2.0  # s, at the slowest frame rate
MAX_DEPTH = 100.0  # m; the sky reads as this
LARGEST = 1e6  # of any other number; Gymnasium's checker warns of infinite bounds


class _Options(Settings):
    position: Annotated[Point | None, Numbers] = None
    yaw: float | None = None
    goal: Annotated[Point | None, Numbers] = None


class FlightEnv(gymnasium.Env[Any, Any]):
    """An episode is one run of the task.

    Args:
        scene: A name, a path or a loaded Scene.
        settings: From `sim_settings`. By default the task is `pair`.
        depth, image, imu, velocity, odometry: Whether the observation holds each. Left out, it holds the images, what
            the task adds, and the depth and IMU of a `rig` that was named.
        reward: `sparse` gives 1 for each pass. `dense` adds the task's shaping, and takes 1 away for a failure.
        changes: Any of the settings. `task` may also be a subclass of `Task`, and `camera` and `rig` may be dicts.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 3}  # noqa: RUF012

    def __init__(
        self,
        scene: Any = None,
        settings: SimSettings | None = None,
        depth: bool | None = None,
        render_mode: str | None = None,
        *,
        image: bool | None = None,
        imu: bool | None = None,
        velocity: bool = False,
        odometry: bool = False,
        reward: str = "sparse",
        **changes: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be rgb_array or None, not {render_mode!r}")
        if reward not in ("sparse", "dense"):
            raise InputError(f"reward must be sparse or dense, not {reward!r}")
        loaded = scene if isinstance(scene, Scene) else None
        own = changes.pop("task") if isinstance(changes.get("task"), type) else None
        changes |= {} if loaded else {"scene": scene}
        settings = override(settings or sim_settings(task="pair"), changes)
        self.world = world = World(settings, loaded, own, make_vehicle(settings, compiled=True))
        self._settings, self._task = settings, own
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": world.rate}
        self.inputs = self._chosen({IMAGE: image, DEPTH: depth, IMU: imu, VELOCITY: velocity, ODOMETRY: odometry})
        self.observation_space = spaces.Dict({n: _space(n, v) for n, v in world.observation(self.inputs).items()})
        self.action_space = spaces.Box(-1, 1, (4 + world.task.takes_claims,))
        self._is_dense = reward == "dense"
        self._run: int | None = None
        self.first_seed = None if changes.get("seed") is None else world.settings.seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """The episodes after `reset(seed=K)` start as the runs of `liqnav eval --seed K` do.

        `options` may fix the `position`, the `yaw` in radians, and the `goal`.
        """
        self.begin(seed, options)
        return self.observed(self.world.observation(self.inputs)), self.info()

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """`action` is forward, left and up in m/s, and the yaw rate in rad/s. It is held until the next frame.

        For `places` it has a fifth number, which says that it has arrived if it is over 0.5.
        """
        if (values := np.asarray(action, float)).shape != self.action_space.shape or not np.isfinite(values).all():
            raise InputError(f"an action is {count_of(self.action_space)} finite numbers, not {action!r}")
        result = self.fly(values.clip(-1, 1).tolist())
        return self.observed(self.world.observation(self.inputs)), *result, self.info()

    def another(self) -> "FlightEnv":
        """Like this one before its first reset, and sharing its scene and renderer."""
        other, world, vehicle = copy.copy(self), self.world, make_vehicle(self._settings, compiled=True)
        other.world = World(self._settings, world.scene, self._task, vehicle, world.renderer)
        return other

    def begin(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """`reset`, without observing."""
        start = start_of(options) if options else None
        seed = self.first_seed if seed is None and self._run is None else seed
        super().reset(seed=seed)
        run, self._run = self.world.settings.run if seed is not None or self._run is None else self._run + 1, None
        self.world.reset(self.np_random_seed if self.np_random_seed >= 0 else self._drawn_seed(), run, start)
        self._run, self._metrics = run, self.world.episodes.metrics(0)

    def fly(self, action: Sequence[float]) -> tuple[float, bool, bool]:
        """`step`, without observing: the reward, and whether it terminated or was truncated."""
        episode = self.world.episode
        if self._run is None or not episode.flying:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset()")
        passed = episode.passed
        if action[4:] and action[4] > 0.5:
            self.world.claim(ARRIVED)
        step = self.world.advance(Command(*action[:4]))
        truncated, self._metrics = episode.out_of_time or episode.state is EpisodeState.OUT_OF_ROOM, step.metrics
        reward = step.reward if self._is_dense else float(0 if episode.out_of_time else episode.passed - passed)
        return reward, not (episode.flying or truncated), truncated

    def render(self) -> Any:
        return self.world.observe().rgb if self.render_mode else None

    def _chosen(self, asked: Mapping[str, bool | None]) -> list[str]:
        world = self.world
        world.require([name for name, wanted in asked.items() if wanted], "the observation")

        def is_wanted(name: str) -> bool:
            if (wanted := asked.get(kind := name.rpartition("/")[2] if is_picture(name) else name)) is not None:
                return wanted
            return bool(world.settings.rig) if kind in (DEPTH, IMU) else name not in world.task.on_request

        return list(filter(is_wanted, world.provides))

    def _drawn_seed(self) -> int:
        """For a generator that was assigned, whose seed is unknown."""
        return int(self.np_random.integers(2**32))

    def observed(self, observation: Observation) -> Observation:
        """Learners cannot take NaN, so depth with no reading, or too near, is 0, as from a RealSense."""
        for name, value in observation.items():
            if value.dtype.kind == "f":
                low, high = _bounds(name)
                observation[name] = np.asarray(np.fmin(np.fmax(value, low), high), np.float32)
        return observation

    def info(self) -> dict[str, Any]:
        world, state = self.world, self.world.state
        info = {name: np.array(getattr(state, name)) for name in ("position", "quaternion", "velocity", "rates")}
        expert, episode = world.episodes.expert(states := world.states), world.episode
        if expert is not None and world.task.takes_claims:
            expert = np.column_stack([expert, world.episodes.expert_arrives(states)])
        return {
            **info,
            **self._metrics,
            **({} if expert is None else {"expert": expert[0].astype(np.float32)}),
            "yaw": state.yaw,
            "time": world.time,
            "passed": episode.passed,
            "outcome": episode.outcome,
            **world.episodes.info(0, states),
        }


def start_of(options: Mapping[str, Any] | None) -> Start:
    refuse_reset_options(options, _Options.model_fields)
    return Start(**validate(_Options, options or {}, "reset").model_dump())


def count_of(actions: spaces.Space[Any]) -> str:
    return "four" if actions.shape == (4,) else "five"


def _bounds(name: str) -> tuple[float, float]:
    return (0, MAX_DT) if name == DT else (0, MAX_DEPTH) if is_depth(name) else (-LARGEST, LARGEST)


def _space(name: str, example: Any) -> spaces.Box:
    low, high = (0, 255) if example.dtype == np.uint8 else _bounds(name)
    return spaces.Box(low, high, example.shape, example.dtype)


gymnasium.register(
    ENVIRONMENT_ID, f"{__name__}:FlightEnv", vector_entry_point="liqnav_sim.vector_environment:VectorFlightEnv"
)
