"""The training schedule. Every step draws from its own seeded stream, so a resumed run equals an unbroken one."""

import functools
import json
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from liqnav import __version__
from liqnav.jobs.inputs import Input, Inputs, airframe_input, scene_input
from liqnav.jobs.workers import cores
from liqnav.training.checkpoints import CHECKPOINT_INTERVAL, checkpoint_path, should_resume, with_advice
from liqnav.training.memory import keep_freed_memory
from liqnav.training.places.building import Building
from liqnav.training.places.practice import Practice
from liqnav.training.places.recipe import PlacesRecipe
from liqnav.training.places.rounds import Flights, fly_round, learn_from
from liqnav.training.places.survey import Survey, survey
from liqnav.training.places.views import OTHER_BUILDINGS, Photographer, Views, render_views
from liqnav_core.content import digest
from liqnav_core.errors import InputError
from liqnav_core.files import check_writable
from liqnav_core.progress import progress_bar
from liqnav_core.settings import override
from liqnav_policy.learn.places_learner import PlacesLearner
from liqnav_policy.learn.places_network import POOL, camera_of
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.settings import MAX_THREADS
from liqnav_sim.vehicle.airframe import load_airframe

PLANNED = ("views", "seeing_steps", "rounds")
SHARES = (0.12, 0.66, 0.19)  # of --minutes, for those; the rest is spare, and for the survey
OVERHEAD = 10.0  # s for making the other buildings, and the survey
MOST_VIEWS, MOST_ROUNDS = 250_000, 150
TRIAL_VIEWS, TRIAL_STEPS, TRIAL_FRAMES, TRIAL_FLYING_STEPS = 512, 8, 32, 8
REMEMBERED_ROUNDS, TEACHERS_ROUNDS = 16, 0.15  # the latter is a share
VIEWS, SEEING, FLYING, SURVEY = range(4)  # random streams

logger = logging.getLogger(__name__)


