"""Many environments behind one call: a few processes fly several vehicles each, and draw into shared memory."""

import mmap
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ClosedEnvironmentError
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from liqnav_core.errors import InputError
from liqnav_core.observation import Observation
from liqnav_core.remote import Local, Remote
from liqnav_sim.environment import FlightEnv, count_of, start_of
from liqnav_sim.render.batches import draw_all
from liqnav_sim.settings import SimSettings

MAX_ENVIRONMENTS, MAX_WORKERS = 1024, 256
Infos = dict[str, Any]


class _Results:
    """What the workers write, with a row for each environment."""

    def __init__(self, model: FlightEnv, count: int) -> None:
        spaces = model.observation_space.spaces  # type: ignore[attr-defined]
        self.observations = {name: _shared((count, *space.shape), space.dtype) for name, space in spaces.items()}
        self.rewards = _shared((count,), float)
        self.terminated, self.truncated = _shared((count,), bool), _shared((count,), bool)


def _shared(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """It has no name, so nothing is left behind, however the processes end."""
    return np.ndarray(shape, dtype, mmap.mmap(-1, max(1, int(np.prod(shape)) * np.dtype(dtype).itemsize)))


class _Shard(VectorEnv[Any, Any, Any]):
    """One process's environments. It flies them all, then draws them all, which also keeps the caches warm."""

    def __init__(self, rows: Sequence[int], model: FlightEnv, results: _Results) -> None:
        self.num_envs, self._results = len(results.rewards), results
        self._environments = {row: model.another() for row in rows}
        self._renderer = model.world.renderer

    def begin(self, seeds: Sequence[int | None], options: dict[str, Any], mask: Sequence[bool]) -> Infos:
        chosen = {row: each for row, each in self._environments.items() if mask[row]}
        for row, environment in chosen.items():
            environment.begin(seeds[row], options)
            self._note(row, 0.0, False, False)
        return self._observe(chosen)

    def fly(self, actions: list[list[float]]) -> Infos:
        results = self._results
        for row, environment in self._environments.items():
            if results.terminated[row] or results.truncated[row]:
                environment.begin()
                self._note(row, 0.0, False, False)
            else:
                self._note(row, *environment.fly(actions[row]))
        return self._observe(self._environments)

    def ask(self, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        found = (getattr(environment, name) for environment in self._environments.values())
        return [each(*arguments, **keywords) if callable(each) else each for each in found]

    def assign(self, name: str, values: Sequence[Any]) -> None:
        for row, environment in self._environments.items():
            setattr(environment, name, values[row])

    def _note(self, row: int, reward: float, terminated: bool, truncated: bool) -> None:
        results = self._results
        results.rewards[row], results.terminated[row], results.truncated[row] = reward, terminated, truncated

    def _observe(self, chosen: dict[int, FlightEnv]) -> Infos:
        exposures = [each for env in chosen.values() for each in env.world.exposures(env.inputs)]
        frames, infos = iter(draw_all(self._renderer, exposures)), Infos()
        for row, environment in chosen.items():
            for name, value in environment.observed(environment.world.developed(environment.inputs, frames)).items():
                self._results.observations[name][row] = value
            infos = self._add_info(infos, environment.info(), row)
        return infos


class VectorFlightEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` of FlightEnv, whose other arguments it takes. An ended episode is reset on the next step.

    Args:
        workers: Processes, which are forked once the scene is packed and so read one copy of it. By default there is
            one for each core. With 0 all is done in this process, which is the default for the renderer `cuda`.
        copy: False returns the shared arrays themselves, which the next step overwrites.
    """

    def __init__(
        self,
        num_envs: int,
        scene: Any = None,
        settings: SimSettings | None = None,
        *,
        workers: int | None = None,
        copy: bool = True,
        **options: Any,
    ) -> None:
        self._shards: list[Local | Remote] = []
        renderer = options.pop("renderer", settings.renderer if settings else "auto")
        if workers is None:
            workers = 0 if renderer == "cuda" else min(len(os.sched_getaffinity(0)), MAX_WORKERS)
        if not 1 <= num_envs <= MAX_ENVIRONMENTS:
            raise InputError(f"num_envs must be 1 to {MAX_ENVIRONMENTS}, not {num_envs}")
        if not 0 <= workers <= MAX_WORKERS:
            raise InputError(f"workers must be 0 to {MAX_WORKERS}, not {workers}")
        if workers and renderer == "cuda":
            raise InputError("CUDA does not survive a fork; use renderer='cpu', or workers=0")
        own = (
            {"threads": 1, "renderer": "cpu" if renderer == "auto" else renderer} if workers else {"renderer": renderer}
        )
        self._model = model = FlightEnv(scene, settings, **own | options)
        self.num_envs, self.render_mode, self._first_seed, self._copies = (
            num_envs,
            model.render_mode,
            model.first_seed,
            copy,
        )
        self.metadata = model.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space, self.single_action_space = model.observation_space, model.action_space
        self.observation_space = batch_space(model.observation_space, num_envs)
        self.action_space = batch_space(model.action_space, num_envs)
        self._results = results = _Results(model, num_envs)
        for rows in np.array_split(np.arange(num_envs), min(max(workers, 1), num_envs)):
            self._shards.append((Remote if workers else Local)(_Shard, rows.tolist(), model, results))

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Observation, Infos]:
        """A seed K gives the environments K, K + 1 and so on. `reset_mask` among the options picks some of them."""
        options, count = dict(options or {}), self.num_envs
        mask = np.asarray(options.pop("reset_mask", np.ones(count, bool)))
        if mask.shape != (count,) or mask.dtype != bool:
            raise InputError(f"reset_mask must be {count} booleans, one for each environment")
        start_of(options)
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        seeds = [None] * count if seed is None else seed + np.arange(count, dtype=object) if np.isscalar(seed) else seed
        if len(seeds) != count:
            raise InputError(f"give one seed, or {count}: one for each environment")
        infos = _joined(self._each("begin", [each if each is None else int(each) for each in seeds], options, mask))
        return self._observations(), infos

    def step(self, actions: ArrayLike) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], Infos]:
        values, results = np.asarray(actions, float), self._results
        if values.shape != self.action_space.shape or not np.isfinite(values).all():
            count = count_of(self.single_action_space)
            raise InputError(f"actions are {self.num_envs} rows of {count} finite numbers, not {actions!r:.200}")
        infos = _joined(self._each("fly", values.clip(-1, 1).tolist()))
        return self._observations(), results.rewards.copy(), results.terminated.copy(), results.truncated.copy(), infos

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Each environment's attribute of that name, or its result if it is a method."""
        return tuple(each for answers in self._each("ask", name, arguments, keywords) for each in answers)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """To one value, or to a list with one for each environment."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"give one value, or {self.num_envs}: one for each environment")
        self._each("assign", name, values)

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def close_extras(self, **_: Any) -> None:
        for shard in self._shards:
            shard.close()

    def _each(self, method: str, *arguments: Any) -> list[Any]:
        if self.closed:
            raise ClosedEnvironmentError("the environments are closed")
        for shard in self._shards:
            shard.send(method, *arguments)
        return [shard.receive() for shard in self._shards]

    def _observations(self) -> Observation:
        return {name: rows.copy() if self._copies else rows for name, rows in self._results.observations.items()}


def _joined(parts: Sequence[Infos]) -> Infos:
    """Each shard filled its own rows, and marked them under the name with `_` before it."""
    joined = Infos()
    for part in parts:
        for name, rows in part.items():
            if name not in joined:
                joined[name] = rows
            elif isinstance(rows, dict):
                joined[name] = _joined([joined[name], rows])
            else:
                own = part.get(f"_{name}", rows)
                joined[name][own] = rows[own]
    return joined
