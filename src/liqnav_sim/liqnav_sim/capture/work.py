"""A capture's working folder. Each stage is kept as it ends, so the same command goes on after any interruption."""

import errno
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import Field

from liqnav_core.content import Key, check_unchanged
from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output, check_room, move_aside, remove_abandoned
from liqnav_core.geometry import Floats
from liqnav_core.settings import Settings
from liqnav_sim.capture import sfm
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.depth_map import DepthMap
from liqnav_sim.capture.exposure import with_blur_marked, with_gains
from liqnav_sim.capture.gaussians import Fitter
from liqnav_sim.capture.photos import RECORD, Photo
from liqnav_sim.capture.quality import contact_sheet, predictions
from liqnav_sim.capture.source import Source
from liqnav_sim.capture.survey import Survey, read_survey
from liqnav_sim.capture.training import Plan, read_checkpoint, train
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import read_splats, write_ply

logger = logging.getLogger(__name__)


class Score(Settings):
    photo: str
    psnr: float
    psnr_exposed: float  # with the picture brought to the photo's exposure


class Record(Settings):
    version: Literal[1, 2] = 2
    fingerprint: str = Field(default="", exclude=True)  # version 1's, of the source's names and sizes
    content: Key = Field(default_factory=dict)  # of the source, and the options that shape the working copies
    photos: tuple[Photo, ...] = ()  # once they have poses
    trained: Plan | None = None
    held_out: tuple[Score, ...] = ()


class Capture:
    """`folder` ends up as a COLMAP folder, with the trained splat in it."""

    def __init__(self, source: Path, folder: Path, longest: int, frames: int, restart: bool = False) -> None:
        if not source.exists():
            raise InputError(f"{source}: no such folder or file")
        if source.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{source}: lies in this capture's own working folder; choose another output folder")
        self.source, self.folder = Source(source, longest, frames), folder
        self.trained_file, self.sheet_file = folder / "trained.ply", folder / "held_out.jpg"
        self._images, self._model, self._checkpoint = (
            folder / "images",
            folder / "sparse" / "0",
            folder / "checkpoint.npz",
        )
        self.record = Record(content=self.source.content())
        remove_abandoned(folder)
        if (folder / RECORD).exists():
            if restart:
                move_aside(folder.parent, [folder.name])
            elif (earlier := self._read_record()).photos:
                self._resume(earlier)
        elif folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder}: exists, and is not a capture's; choose another output folder")

    def survey(self, threads: int) -> Survey:
        if self.record.photos:
            logger.info("going on from the work in %s", self.folder)
        else:
            self._find_poses(threads)
        with self._reading():
            return with_blur_marked(with_gains(read_survey(pycolmap.Reconstruction(self._model), self._images)))

    def plan(self, survey: Survey, steps: int | None, gaussians: int | None, sh_degree: int | None, seed: int) -> Plan:
        """What is not asked for suits the photos, unless more than that has been begun or done already."""
        plan = Plan.suiting(survey, steps, gaussians, sh_degree, seed)
        earlier = read_checkpoint(self._checkpoint)[0] if self._checkpoint.exists() else self.record.trained
        if earlier and earlier.steps >= plan.steps and earlier.gaussians >= plan.gaussians:
            kept = Plan.suiting(survey, steps or earlier.steps, gaussians or earlier.gaussians, sh_degree, seed)
            return earlier if kept == earlier else plan
        return plan

    def splats(
        self, survey: Survey, maps: Sequence[DepthMap], up: Floats, plan: Plan, fitter: Fitter, threads: int
    ) -> Splats:
        """Trained, in the survey's coordinates."""
        if self.record.trained != plan or not self.trained_file.exists():
            middle, unit = survey.middle_and_unit()
            standard = survey.moved(middle, unit)
            splats = train(standard, [each.moved(middle, unit) for each in maps], up, plan, fitter, self._checkpoint)
            predicted = predictions(splats, standard.held_out, threads)
            sources = {photo.name: photo.source for photo in self.record.photos}
            scores = tuple(
                Score(photo=sources[p.view.name], psnr=p.psnr(p.plain), psnr_exposed=p.psnr(p.exposed))
                for p in predicted
            )
            self._update(trained=None)
            move_aside(self.folder, [self.trained_file.name, self.sheet_file.name])
            write_ply(self.trained_file, splats.transformed(np.eye(3), middle, unit))
            with atomic_output(self.sheet_file) as partial:
                Image.fromarray(contact_sheet(predicted)).save(partial, quality=90)
            self._update(trained=plan, held_out=scores)
            self._checkpoint.unlink()
        return read_splats(self.trained_file)

    def _resume(self, earlier: Record) -> None:
        advice = "choose another output folder, or add --restart to move that work aside"
        if earlier.version == 1:
            with self._reading():
                is_same = self.source.gives(earlier.photos, self._images, pycolmap.Reconstruction(self._model))
            if not is_same:
                raise InputError(f"{self.folder}: was made with different pictures, cameras or size; {advice}")
            self._update(photos=earlier.photos, trained=earlier.trained, held_out=earlier.held_out)
        else:
            try:
                check_unchanged(self.folder, earlier.content, self.record.content)
            except InputError as error:
                raise InputError(f"{error}; {advice}") from error
            self.record = earlier

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            if isinstance(error, InputError) or getattr(error, "errno", None) not in (None, errno.ENOENT):
                raise
            raise InputError(f"{self.folder}: its work is damaged ({error}); add --restart to begin again") from error

    def _find_poses(self, threads: int) -> None:
        self._update()
        move_aside(self.folder, [file.name for file in (self.trained_file, self.sheet_file, self._checkpoint)])
        for unfinished in (self._images, self._model):
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
        photos, posed = self.source.copy(self._images)
        if posed is None:
            model = sfm.place_photos(photos, self._images, threads, self.source.tracks(photos))
        else:
            model = sfm.with_points(posed, photos, self._images, threads)
        model.write(self._model)
        for file in self._model.iterdir():
            check_room(file)  # COLMAP reports no write errors
        self._update(photos=tuple(photos))

    def _read_record(self) -> Record:
        try:
            return Record.model_validate_json((self.folder / RECORD).read_bytes())
        except ValueError as error:
            raise InputError(f"{self.folder / RECORD}: is damaged, or from a later liqnav; add --restart") from error

    def _update(self, **changes: object) -> None:
        self.record = self.record.model_copy(update=changes)
        with atomic_output(self.folder / RECORD) as partial:
            partial.write_text(self.record.model_dump_json(indent=1), "utf-8")
