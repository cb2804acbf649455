"""The frames of a video that a capture is made from."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from liqnav_core.errors import InputError
from liqnav_core.geometry import Pixels
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.photos import Photo, check_count, save_working_copy
from liqnav_sim.capture.tracking import Tracks, follow
from liqnav_sim.capture.video_colour import colour_correction

FRAME = "frame "


def copy_frames(source: Path, folder: Path, longest: int, wanted: int, corrected: bool = True) -> list[Photo]:
    """The sharpest frame from each of `wanted` equal stretches of a video."""
    count, photos = _count(source), list[Photo]()
    correction = colour_correction(source) if corrected else None
    stretches = np.array_split(np.arange(count), min(count, wanted))
    stretch_of = np.repeat(np.arange(len(stretches)), list(map(len, stretches)))
    for _, frames in itertools.groupby(_frames(source, count, "reading the video"), lambda frame: stretch_of[frame[0]]):
        index, frame = max(frames, key=lambda frame: _sharpness(frame[1]))
        picture = Image.fromarray(frame[..., ::-1])
        name, _ = save_working_copy(picture.filter(correction) if correction else picture, len(photos), folder, longest)
        photos.append(Photo(source=f"{FRAME}{index}", name=name))
    check_count(len(photos), source)
    return photos


def tracks_through(source: Path, photos: Sequence[Photo]) -> list[Tracks]:
    indices = [int(photo.source.removeprefix(FRAME)) for photo in photos]
    tracks = follow(_frames(source, _count(source), "following corners"), set(indices))
    return [tracks[index] for index in indices]


def _opened(source: Path, *settings: int) -> cv2.VideoCapture:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    return cv2.VideoCapture(str(source.absolute()), cv2.CAP_FFMPEG, settings)  # a relative name might pass for a URL


def _count(source: Path) -> int:
    """Of its packets. A recording that was streamed or cut off states no count, or a wrong one."""
    if (count := sum(iter(_opened(source, cv2.CAP_PROP_FORMAT, -1).grab, False))) < 2:
        raise InputError(
            f"{source}: not a video that can be read; give a whole video, or a folder of photos, "
            "or a COLMAP, nerfstudio or Polycam folder. For a splat file, use `liqnav scene import`"
        )
    return count


def _frames(source: Path, count: int, doing: str) -> Iterator[tuple[int, Pixels]]:
    """Those that can be decoded, in BGR, with their numbers."""
    video = _opened(source)
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    with progress_bar(doing, count, "frame") as bar:
        for index in range(count):
            read, frame = video.read()
            bar.update()
            if read:
                yield index, np.asarray(frame, np.uint8)


def _sharpness(frame: Pixels) -> float:
    step = max(1, len(frame) // 480)
    return float(cv2.meanStdDev(cv2.Laplacian(frame[::step, ::step, 1], cv2.CV_16S))[1].item())
