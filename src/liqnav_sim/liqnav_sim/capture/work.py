"""A capture's working folder. Each stage is kept as it ends, so the same command goes on after any interruption."""

import hashlib
import logging
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output
from liqnav_core.settings import Settings, Version1
from liqnav_sim.capture import sfm
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.exposure import with_gains
from liqnav_sim.capture.gaussians import Fitter
from liqnav_sim.capture.photos import RECORD, Photo, check_count, copy_frames, copy_photos, find_photos
from liqnav_sim.capture.posed import copy_posed, find_poses, read_poses
from liqnav_sim.capture.quality import contact_sheet, predictions, psnr
from liqnav_sim.capture.survey import Survey, read_survey
from liqnav_sim.capture.training import Plan, train
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import read_splats, write_ply

logger = logging.getLogger(__name__)


class Score(Settings):
    photo: str
    psnr: float
    psnr_exposed: float  # with the picture brought to the photo's exposure


class Record(Settings):
    version: Version1
    fingerprint: str  # of the source, and the options that shape the working copies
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
        self.source, self.folder, self._longest, self._frames = source, folder, longest, frames
        self.trained_file, self.sheet_file = folder / "trained.ply", folder / "held_out.jpg"
        self._images, self._model, self._poses = folder / "images", folder / "sparse" / "0", find_poses(source)
        self.record = Record(version=1, fingerprint=self._fingerprint())
        if (folder / RECORD).exists():
            if not restart and (earlier := self._read_record()).photos:
                if earlier.fingerprint != self.record.fingerprint:
                    raise InputError(
                        f"{folder}: holds the work of a capture from other pictures, or at another size; "
                        "choose another output folder, or add --restart to discard it"
                    )
                self.record = earlier
        elif folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder}: exists, and is not a capture's; choose another output folder")

    def survey(self, threads: int) -> Survey:
        if self.record.photos:
            logger.info("going on from the work in %s", self.folder)
        else:
            self._find_poses(threads)
        try:
            return with_gains(read_survey(pycolmap.Reconstruction(self._model), self._images))
        except (ValueError, OSError) as error:
            raise InputError(f"{self.folder}: its work is damaged ({error}); add --restart to begin again") from error

    def splats(self, survey: Survey, plan: Plan, fitter: Fitter, threads: int) -> Splats:
        """Trained, in the survey's coordinates."""
        if self.record.trained != plan or not self.trained_file.exists():
            middle, unit = survey.middle_and_unit()
            standard, checkpoint = survey.moved(middle, unit), self.folder / "checkpoint.npz"
            splats = train(standard, plan, fitter, checkpoint, threads)
            predicted = predictions(splats, standard.held_out, threads)
            sources = {photo.name: photo.source for photo in self.record.photos}
            scores = tuple(
                Score(
                    photo=sources[p.view.name], psnr=psnr(p.plain, p.view.rgb), psnr_exposed=psnr(p.exposed, p.view.rgb)
                )
                for p in predicted
            )
            self._update(trained=None)
            write_ply(self.trained_file, splats.transformed(np.eye(3), middle, unit))
            with atomic_output(self.sheet_file) as partial:
                Image.fromarray(contact_sheet(predicted)).save(partial, quality=90)
            self._update(trained=plan, held_out=scores)
            checkpoint.unlink()
        return read_splats(self.trained_file)

    def _fingerprint(self) -> str:
        if self._poses:
            model, files = read_poses(self.source, self._poses)
            paths, more = list(files.values()), [model.image(n).projection_center().round(6).tolist() for n in files]
        elif self.source.is_dir():
            paths, more = find_photos(self.source), []
            check_count(len(paths), self.source)
        else:
            paths, more = [self.source], [self._frames]
        listing = [(path.name, path.stat().st_size) for path in paths]
        return hashlib.sha256(ascii((listing, more, self._longest)).encode()).hexdigest()

    def _find_poses(self, threads: int) -> None:
        self._update()
        for leftover in self.folder.iterdir():
            if leftover.name != RECORD:
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        self._images.mkdir()
        self._model.mkdir(parents=True)
        if self._poses:
            photos, model = copy_posed(self.source, self._poses, self._images, self._longest)
            model = sfm.with_points(model, photos, self._images, threads)
        else:
            if self.source.is_dir():
                photos = copy_photos(self.source, self._images, self._longest)
            else:
                photos = copy_frames(self.source, self._images, self._longest, self._frames)
            model = sfm.place_photos(photos, self._images, threads)
        model.write(self._model)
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
