"""A run of behaviour cloning. Each step has its own seed, so a resumed run equals an unbroken one."""

import functools
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from liqnav import __version__
from liqnav.training.checkpoints import CHECKPOINT_INTERVAL, checkpoint_path, should_resume, with_advice
from liqnav.training.cloning.lessons import Lessons, Window, fingerprint, frames_in
from liqnav.training.cloning.schedules import PaperSchedule, QuickSchedule, Schedule
from liqnav.training.memory import keep_freed_memory
from liqnav_core.content import check_unchanged, content_key
from liqnav_core.errors import InputError
from liqnav_core.progress import progress_bar
from liqnav_policy.learn.cloner import Cloner, Device, read_cloning_checkpoint
from liqnav_policy.learn.quick_cloner import QuickCloner
from liqnav_policy.paper_models import Model

logger = logging.getLogger(__name__)


class Cloning:
    """With `frames` it follows the quick schedule, and learns from so many in all. Without, it follows the paper's."""

    schedule: Schedule
    cloner: Cloner

    def __init__(
        self,
        lessons: Lessons,
        model: Model,
        seed: int,
        device: Device = "auto",
        threads: int = 1,
        frames: int | None = None,
    ) -> None:
        self._lessons, self.model, self._seed, self._frames, self.steps_done = lessons, model, seed, frames, 0
        if frames:
            self.schedule = quick = QuickSchedule(lessons, model, seed, frames)
            self.cloner = QuickCloner(model, seed, lessons.encoder, quick.units, device, threads)
        else:
            self.schedule = PaperSchedule(lessons, model, seed)
            self.cloner = Cloner(model, seed, lessons.encoder, device, threads)
        self.losses: list[float] = []  # on the held-out episodes, after each epoch

    def step(self) -> float:
        batch, share = self.schedule.batch(self.steps_done), self.schedule.share(self.steps_done)
        seed = int(np.random.default_rng([self._seed, 1, self.steps_done]).integers(2**63))
        loss = self.learn(batch, share, seed)
        self.steps_done += 1
        if self._has_ended_an_epoch:
            self.losses.append(self._validate())
        return loss

    def learn(self, batch: Sequence[Window], share: float, seed: int) -> float:
        return self.cloner.learn(self._lessons.parts(batch, self.cloner.device), frames_in(batch), share, seed)

    def epoch(self) -> float:
        """Returns the validation loss."""
        for _ in range(self.schedule.steps_per_epoch):
            self.step()
        return self.losses[-1]

    def run(self, out: Path, command: str, minutes: float = math.inf, restart: bool = False) -> None:
        """Trains to the schedule's end or for `minutes`, from the checkpoint beside `out`, and exports the best."""
        path, total = checkpoint_path(out), self.schedule.steps
        if should_resume(path, restart):
            self._resume(path)
        keep_freed_memory()
        started = saved_at = time.monotonic()
        with progress_bar("cloning", total, "step", min(self.steps_done, total)) as bar:
            while self.steps_done < total and (time.monotonic() - started < 60 * minutes or not self.steps_done):
                loss = self.step()
                bar.set_postfix_str(f"loss {loss:.2e}, best held-out {self.cloner.best_loss:.2e}", refresh=False)
                bar.update()
                if time.monotonic() - saved_at >= CHECKPOINT_INTERVAL:
                    self._save(path)
                    saved_at = time.monotonic()
        self._save(path)
        if not self._has_ended_an_epoch:  # after saving, so that stopping here changes no later result
            self._validate()
        self.export(out, command)

    def export(self, out: Path, command: str) -> None:
        if math.isinf(self.cloner.best_loss):
            raise InputError("the loss was never finite; lower learning_rate, and pass --restart")
        metadata = {"command": command, "seed": str(self._seed), "recipe": self.model.model_dump_json()}
        metadata |= {"frames": str(self._frames)} if self._frames else {}
        self.cloner.export(out, metadata | {"steps": str(self.steps_done), "liqnav_version": __version__})

    @property
    def _has_ended_an_epoch(self) -> bool:
        return self.steps_done % self.schedule.steps_per_epoch == 0 or self.steps_done == self.schedule.steps

    def _validate(self) -> float:
        windows = self.schedule.validation
        return self.cloner.validate(self._lessons.parts(windows, self.cloner.device), frames_in(windows))

    @functools.cached_property
    def _identity(self) -> dict[str, Any]:
        """More epochs may be asked for later."""
        own = {
            "seed": self._seed,
            "data": fingerprint(self._lessons.episodes),
            "eye": self._lessons.features is not None,
        }
        return self.model.model_dump(exclude={"epochs"}) | own | {"frames": self._frames}

    def _save(self, path: Path) -> None:
        self.cloner.save(path, {"recipe": self._identity, "steps_done": self.steps_done, "losses": self.losses})

    def _resume(self, path: Path) -> None:
        with with_advice():
            checkpoint = read_cloning_checkpoint(path)
            check_unchanged(path, {"frames": None} | checkpoint["notes"]["recipe"], self._identity)
            if self._lessons.features is not None:  # a kept encoder may have been deleted, and trained again
                encoder = {name: checkpoint["network"][f"encoder.{name}"].numpy() for name in self._lessons.encoder}
                check_unchanged(path, content_key(encoder=encoder), content_key(encoder=self._lessons.encoder))
        self.cloner.restore(checkpoint)
        self.steps_done, self.losses = checkpoint["notes"]["steps_done"], checkpoint["notes"]["losses"]
        logger.info("resuming from %s, after step %d", path, self.steps_done)


def was_begun_on_papers_schedule(out: Path) -> bool:
    with with_advice():
        return (path := checkpoint_path(out)).exists() and not read_cloning_checkpoint(path)["notes"]["recipe"].get(
            "frames"
        )
