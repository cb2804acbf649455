"""The log of a live run, from which it resumes: what each step flew, what it learned, and what became of it."""

import fcntl
import json
import os
import re
import threading
import weakref
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ConfigDict, Field

from liqnav_adapt.controller import RateController
from liqnav_adapt.graph import Graph, version_text
from liqnav_adapt.settings import AdaptSettings, adapt_settings
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output, check_writable, move_aside
from liqnav_core.gap import Gap
from liqnav_core.settings import Seed, Settings, validate

LOG, RESULT = "log.json", "controller.npz"
VERSION_1_DEFAULTS = {
    "updates": 1000,
    "anchor_weight": 0.3,
    "refinements": 20,
    "refinement_rate": 2e-3,
    "power_weight": 0,
    "aggressive_slack": 0.05,
    "source_floor": 0.85,
}

Fate = Literal["rejected", "accepted", "held_back", "on_trial", "confirmed", "reverted"]


class Entry(Settings):
    """One step's candidate. Step 0 is the controller that the run began with."""

    model_config = ConfigDict(frozen=False)

    fate: Fate
    reason: str = ""
    graph: str = ""  # its version, unless it was rejected
    fitted_gap: Gap | None = None
    upload_seconds: float | None = None
    flown_error: float | None = None  # °/s by the smoothed gyro, in a flight after its trial
    predicted_error: float | None = None

    def describe(self) -> str:
        subject = f"graph {self.graph}" if self.graph else "the candidate"
        return f"{subject} is {self.fate.replace('_', ' ')}" + (f": {self.reason}" if self.reason else "")


class Log(Settings):
    model_config = ConfigDict(frozen=False)

    version: Literal[1, 2] = 2
    seed: Seed
    settings: AdaptSettings
    finished: bool = False
    steps: list[Entry] = Field(min_length=1)

    def was_asked_for_by(self, settings: AdaptSettings) -> bool:
        """A run keeps the defaults that it began with."""
        today, then = adapt_settings().model_dump(), VERSION_1_DEFAULTS if self.version == 1 else {}
        return all(
            (own := getattr(self.settings, key)) == asked or (asked, own) == (today[key], then.get(key))
            for key, asked in settings
        )


def read_log(folder: Path) -> Log:
    try:
        values = json.loads((folder / LOG).read_bytes())
    except ValueError as error:
        raise InputError(f"{folder / LOG}: not a run's log ({error}); restart to begin a new run") from error
    return validate(Log, values, str(folder / LOG))


def standing_steps(entries: list[Entry]) -> list[int]:
    """Those whose controllers nothing has spoken against, or else 0."""
    return [step for step, entry in enumerate(entries) if entry.fate not in ("rejected", "reverted")] or [0]


def result_step(entries: list[Entry]) -> int | None:
    """The newest whose controller has passed its trial, and has not failed since."""
    return max((step for step, entry in enumerate(entries) if entry.fate == "confirmed"), default=None)


def version_of(controller: RateController) -> str:
    return version_text(Graph.of(controller.network()).version)


def controller_file(folder: Path, step: int) -> Path:
    return folder / f"controller-{step:03}.npz"


class Journal:
    """Each run has a numbered folder under `out`, so no run replaces another. Files are replaced whole."""

    def __init__(self, out: Path, original: RateController, settings: AdaptSettings, seed: int, restart: bool) -> None:
        """Resumes the newest run if it is unfinished, and began with the same controller, settings and seed."""
        check_writable(out / "run-000" / LOG)
        first = Entry(fate="accepted", graph=version_of(original))
        numbers = (re.fullmatch(r"run-(\d+)", path.name) for path in out.glob("run-*"))
        newest = max((int(match[1]) for match in numbers if match), default=0)
        self.folder, self._lock = out / f"run-{newest:03}", threading.RLock()
        if not restart and (self.folder / LOG).exists():
            self.log = log = read_log(self.folder)
            alike = (log.finished, log.seed) == (False, seed) and log.was_asked_for_by(settings)
            if alike and self.controller(0).content() == original.content():
                self._claim()
                if log.steps[0].graph != first.graph:
                    self._rename_graphs()
                return
        self.folder, self.log = out / f"run-{newest + 1:03}", Log(seed=seed, settings=settings, steps=[first])
        self.folder.mkdir(parents=True)
        self._claim()
        original.save(controller_file(self.folder, 0))
        self._save()

    @property
    def steps_done(self) -> int:
        return len(self.log.steps) - 1

    @property
    def standing(self) -> int:
        return standing_steps(self.log.steps)[-1]

    def controller(self, step: int) -> RateController:
        return RateController.load(controller_file(self.folder, step))

    def add(self, entry: Entry, telemetry: Telemetry, controller: RateController | None) -> None:
        """The log is written last, so it never names a file that is not there."""
        step = self.steps_done + 1
        flown = f"telemetry-{step:03}.npz"
        move_aside(self.folder, [flown, controller_file(self.folder, step).name])  # left by a kill before the log
        with atomic_output(self.folder / flown) as partial:
            np.savez_compressed(partial, **telemetry._asdict())
        if controller:
            controller.save(controller_file(self.folder, step))
        with self._lock:
            self.log.steps.append(entry)
            self._save()

    def mark(self, version: int, fate: Fate, reason: str = "", upload_seconds: float | None = None) -> None:
        """A graph that was reverted stays so, and is no longer the result of a finished run."""
        with self._lock:
            result = result_step(self.log.steps)
            for entry in self.log.steps:
                if entry.graph == version_text(version) and entry.fate != "reverted":
                    entry.fate, entry.reason = fate, reason
                    entry.upload_seconds = upload_seconds or entry.upload_seconds
                    self._save()
            if self.log.finished and result != result_step(self.log.steps):
                self.finish()

    def note_flight(self, version: int, flown_error: float, predicted_error: float) -> None:
        with self._lock:
            for entry in self.log.steps:
                if entry.graph == version_text(version):
                    entry.flown_error, entry.predicted_error = flown_error, predicted_error
            self._save()

    def finish(self) -> None:
        """Only a controller that has flown well is written as the result."""
        with self._lock:
            move_aside(self.folder, [RESULT])
            if (step := result_step(self.log.steps)) is not None:
                self.controller(step).save(self.folder / RESULT)
            self.log.finished = True
            self._save()

    def _rename_graphs(self) -> None:
        """A version is of a file's bytes, and the exporter that named them wrote others."""
        for step, entry in enumerate(self.log.steps):
            if entry.graph:
                entry.graph = version_of(self.controller(step))
        self._save()

    def _claim(self) -> None:
        descriptor = os.open(self.folder, os.O_RDONLY)
        self.release = weakref.finalize(self, os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"{self.folder}: another program is still adapting there; choose another folder"
            ) from error

    def _save(self) -> None:
        with atomic_output(self.folder / LOG) as partial:
            partial.write_text(self.log.model_dump_json(indent=2) + "\n", "utf-8")
