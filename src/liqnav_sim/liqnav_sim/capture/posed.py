"""Photos that already have poses: a COLMAP or nerfstudio folder."""

from pathlib import Path

from PIL import Image, ImageOps

from liqnav_core.errors import InputError
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.nerfstudio import TRANSFORMS, read_transforms
from liqnav_sim.capture.photos import Photo, check_count, natural_order, open_photo, save_working_copy

MODEL_FOLDERS = ("sparse/0", "sparse", "colmap/sparse/0", ".")
IMAGE_FOLDERS = ("images", "input", ".", "images_2", "images_4", "images_8", "../images", "../../images")


def find_poses(source: Path) -> Path | None:
    """The folder of a COLMAP model, or a transforms.json. With both, that is taken: nerfstudio turns the world."""
    if source.is_file():
        return source if source.suffix.lower() == ".json" else None
    if (source / TRANSFORMS).is_file():
        return source / TRANSFORMS
    holds_model = (
        name for name in MODEL_FOLDERS for kind in ("bin", "txt") if (source / name / f"cameras.{kind}").exists()
    )
    return next((source / name for name in holds_model), None)


def read_poses(source: Path, poses: Path) -> tuple[pycolmap.Reconstruction, dict[int, Path]]:
    """The model, and the file of each of its posed images, in the order of their names."""
    if poses.is_file():
        model, folders = read_transforms(poses), [poses.parent]
    else:
        model, folders = _read_colmap(poses), [source / name for name in IMAGE_FOLDERS]
    check_count(model.num_reg_images(), poses)
    names = {number: model.image(number).name.replace("\\", "/") for number in model.reg_image_ids()}
    folder = max(folders, key=lambda folder: sum((folder / name).is_file() for name in names.values()))
    files = {number: folder / names[number] for number in sorted(names, key=lambda n: natural_order(names[n]))}
    if missing := [file for file in files.values() if not file.is_file()]:
        raise InputError(f"{poses}: {len(missing)} of the photos that it names are missing, such as {missing[0]}")
    return model, files


def _read_colmap(folder: Path) -> pycolmap.Reconstruction:
    try:
        return pycolmap.Reconstruction(folder)
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise InputError(
            f"{folder}: COLMAP cannot read its cameras, images and points3D; one is missing or damaged "
            f"({str(error).strip()})"
        ) from error


def copy_posed(source: Path, poses: Path, folder: Path, longest: int) -> tuple[list[Photo], pycolmap.Reconstruction]:
    """Working copies, and the model with its images renamed to them. Its cameras keep their own sizes."""
    model, files = read_poses(source, poses)
    photos: list[Photo] = []
    with progress_bar("reading photos", len(files), "photo") as bar:
        for number, file in files.items():
            image = model.image(number)
            name, _ = save_working_copy(_as_posed(file, image.camera), len(photos), folder, longest)
            photos.append(Photo(source=image.name, name=name, lens=str(image.camera_id)))
            image.name = name
            bar.update()
    return photos, model


def _as_posed(file: Path, camera: pycolmap.Camera) -> Image.Image:
    """COLMAP poses the pixels as they are stored. Some other tools turn them by their EXIF tag first."""
    stored = open_photo(file)
    for image in (stored, ImageOps.exif_transpose(stored)):
        if abs(image.width * camera.height / (image.height * camera.width) - 1) < 0.02:
            return image
    raise InputError(
        f"{file}: is {stored.width}x{stored.height}, but its camera is {camera.width}x{camera.height}; "
        "give the photos that were posed"
    )
