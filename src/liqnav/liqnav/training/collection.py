"""Flies an expert and stores what it saw and did. An episode follows from the settings and its number alone."""

import fcntl
import functools
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from liqnav.dataset import INDEX_FILE, EpisodeWriter, Index, episode_path, open_episodes, read_index, write_index
from liqnav.flight import rollout
from liqnav.jobs.inputs import Inputs, world_inputs
from liqnav.jobs.workers import Workers
from liqnav.jobs.worlds import can_fork, world_holding
from liqnav.training.jostling import Jostling
from liqnav_core.content import Key
from liqnav_core.errors import InputError
from liqnav_core.files import SCRATCH_PREFIX, atomic_output, remove_abandoned
from liqnav_core.geometry import Command
from liqnav_core.new_folder import check_new_folder
from liqnav_core.observation import DEPTH, DT, Observation
from liqnav_core.progress import progress_bar
from liqnav_core.settings import override
from liqnav_sim.settings import SimSettings
from liqnav_sim.tasks.balls.judge import TIME_LIMIT
from liqnav_sim.tasks.balls.paper_expert import TURN_SECONDS, PaperExpert
from liqnav_sim.tasks.balls.task import BALL_RULES, Balls, turn_at
from liqnav_sim.tasks.task import Start
from liqnav_sim.vehicle.gap import load_gap, named_gap
from liqnav_sim.world import World

PAPER_WINDOW = 64
TRIES = 20
JOSTLING = 12  # a random stream that the world leaves free
CONTENT = "content"  # beside the settings: what their files held
# These change no episode.
UNRECORDED = {"threads", "targets", "run", "lockstep", "needs", "port", "key", "baud", "loss"}
UNRECORDED |= {"autopilot", "sitl", "sitl_params", "positioning"}  # it takes none

Expert = Literal["paper", "jostled", "ours"]


class Collection(NamedTuple):
    sim: SimSettings
    expert: Expert
    inputs: tuple[str, ...] = ()  # none takes the usual ones


def collect(folder: Path, collection: Collection, episodes: int, workers: Workers | None = None) -> int:
    """Adds those of the first `episodes` that the folder lacks, or holds damaged. Returns how many that was."""
    sim = collection.sim
    sim = override(sim, {"task": "single" if sim.names_balls else sim.task, "threads": sim.threads or 1})
    collection, fork, inputs = collection._replace(sim=sim), can_fork(sim), world_inputs(sim)
    world = world_holding(sim, inputs.key)  # before any worker is forked
    world.use_camera(None)
    world.episodes.check_has_an_end()
    if collection.expert != "ours" and not (isinstance(world.task, Balls) and world.task.rules is BALL_RULES):
        raise InputError(f"this task brings its own expert; leave out --expert {collection.expert}")
    if isinstance(world.task, Balls) and episodes % 2:
        raise InputError(f"--episodes must be even, so that red and blue are equal, not {episodes}")
    world.expert_command()
    with _opened(folder, _index(world, collection), bool(collection.inputs), inputs) as index:
        whole = {episode.path for episode in open_episodes(folder, index)[0]}
        missing = [number for number in range(episodes) if episode_path(folder, number) not in whole]
        job = functools.partial(record, collection, index, inputs.key)
        with progress_bar("collecting", episodes, "episode", episodes - len(missing)) as bar:
            for place, content in (workers or Workers()).run(job, missing, fork):
                _store(episode_path(folder, missing[place]), content)
                bar.update()
    return len(missing)


def record(collection: Collection, index: Index, key: Key, number: int) -> bytes:
    """An episode's file. A flight that the expert fails is flown again from another start."""
    world = world_holding(collection.sim, key)
    for attempt in range(TRIES):
        world.reset(collection.sim.seed, number + (attempt << 32), Start(variant=number))
        if content := _flown(world, index, collection.expert):
            return content
    raise InputError(f"the expert failed {TRIES} times over; `liqnav eval --expert` with these options shows how")


def _index(world: World, collection: Collection) -> Index:
    """The ideal camera's depth would double a data set's size, so only goto stores it unasked."""
    unasked = world.task.on_request | (set() if world.settings.rig or world.settings.task == "goto" else {DEPTH})
    names = collection.inputs or [name for name in world.provides if name not in unasked]
    world.require(names, "--inputs")
    return Index(
        inputs=tuple(name for name in dict.fromkeys(names) if name != DT),
        cameras={name: lens for name, lens in world.rig.calibrations.items() if name in names},
        collection={"expert": collection.expert} | world.settings.model_dump(mode="json", exclude=UNRECORDED),
    )


