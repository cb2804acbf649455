"""Photos that already have poses: a COLMAP, nerfstudio or Polycam folder."""

import contextlib
import logging
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from liqnav_core.errors import InputError
from liqnav_core.geometry import far_offset, offset_note
from liqnav_core.progress import progress_bar
from liqnav_sim.capture import polycam
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.nerfstudio import TRANSFORMS, read_transforms
from liqnav_sim.capture.photos import Photo, check_count, natural_order, open_photo, save_working_copy
from liqnav_sim.capture.skipped import check_skipped, report_skipped

MODEL_FOLDERS = ("sparse/[0-9]*", "sparse", "colmap/sparse/[0-9]*")
IMAGE_FOLDERS = ("images", "input", ".", "images_2", "images_4", "images_8", "../images", "../../images")
ROLLS = {3: math.pi, 6: -math.pi / 2, 8: math.pi / 2}
IMAGE_LINE = re.compile(r"(\d{1,9})(?: \S+){8} (\S+ .*\S)")

logger = logging.getLogger(__name__)


class Posed(NamedTuple):
    model: pycolmap.Reconstruction
    files: dict[int, Path]  # of each image that can be used, in the order of their names
    masks: dict[int, Path]
    faults: list[str]  # of the others


def find_poses(source: Path) -> Path | None:
    """A folder of cameras, or a transforms.json. That is taken before COLMAP's model: nerfstudio turns the world."""
    if source.is_file():
        return source if source.suffix.lower() == ".json" else None
    if cameras := polycam.find_polycam(source):
        return cameras
    if (source / TRANSFORMS).is_file():
        return source / TRANSFORMS
    for folders in (*(sorted(source.glob(pattern), key=natural_order) for pattern in MODEL_FOLDERS), [source]):
        if models := [each for each in folders if (each / "cameras.bin").exists() or (each / "cameras.txt").exists()]:
            # COLMAP numbers its models as it finds them, and the first may be a fragment.
            return max(models, key=lambda each: _read_colmap(each).num_reg_images()) if models[1:] else models[0]
    return None


def read_poses(source: Path, poses: Path) -> Posed:
    if poses.is_file() or polycam.camera_files(poses):
        read = read_transforms if poses.is_file() else polycam.read_polycam
        (model, masks, faults), folders = read(poses), [poses.parent]
    else:
        model, masks, faults, folders = _read_colmap(poses), {}, [], [source / name for name in IMAGE_FOLDERS]
    check_count(total := model.num_reg_images() + len(faults), poses)
    names = {number: model.image(number).name.replace("\\", "/") for number in model.reg_image_ids()}
    folder, files = max(folders, key=lambda folder: sum((folder / name).is_file() for name in names.values())), {}
    for number in sorted(names, key=lambda n: natural_order(names[n])):
        file, mask = folder / names[number], masks.get(number) or folder.parent / "masks" / f"{names[number]}.png"
        if not np.isfinite(model.image(number).cam_from_world().matrix()).all():
            faults.append(f"{file}: its pose is not finite")
        elif missing := [each for each in (file, masks.get(number)) if each and not each.is_file()]:
            faults.append(f"{missing[0]}: it is missing")
        else:
            files[number] = file
            masks |= {number: mask} if number in masks or (poses.is_dir() and mask.is_file()) else {}
    check_skipped(faults, total, poses)
    return Posed(model, files, {number: masks[number] for number in files if number in masks}, faults)


def _read_colmap(folder: Path) -> pycolmap.Reconstruction:
    try:
        model = pycolmap.Reconstruction(folder)
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise InputError(
            f"{folder}: COLMAP cannot read its cameras, images and points3D; one is missing or damaged "
            f"({str(error).strip()})"
        ) from error
    if not (folder / "images.bin").exists():
        # COLMAP writes names with spaces to its text files, and reads back only their first word.
        with (folder / "images.txt").open(encoding="utf-8", errors="replace") as lines:
            for number, name in (found.groups() for line in lines if (found := IMAGE_LINE.match(line))):
                if model.exists_image(int(number)) and model.image(int(number)).name == name.split()[0]:
                    model.image(int(number)).name = name
    return model


def copy_posed(source: Path, poses: Path, folder: Path, longest: int) -> tuple[list[Photo], pycolmap.Reconstruction]:
    """Working copies, and the model with its images renamed to them. Its cameras keep their own sizes."""
    model, files, masks, faults = read_poses(source, poses)
    photos, total = dict[int, Photo](), len(files) + len(faults)
    with progress_bar("reading photos", len(files), "photo") as bar:
        for number, file in files.items():
            image = model.image(number)
            try:
                picture = _as_posed(file, image.camera)
                mask = _as_posed(masks[number], image.camera) if number in masks else None
            except InputError as error:
                faults.append(str(error))
            else:
                if poses.name == polycam.CAMERAS[0]:
                    mask = ImageOps.expand(
                        ImageOps.crop(Image.new("L", picture.size, 255), polycam.BORDER), polycam.BORDER
                    )
                name, _ = save_working_copy(picture, len(photos), folder, longest, mask)
                photos[number] = Photo(source=image.name, name=name, lens=str(image.camera_id))
                image.name = name
            bar.update()
    report_skipped(faults, total, poses)
    check_count(len(photos), poses)
    for number in set(model.reg_image_ids()) - photos.keys():
        model.deregister_frame(model.image(number).frame_id)
    if (offset := far_offset(np.array([model.image(number).projection_center() for number in photos]))).any():
        logger.warning("%s: %s", poses, offset_note(offset))
        model.transform(pycolmap.Sim3d(1.0, pycolmap.Rotation3d(), -offset))
    return list(photos.values()), model


def tagged_rolls(source: Path, poses: Path) -> dict[str, float]:
    """By their names in the model, the angles that would turn cameras upright, as their photos' EXIF tags say."""
    model, files, *_ = read_poses(source, poses)
    rolls = {}
    for number, file in files.items():
        with contextlib.suppress(OSError, ValueError), Image.open(file) as stored:  # it was named and left out
            if _fits(stored, (image := model.image(number)).camera):
                rolls[image.name] = ROLLS.get(stored.getexif().get(ExifTags.Base.Orientation, 1), 0.0)
    return rolls


def _fits(image: Image.Image, camera: pycolmap.Camera) -> bool:
    return bool(abs(image.width * camera.height / (image.height * camera.width) - 1) < 0.02)


def _as_posed(file: Path, camera: pycolmap.Camera) -> Image.Image:
    """COLMAP poses the pixels as they are stored. Some other tools turn them by their EXIF tag first."""
    stored = open_photo(file)
    for image in (stored, ImageOps.exif_transpose(stored)):
        if _fits(image, camera):
            return image
    raise InputError(
        f"{file}: is {stored.width}x{stored.height}, but its camera is {camera.width}x{camera.height}; "
        "give the photos that were posed"
    )
