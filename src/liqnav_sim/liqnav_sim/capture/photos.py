"""A folder of photos or a video, as upright pictures of a workable size with plain names."""

import itertools
import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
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
from liqnav_sim.capture.skipped import MOST_NAMED, report_skipped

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


def named(photos: Sequence[Photo], names: Collection[str]) -> str:
    """Those with these working names, as the user knows them. Neighbours make one run."""
    runs = [list(run) for is_named, run in itertools.groupby(photos, lambda photo: photo.name in names) if is_named]
    texts = [run[0].source + (f" to {run[-1].source}" if run[1:] else "") for run in runs]
    return ", ".join(texts[:MOST_NAMED]) + " and more" * (len(texts) > MOST_NAMED)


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
