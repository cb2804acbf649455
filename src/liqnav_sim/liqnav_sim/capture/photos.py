"""A folder of photos or a video, as upright pictures of a workable size with plain names."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from liqnav_core.errors import InputError
from liqnav_core.files import writing
from liqnav_core.progress import progress_bar
from liqnav_core.settings import Settings
from liqnav_sim.capture.skipped import report_skipped

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic", ".heif", ".webp", ".tif", ".tiff", ".bmp")
MIN_PHOTOS, MAX_PHOTOS = 8, 1000
MIN_SIDE = 96
MASK_MARGIN = 3  # px of a working copy
FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # mm
RECORD = "capture.json"  # marks a capture's working folder
ADVICE = "walk around the place, and take 50 or more sharp photos that each share most of their view with another"

pi_heif.register_heif_opener()


class Photo(Settings):
    source: str  # what the user knows it as
    name: str  # of its working copy
    lens: str = ""  # photos with the same one share a camera model
    focal: float | None = None  # px in the working copy, from EXIF
    fix: tuple[float, float] | None = None  # latitude and longitude, from EXIF


def find_photos(folder: Path) -> list[Path]:
    """Subfolders count too. Our own output does not, nor hidden files such as the ._ twins that macOS leaves."""
    found = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PHOTO_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (path.name == "preview.png" and path.with_name("scene.yaml").exists())
        and not any((folder / parent / RECORD).exists() for parent in path.relative_to(folder).parents)
    ]
    return sorted(found, key=natural_order)


def natural_order(name: Path | str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name).lower())


def check_count(count: int, source: Path) -> None:
    if count < MIN_PHOTOS:
        raise InputError(f"{source}: holds {count} pictures, and at least {MIN_PHOTOS} are needed; {ADVICE}")
    if count > MAX_PHOTOS:
        raise InputError(f"{source}: holds {count:,} pictures; the limit is {MAX_PHOTOS:,}, so leave some out")


def open_photo(path: Path) -> Image.Image:
    """As stored, not yet turned by its EXIF tag."""
    try:
        with Image.open(path) as image:
            image.load()
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as a picture ({error})") from error
    if min(image.size) < MIN_SIDE:
        raise InputError(f"{path}: is only {image.width}x{image.height}, and {MIN_SIDE} px are needed")
    return image


def save_working_copy(
    image: Image.Image, number: int, folder: Path, longest: int, mask: Image.Image | None = None
) -> tuple[str, tuple[int, int]]:
    """Returns the copy's name and size. Where the mask is black or the image transparent, so is the copy."""
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    hidden = np.zeros(image.size[::-1], bool)
    if image.has_transparency_data:
        hidden |= np.asarray(image.convert("RGBA"))[..., 3] == 0
    copy, name = image.convert("RGB"), f"{number:04}.png"
    copy.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    if mask:
        hidden |= np.asarray(mask.convert("L").resize(image.size, Image.Resampling.NEAREST)) == 0
    if hidden.any():
        copy = _without(copy, hidden)
    with writing(folder / name):
        copy.save(folder / name, compress_level=1, icc_profile=None)
    return name, copy.size


def _without(copy: Image.Image, hidden: NDArray[np.bool_]) -> Image.Image:
    """With a margin for blur. The hole gets the mean colour, so that nothing finds a feature or a depth in it."""
    shrunk = cv2.resize(hidden.astype(np.float32), copy.size, interpolation=cv2.INTER_AREA)
    hole, pixels = cv2.dilate(shrunk, np.ones((2 * MASK_MARGIN + 1,) * 2)) > 0, np.array(copy.convert("RGBA"))
    pixels[hole] = *np.mean(pixels[~hole if not hole.all() else hole, :3], axis=0), 0
    return Image.fromarray(pixels)


def copy_photos(source: Path, folder: Path, longest: int) -> list[Photo]:
    paths, photos, faults = find_photos(source), list[Photo](), []
    check_count(len(paths), source)
    with progress_bar("reading photos", len(paths), "photo") as bar:
        for path in paths:
            bar.update()
            try:
                image = open_photo(path)
            except InputError as error:
                faults.append(str(error))
                continue
            exif = image.getexif()
            millimetres = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
            name, size = save_working_copy(ImageOps.exif_transpose(image), len(photos), folder, longest)
            diagonals = millimetres / FULL_FRAME_DIAGONAL if isinstance(millimetres, int) else 0
            photos.append(
                Photo(
                    source=os.fsencode(path.relative_to(source)).decode(errors="replace"),
                    name=name,
                    lens=ascii((exif.get(ExifTags.Base.Model), millimetres)),
                    focal=math.hypot(*size) * diagonals if diagonals > 0 else None,
                    fix=_fix(exif.get_ifd(ExifTags.IFD.GPSInfo)),
                )
            )
    report_skipped(faults, len(paths), source)
    check_count(len(photos), source)
    return photos


def _fix(gps: Mapping[int, Any]) -> tuple[float, float] | None:
    try:
        north, east = (np.array(gps[tag], float) @ (1, 1 / 60, 1 / 3600) for tag in (2, 4))
    except (KeyError, ValueError, TypeError):
        return None
    is_fix = 0 < north <= 90 and 0 < east <= 180  # cameras without a signal write zeros
    return (-north if gps.get(1) == "S" else north, -east if gps.get(3) == "W" else east) if is_fix else None


def copy_frames(source: Path, folder: Path, longest: int, wanted: int) -> list[Photo]:
    """The sharpest frame from each of `wanted` equal stretches of a video."""
    photos = []
    for number, (index, frame) in enumerate(_sharpest_frames(source, wanted)):
        name, _ = save_working_copy(Image.fromarray(frame[..., ::-1]), number, folder, longest)
        photos.append(Photo(source=f"frame {index}", name=name))
    check_count(len(photos), source)
    return photos


def _sharpest_frames(source: Path, wanted: int) -> Iterator[tuple[int, cv2.typing.MatLike]]:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    name = str(source.absolute())  # a relative one might be taken for a URL
    video, packets = (cv2.VideoCapture(name, cv2.CAP_FFMPEG, how) for how in ([], [cv2.CAP_PROP_FORMAT, -1]))
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    count = sum(iter(packets.grab, False))  # a recording that was streamed or cut off states no count, or a wrong one
    if count < 2:
        raise InputError(
            f"{source}: not a video that can be read; give a whole video, or a folder of photos, "
            "or a COLMAP or nerfstudio folder. For a splat file, use `liqnav scene import`"
        )
    with progress_bar("reading the video", count, "frame") as bar:
        for stretch in np.array_split(np.arange(count), min(count, wanted)):
            best = None
            for index in stretch.tolist():
                read, frame = video.read()
                if read and (best is None or _sharpness(frame) > best[0]):
                    best = (_sharpness(frame), index, frame)
                bar.update()
            if best:
                yield best[1:]


def _sharpness(frame: cv2.typing.MatLike) -> float:
    step = max(1, len(frame) // 480)
    return float(cv2.meanStdDev(cv2.Laplacian(frame[::step, ::step, 1], cv2.CV_16S))[1].item())
