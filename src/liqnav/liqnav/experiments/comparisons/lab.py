"""Makes the data sets, the policies and the flights that a comparison asks for. Each is kept under its inputs' key."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from liqnav.dataset import Dataset
from liqnav.evaluation.runs import Evaluation
from liqnav.jobs.cache import Record, cached
from liqnav.jobs.inputs import program_digest, world_inputs
from liqnav.jobs.workers import Workers
from liqnav.jobs.worlds import world_holding
from liqnav.training.cloning import frozen_encoder
from liqnav.training.cloning.lessons import Lessons
from liqnav.training.cloning.run import Cloning
from liqnav.training.collection import Collection, Expert, collect
from liqnav.training.memory import keep_freed_memory
from liqnav_core.content import Key, digest
from liqnav_core.progress import progress_bar
from liqnav_core.settings import override
from liqnav_policy.paper_models import DECAY_STEPS, MODELS
from liqnav_policy.policy_file import SHIPPED_POLICY
from liqnav_sim.settings import SimSettings, TaskName, Window, sim_settings
from liqnav_sim.tasks.episodes import PENDING

EPISODES = 600  # a third as many at 9 Hz, which gives the same number of frames
HEAD_STEPS, HEAD_BATCH, ENCODER_STEPS = 15_000, 8, 10_000
WHOLE_EPISODES, WHOLE_FRAMES = 1200, 200_000  # for a network that is trained end to end
# The paper's rates were tuned for its CNN. These suit heads behind a frozen encoder, and fall tenfold over a training.
HEAD_RATES, RATE_FALL = {True: 5e-3, False: 2e-3}, 0.1  # for a CfC, and for an LSTM
TRAINING_COURSES, TEST_COURSES = 0, 1  # seeds
OPEN_GROUND = "outdoor"  # PyBullet's camera shows none of it

Camera = Literal["pybullet", "splat"]
Run = list[tuple[str, str, float]]  # its targets' colours, outcomes and end times


class Contestant(NamedTuple):
    model: str  # one of the paper's, or SHIPPED's
    camera: Camera = "pybullet"  # that it was trained on
    starts: Window = "full"
    seed: int = 0
    end_to_end: bool = False  # or else behind a frozen encoder


SHIPPED = Contestant("shipped")


class Course(NamedTuple):
    camera: Camera
    task: TaskName
    runs: int  # as the paper flies
    rate: float = 3.0
    scene: str = ""  # in place of the one that it was trained in


Entry = tuple[Contestant, Course]


@dataclass(frozen=True)
class Lab:
    folder: Path
    workers: Workers
    scene: str = "hall"
    seeds: int = 5
    effort: float = 1.0
    flights: float = 1.0
    targets: int = 100
    unseen: Sequence[str] = ()

    def fly(self, entries: Sequence[Entry]) -> dict[Entry, list[Run]]:
        policies = self._policies({who for who, _ in entries})
        runs: dict[Entry, list[Path]] = {}
        waiting: dict[Path, tuple[Evaluation, Key, int]] = {}
        for who, course in sorted(entries, key=lambda entry: entry[1]):  # so that a worker keeps its world
            sim = self._sim(course.camera, course.scene, task=course.task, rate=course.rate, seed=TEST_COURSES)
            sim = override(sim, {"targets": self.targets}) if course.task == "hike" else sim
            name, evaluation = self._name(sim, policies[who]), Evaluation(sim, policies[who])
            count = max(2, round(course.runs * self.flights))
            runs[who, course] = paths = [self.folder / "flights" / f"{name}-{number}.json" for number in range(count)]
            key = self._contents[sim.scene, sim.renderer]
            waiting |= {path: (evaluation, key, number) for number, path in enumerate(paths)}
        records = cached(self.workers, _flown, waiting, "flying")
        return {entry: [records[path]["targets"] for path in runs[entry]] for entry in entries}

    def _sim(self, camera: Camera, scene: str = "", **changes: Any) -> SimSettings:
        place = {"scene": scene or self.scene} if camera == "splat" else {"scene": OPEN_GROUND, "renderer": "pybullet"}
        return sim_settings(threads=1, **place, **changes)

    @functools.cached_property
    def _contents(self) -> dict[tuple[str, str], Key]:
        sims = [*map(self._sim, get_args(Camera)), *(self._sim("splat", scene) for scene in self.unseen)]
        return {(sim.scene, sim.renderer): world_inputs(sim).key for sim in sims}

    @functools.cached_property
    def _program(self) -> str:
        return program_digest()

    def _name(self, sim: SimSettings, *others: object) -> str:
        return digest(self._program, sim.model_dump(mode="json") | self._contents[sim.scene, sim.renderer], *others)[
            :16
        ]

    def _policies(self, wanted: set[Contestant]) -> dict[Contestant, Path]:
        def path(who: Contestant) -> Path:
            made_from = self._name(self._sim(who.camera), self.effort)
            return self.folder / "policies" / f"{'-'.join(map(str, who))}-{made_from}.onnx"

        paths = {who: SHIPPED_POLICY if who == SHIPPED else path(who) for who in sorted(wanted)}
        missing = [who for who, file in paths.items() if not file.exists()]
        lessons = functools.cache(self._lessons)
        jobs = [
            (lessons(w.camera, MODELS[w.model].rate, w.starts, w.end_to_end), w, self.effort, paths[w]) for w in missing
        ]
        with progress_bar("training", len(paths), "policy", len(paths) - len(jobs)) as bar:
            for _ in self.workers.run(_train, jobs):
                bar.update()
        return paths

    def _lessons(self, camera: Camera, rate: float | None, starts: Window, end_to_end: bool) -> Lessons:
        if end_to_end:
            return Lessons.end_to_end(self._data(camera, rate, starts, "jostled", WHOLE_EPISODES))
        # All the heads of a camera share one encoder, which has seen only that camera's irregular, full-window set.
        encoder = frozen_encoder.kept_encoder(self._data(camera, None, "full"), math.ceil(ENCODER_STEPS * self.effort))
        return frozen_encoder.seen_through(encoder, self._data(camera, rate, starts))

    def _data(
        self, camera: Camera, rate: float | None, starts: Window, expert: Expert = "paper", count: int = EPISODES
    ) -> Dataset:
        sim = self._sim(camera, irregular=rate is None, rate=rate, starts=starts, seed=TRAINING_COURSES)
        episodes = 2 * max(1, round(count * self.effort * 3 / (rate or 3) / 2))
        name = f"{camera}-{f'{rate:g}hz' if rate else 'irregular'}-{starts}-{episodes}-{self._name(sim, expert)}"
        world_holding(sim, self._contents[sim.scene, sim.renderer])
        collect(self.folder / "data" / name, Collection(sim, expert), episodes, self.workers)
        return Dataset(self.folder / "data" / name)


def _train(job: tuple[Lessons, Contestant, float, Path]) -> None:
    lessons, who, effort, out = job
    if who.end_to_end:
        keep_freed_memory()
        cloning = Cloning(lessons, MODELS[who.model], who.seed, frames=math.ceil(WHOLE_FRAMES * effort))
        for _ in range(cloning.schedule.steps):
            cloning.step()
    else:
        model, steps = MODELS[who.model], math.ceil(HEAD_STEPS * effort)
        decay = RATE_FALL ** (DECAY_STEPS / max(steps, DECAY_STEPS))
        changes = {"learning_rate": HEAD_RATES[model.liquid], "decay": decay, "batch": HEAD_BATCH}
        cloning = Cloning(lessons, override(model, changes), who.seed)
        while cloning.steps_done < steps:
            cloning.epoch()
    cloning.export(out, f"liqnav compare --effort {effort:g}")


def _flown(job: tuple[Evaluation, Key, int]) -> Record:
    evaluation, key, number = job
    ended = [item for item in evaluation.fly(number).waypoints if item.outcome != PENDING]
    world_holding(evaluation.sim, key)
    return {"targets": [(item.colour, item.outcome, item.ended_at) for item in ended]}