class PlacesTraining:
    """Trains a policy into `out`, resuming from the checkpoint beside it unless `restart` is set.

    With `minutes`, it times each stage briefly, and plans as much as fits. A resumed run keeps that plan.
    `encoder` is the checkpoint of another run in this scene, whose encoder is taken over instead of being learned.
    """

    def __init__(
        self,
        recipe: PlacesRecipe,
        scene: str,
        out: Path,
        threads: int | None = None,
        restart: bool = False,
        minutes: float | None = None,
        encoder: Path | None = None,
    ) -> None:
        self._began, self._checkpoint = time.monotonic(), checkpoint_path(out)
        for path in (out, self._checkpoint):
            check_writable(path, keep=True)
        self._inputs = Inputs(scene=scene_input(scene), airframes=Input.of_all(map(airframe_input, recipe.airframes)))
        self._asked = recipe.model_dump(mode="json") | {"minutes": minutes, "scene": scene}
        self.recipe, self.out, self._minutes, self._threads = recipe, out, minutes, min(threads or cores(), MAX_THREADS)
        self.building = Building(load_scene(scene), max(load_airframe(name).radius for name in recipe.airframes))
        self._chart = self.building.chart()
        self._asked["encoder"] = digest(encoder) if encoder and encoder.is_file() else None
        self.learner, self._flights = self._new_learner(), deque[Flights](maxlen=REMEMBERED_ROUNDS)
        self.steps_done = self.rounds_done = 0
        self._is_planned, self._saved_at = minutes is None, time.monotonic()
        if should_resume(self._checkpoint, restart):
            self._resume()
        elif encoder:
            self._take_encoder(encoder)

    def run(self, command: str = "liqnav train --task places") -> Counter[str]:
        """Returns how the last rounds' flights ended. `command` is recorded in the policy file."""
        keep_freed_memory()
        if not self._is_planned:
            self._plan()
        self._learn_to_see()
        outcomes, recipe = self._learn_to_fly(), self.recipe
        metadata = {"command": command, "seed": str(recipe.seed), "recipe": recipe.model_dump_json()}
        metadata |= {"liqnav_version": __version__, "place_points": json.dumps(self.building.places.tolist())}
        self.learner.export(self.out, recipe.fov, [place.name for place in self.building.scene.places], metadata)
        return outcomes

    def survey(self) -> Survey:
        see = functools.partial(self.learner.see, strength=self.recipe.change)
        return survey(self._stream(self.learner, SURVEY), self.building, self._cameras[0], see)

    def _new_learner(self) -> PlacesLearner:
        learner = PlacesLearner(self._chart, self.recipe.head, self.recipe.speed, self.recipe.seed, self._threads)
        learner.network.sees = float(self.recipe.picture)
        return learner

    def _stream(self, learner: PlacesLearner, *numbers: int) -> Generator:
        learner.reseed(rng := np.random.default_rng([self.recipe.seed, *numbers]))
        return rng

    def _photographer(self, scene: Scene) -> Photographer:
        return Photographer(scene, camera_of(self.recipe.fov).scaled(1 / POOL), self.recipe.change, self._threads)

    @functools.cached_property
    def _other(self) -> Scene:
        return load_scene(OTHER_BUILDINGS[-1])

    @functools.cached_property
    def _cameras(self) -> tuple[Photographer, Photographer]:
        return self._photographer(self.building.scene), self._photographer(self._other)

    def _learn_to_see(self) -> None:
        recipe, loss = self.recipe, math.nan
        if self.steps_done >= recipe.seeing_steps:
            return
        with progress_bar("rendering", recipe.views, "view") as bar:
            rng = self._stream(self.learner, VIEWS)
            views = render_views(rng, self.building, recipe.views, self._photographer, bar.update)
        with progress_bar("learning where it is", recipe.seeing_steps, "step", done=self.steps_done) as bar:
            while self.steps_done < recipe.seeing_steps:
                latest = self._seeing_step(self.learner, views, self.steps_done)
                loss, self.steps_done = (
                    latest if math.isnan(loss) else loss + 0.05 * (latest - loss),
                    self.steps_done + 1,
                )
                self._save(self.steps_done == recipe.seeing_steps)
                bar.set_postfix_str(f"loss {loss:.2f}", refresh=False)
                bar.update()

    def _seeing_step(self, learner: PlacesLearner, views: Views, step: int) -> float:
        batch = views.batch(self._stream(learner, SEEING, step), self.recipe.batch)
        return learner.learn_to_see(*batch, self.recipe.change, step / self.recipe.seeing_steps)

    def _learn_to_fly(self) -> Counter[str]:
        rounds, recent = self.recipe.rounds, deque[Counter[str]](maxlen=4)
        with progress_bar("learning to fly", rounds, "round", done=self.rounds_done) as bar:
            while self.rounds_done < rounds:
                recent.append(self._round(self.learner, self.recipe, self._flights))
                self.rounds_done += 1
                self._save(self.rounds_done == rounds)
                bar.set_postfix_str(f"{recent[-1]['passed'] / max(recent[-1].total(), 1):.0%} arrive", refresh=False)
                bar.update()
        return sum(recent, Counter())

    def _round(self, learner: PlacesLearner, recipe: PlacesRecipe, flights: deque[Flights]) -> Counter[str]:
        rng, progress = self._stream(learner, FLYING, self.rounds_done), self.rounds_done / recipe.rounds
        practice = Practice(rng, recipe, self.building, self._other, self._cameras)
        flights.append(fly_round(learner, rng, recipe, practice, 1 - progress / TEACHERS_ROUNDS))
        learn_from(flights, learner, rng, self.building, recipe.flying_steps, (self.rounds_done + 0.5) / recipe.rounds)
        return practice.outcomes

    def _plan(self) -> None:
        assert self._minutes is not None
        recipe, spare, camera = self.recipe, self._new_learner(), self._cameras[0]
        poses = self.building.poses(rng := self._stream(spare, VIEWS), TRIAL_VIEWS)
        views = Views(*(album := camera.album(rng, poses)), album[0])
        short, flights = override(recipe, {"frames": TRIAL_FRAMES, "flying_steps": 1}), deque[Flights]()
        per_view = _seconds(lambda: camera.album(rng, poses), 2) / TRIAL_VIEWS
        per_step = _seconds(lambda: self._seeing_step(spare, views, 0), TRIAL_STEPS)
        per_frame = _seconds(lambda: self._round(spare, short, flights), 1) / TRIAL_FRAMES
        per_update = _seconds(lambda: learn_from(flights, spare, rng, self.building, 1, 0), TRIAL_FLYING_STEPS)
        costs = np.array([per_view, per_step, per_frame * recipe.frames + per_update * recipe.flying_steps])
        left = max(self._began + 60 * self._minutes - OVERHEAD - time.monotonic(), 0)
        shares = np.array((0, 0, sum(SHARES)) if self.steps_done else SHARES)
        counts = np.minimum(left * shares / costs, (MOST_VIEWS, math.inf, MOST_ROUNDS))
        counts[1] += (left * shares.sum() - counts @ costs) / per_step
        plan = dict(zip(PLANNED, np.maximum(counts, (TRIAL_VIEWS, 1, 1)).astype(int).tolist(), strict=True))
        self.recipe = override(recipe, {"rounds": plan["rounds"]} if self.steps_done else plan)
        logger.info("planned %d views, %d steps and %d rounds", *(getattr(self.recipe, name) for name in PLANNED))
        self._save(True)

    def _save(self, now: bool) -> None:
        if now or time.monotonic() - self._saved_at >= CHECKPOINT_INTERVAL:
            notes = {"asked": self._asked, "content": self._inputs.key, "done": [self.steps_done, self.rounds_done]}
            notes |= {"plan": self.recipe.model_dump(include=set(PLANNED)), "cells": digest(self._chart[0])}
            self.learner.save(self._checkpoint, notes, self._flights)
            self._saved_at = time.monotonic()

    def _resume(self) -> None:
        with with_advice():
            notes = PlacesLearner.notes_of(self._checkpoint)
            self._inputs.check(self._checkpoint, notes["asked"], self._asked, notes["content"])
        self._flights.extend(Flights(*arrays) for arrays in self.learner.restore(self._checkpoint))
        self.recipe, self._is_planned = override(self.recipe, notes["plan"]), True
        self.steps_done, self.rounds_done = notes["done"]
        logger.info("resuming from %s, after step %d and round %d", self._checkpoint, *notes["done"])

    def _take_encoder(self, path: Path) -> None:
        notes = PlacesLearner.notes_of(path)
        if notes["done"][0] < notes["plan"]["seeing_steps"]:
            raise InputError(f"{path}: that run has not finished learning where it is")
        if notes["cells"] != digest(self._chart[0]) or notes["asked"]["fov"] != self.recipe.fov:
            raise InputError(f"{path}: that run was in another scene, or had another fov or airframe")
        self.learner.take_encoder(path)
        self.steps_done = self.recipe.seeing_steps


def _seconds(work: Callable[[], object], times: int) -> float:
    """The mean, after one call that warms it up."""
    work()
    began = time.monotonic()
    for _ in range(times):
        work()
    return (time.monotonic() - began) / times