def _flown(world: World, index: Index, expert: Expert) -> bytes | None:
    paper = None if expert == "ours" else PaperExpert()
    jostling = Jostling(np.random.default_rng([world.seed, world.run, JOSTLING])) if expert == "jostled" else None
    episode, balls = world.episode, world.task if isinstance(world.task, Balls) else None
    source = f"{episode.waypoints[0].colour} target" if balls else world.episodes.name
    writer = EpisodeWriter(content := io.BytesIO(), source, index)

    def steer(observation: Observation) -> Command:
        command, target = world.expert_command(), tuple[float, ...]()
        if balls:
            offset, turn = balls.offsets(world.states)[0], turn_at(episode.waypoints[0])
            command = paper.command(offset, turn, world.time) if paper else command
            target = (*offset, 0 if episode.passed else turn)
        writer.add(observation, dt := float(observation[DT][0]), np.array(command), target)
        return jostling.pushed(command, dt, world.time >= paper.turning_since) if paper and jostling else command

    def is_over() -> bool:
        if paper is None or episode.failed or world.crashed:
            return not episode.flying
        turned = world.time - paper.turning_since >= TURN_SECONDS and (bool(jostling) or len(writer) >= PAPER_WINDOW)
        return turned or (world.time > TIME_LIMIT and paper.turning_since > world.time)

    rollout(world, steer, (*index.inputs, DT), until=is_over)
    writer.close()
    return None if episode.failed or world.crashed else content.getvalue()


@contextmanager
def _opened(folder: Path, index: Index, inputs_are_named: bool, inputs: Inputs) -> Iterator[Index]:
    """Begins the data set, or checks that it was begun alike, and keeps other writers out."""
    if not folder.is_dir():
        check_new_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{folder}: another `liqnav collect` is writing there") from error
        remove_abandoned(folder)
        if (folder / INDEX_FILE).exists():
            stored = read_index(folder)
            if inputs_are_named and set(stored.inputs) != set(index.inputs):
                raise InputError(f"{folder}: holds {', '.join(stored.inputs)}; give the same, or choose another --out")
            _check_alike(folder, stored, index.collection or {}, inputs)
        elif any(not path.name.startswith(SCRATCH_PREFIX) for path in folder.iterdir()):
            raise InputError(f"{folder}: holds other files, and no {INDEX_FILE}; choose another --out")
        else:
            _record_content(folder, index, inputs)
        yield read_index(folder)
    finally:
        os.close(handle)


def _check_alike(folder: Path, index: Index, described: dict[str, Any], inputs: Inputs) -> None:
    if index.collection is None:
        raise InputError(f"{folder}: this data set was not made by `liqnav collect`; choose another --out")
    stored = SimSettings().model_dump(mode="json", exclude=UNRECORDED) | index.collection  # it may predate a setting
    content = stored.pop(CONTENT, None)
    by_value = {key: value for key, value in stored.items() if key not in (content or ())}
    if changed := [f"{key} {value}" for key, value in by_value.items() if described.get(key) != value]:
        raise InputError(f"{folder}: was collected with {', '.join(changed)}; give the same, or choose another --out")
    try:
        if content is None and _inherited_a_gap(stored["gap"]):
            raise InputError(f"{folder}: was collected when {stored['gap']} took its other keys from the default gap")
        inputs.check(folder / INDEX_FILE, stored, described, content)
    except InputError as error:
        raise InputError(f"{error}; to collect afresh, choose another --out") from error
    if content is None:
        _record_content(folder, index, inputs)


def _record_content(folder: Path, index: Index, inputs: Inputs) -> None:
    write_index(folder, index.model_copy(update={"collection": (index.collection or {}) | {CONTENT: inputs.key}}))


def _inherited_a_gap(name: str) -> bool:
    """A data set that records no content filled a gap file up from the default, which is no longer done."""
    gap = named_gap(name)
    return name != "none" and gap != load_gap().model_copy(update=gap.model_dump(exclude_unset=True))


def _store(path: Path, content: bytes) -> None:
    try:
        with atomic_output(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Finished episodes are kept, and the same command goes on"
        ) from error
