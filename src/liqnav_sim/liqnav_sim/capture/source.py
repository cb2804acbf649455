"""What a capture is made from: photos, a video, or photos with poses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from liqnav_core.content import Key, content_key, digest
from liqnav_core.files import scratch_folder
from liqnav_core.geometry import Floats
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.photos import Photo, check_count, copy_photos, find_photos
from liqnav_sim.capture.polycam import camera_files
from liqnav_sim.capture.posed import copy_posed, find_poses, read_poses, tagged_rolls
from liqnav_sim.capture.sfm import has_points
from liqnav_sim.capture.survey import resized
from liqnav_sim.capture.tracking import Tracks
from liqnav_sim.capture.video import copy_frames, tracks_through

MODEL_FILES = ("cameras", "frames", "images", "points3D", "rigs")
DECODER_NOISE = 3  # levels by which two builds of a JPEG library may differ


class Source:
    def __init__(self, path: Path, longest: int, frames: int) -> None:
        self.path, self._longest, self._frames, self._poses = path, longest, frames, find_poses(path)
        self._arkit_files = camera_files(self._poses) if self._poses else []
        self.is_posed, self.is_arkit = self._poses is not None, bool(self._arkit_files)

    def content(self) -> Key:
        """Of everything that shapes the working copies and their poses."""
        model_files, frames = [], None
        if self._poses:
            posed = read_poses(self.path, self._poses)
            pictures = [*posed.files.values(), *posed.masks.values()]
            parts = [self._poses / f"{name}.{kind}" for name in MODEL_FILES for kind in ("bin", "txt")]
            model_files = [file for file in (self._poses, *parts, *self._arkit_files) if file.is_file()]
        elif self.path.is_dir():
            check_count(len(pictures := find_photos(self.path)), self.path)
        else:
            pictures, frames = [self.path], self._frames
        digests = []
        with progress_bar("checking", len(pictures), "file") as bar:
            for picture in pictures:
                digests.append(digest(picture))
                bar.update()
        return content_key(pictures=digests, cameras=model_files, size=self._longest, frames=frames)

    def copy(self, folder: Path, corrected: bool = True) -> tuple[list[Photo], pycolmap.Reconstruction | None]:
        """Working copies, and their poses if the source has any."""
        if self._poses:
            return copy_posed(self.path, self._poses, folder, self._longest)
        if self.path.is_dir():
            return copy_photos(self.path, folder, self._longest), None
        return copy_frames(self.path, folder, self._longest, self._frames, corrected), None

    def tracks(self, photos: Sequence[Photo]) -> list[Tracks]:
        """Only a video has any."""
        return [] if self._poses or self.path.is_dir() else tracks_through(self.path, photos)

    def rolls(self, photos: Sequence[Photo]) -> dict[str, float]:
        """Of the working copies. Photos with poses stay as they were stored, and others are upright already."""
        rolls = tagged_rolls(self.path, self._poses) if self._poses else {}
        return {photo.name: rolls.get(photo.source, 0.0) for photo in photos}

    def gives(self, photos: Sequence[Photo], images: Path, model: pycolmap.Reconstruction) -> bool:
        """Whether these working copies and poses are what it gives now. For work that recorded no content."""
        with scratch_folder(images.parent) as scratch:
            found, posed = self.copy(scratch, corrected=False)  # such work has a video's colours as decoded
            return (
                found == list(photos)
                and all(_same_picture(scratch / photo.name, images / photo.name) for photo in photos)
                and (posed is None or _same_model(posed, model))
            )


def _same_picture(first: Path, second: Path) -> bool:
    with Image.open(first) as one, Image.open(second) as other:
        if one.size != other.size:
            return False
        ours, stored = (np.asarray(each.convert("RGBA"), np.int16) for each in (one, other))
    return bool(np.abs(ours - stored)[ours[..., 3] == 255].max(initial=0) <= DECODER_NOISE)


def _same_model(posed: pycolmap.Reconstruction, stored: pycolmap.Reconstruction) -> bool:
    images, pairs = {image.name: image for image in map(posed.image, posed.reg_image_ids())}, []
    for ours in map(stored.image, stored.reg_image_ids()):
        theirs = images[ours.name]
        lens = resized(theirs.camera, (ours.camera.width, ours.camera.height))
        pairs += [
            ([int(lens.model), *lens.params], [int(ours.camera.model), *ours.camera.params]),
            (theirs.cam_from_world().matrix(), ours.cam_from_world().matrix()),
        ]
    if has_points(posed):
        pairs.append((_points(posed), _points(stored)))
    return all(np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-6, atol=1e-9) for a, b in pairs)


def _points(model: pycolmap.Reconstruction) -> list[Floats]:
    return [model.points3D[number].xyz for number in sorted(model.points3D)]
