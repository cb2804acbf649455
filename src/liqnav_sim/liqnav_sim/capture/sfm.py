"""Where each photo was taken, and a first cloud of points, from COLMAP."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.files import check_room, scratch_folder, writing
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.agreement import agreement, best_shown, evidence
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.hints import up_from_poses
from liqnav_sim.capture.matching import LensGuess, match_photos
from liqnav_sim.capture.photos import ADVICE, MIN_PHOTOS, Photo, named
from liqnav_sim.capture.sequence import LEAST_ANGLE, add_tracks, place_by_neighbours, place_in_order
from liqnav_sim.capture.survey import pose_of, resized
from liqnav_sim.capture.tracking import Tracks
from liqnav_sim.scenes.level import upright_rotation

USUAL_FOCAL = 0.8  # of the longer side, as on a phone
MIN_PLACED_SHARE, AMPLE_SHARE, MOST_DOUBTFUL = 0.3, 0.9, 0.25
FEWEST_SIGHTINGS = 10  # of points, in the average photo
USUAL_ERROR, WORST_ERROR = 0.3, 4.0  # px, of a sighting
MAPPING = {
    "random_seed": 0,
    "min_model_size": 3,
    "ba_global_frames_ratio": 1.3,
    "ba_global_points_ratio": 1.3,
    "ba_global_function_tolerance": 1e-5,
    "ba_local_function_tolerance": 1e-4,
    "triangulation": {"ignore_two_view_tracks": False},  # they are all there is at the edge of a survey
}

logger = logging.getLogger(__name__)


def place_photos(
    photos: Sequence[Photo], images: Path, threads: int, tracks: Sequence[Tracks] = ()
) -> pycolmap.Reconstruction:
    """The largest group of photos that fit together, with +z roughly up. A video's have `tracks`."""
    with _scratch(images.parent) as scratch:
        database = match_photos(photos, images, scratch, _first_guess, threads)
        if tracks:
            add_tracks(database, [photo.name for photo in photos], tracks)
        best = _soundest(database, photos, MAPPING | {"num_threads": threads}, in_order=bool(tracks))
    placed = {image.name: image for image in map(best.image, best.reg_image_ids())}
    if len(placed) < max(MIN_PHOTOS, math.ceil(MIN_PLACED_SHARE * len(photos))):
        raise InputError(
            f"only {len(placed)} of {len(photos)} photos fit together. They overlap too little, show too little "
            f"texture, or were all taken from one spot; {ADVICE}"
        )
    if missing := named(photos, {photo.name for photo in photos} - placed.keys()):
        count = len(photos) - len(placed)
        logger.warning(
            "%d of %d photos could not be placed; film there again, more slowly: %s", count, len(photos), missing
        )
    _adjust(best, threads)
    best.extract_colors_for_all_images(images)  # for other trainers
    upright = upright_rotation(up_from_poses(list(map(pose_of, placed.values()))))
    best.transform(pycolmap.Sim3d(1.0, pycolmap.Rotation3d(upright), np.zeros(3)))
    return best


def _soundest(
    database: Path, photos: Sequence[Photo], mapping: dict[str, Any], in_order: bool
) -> pycolmap.Reconstruction:
    """Each way of placing photos goes wrong on some walks, and seldom on the same ones."""
    names, attempts, worth = [photo.name for photo in photos], [], evidence(database)
    for number, method in enumerate((_place_by_overlap, place_by_neighbours, place_in_order)):
        with progress_bar(f"placing photos{' again' * bool(number)}", len(photos), "photo") as bar:
            models = method(database, names, mapping, lambda: bar.update(bar.n < len(photos)))
        model = best_shown(models, worth) or pycolmap.Reconstruction()
        found = agreement(model, database)
        sound, doubtful = found.sound(in_order), found.doubtful(in_order)
        is_usable = len(doubtful) <= MOST_DOUBTFUL * len(found.names)
        attempts.append((is_usable, sum(worth[name] for name in sound), model, doubtful))
        if len(sound) >= AMPLE_SHARE * len(photos if in_order else found.names):
            break
    is_usable, _, model, doubtful = max(attempts, key=lambda attempt: attempt[:2])
    if not is_usable:
        raise InputError(
            f"no places were found for the photos that agree with what they show, around {named(photos, doubtful)}. "
            "Film again more slowly, with near things in view, and keep moving as you turn"
        )
    for image in [image for image in map(model.image, model.reg_image_ids()) if image.name in doubtful]:
        model.deregister_frame(image.frame_id)
    return model


def _adjust(model: pycolmap.Reconstruction, threads: int) -> None:
    """COLMAP's own last adjustment is by least squares, in which drifting tracks and reflections bend the path."""
    logger.info("adjusting the places")
    solver = {"max_num_iterations": 40, "function_tolerance": 1e-5, "num_threads": threads}
    loss = {"loss_function_type": pycolmap.LossFunctionType.CAUCHY, "loss_function_scale": USUAL_ERROR}
    options = {"print_summary": False, "ceres": loss | {"solver_options": solver}}
    config = pycolmap.BundleAdjustmentConfig()
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    for image in model.reg_image_ids():
        config.add_image(image)
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()
    pycolmap.ObservationManager(model).filter_all_points3D(WORST_ERROR, LEAST_ANGLE)


def _place_by_overlap(
    database: Path, names: Sequence[str], mapping: dict[str, Any], advance: Callable[[], object]
) -> list[pycolmap.Reconstruction]:
    """COLMAP's own order."""
    options, folder = mapping | {"extract_colors": False}, database.parent
    return [*pycolmap.incremental_mapping(database, folder, folder, options, "", advance, advance).values()]


def has_points(model: pycolmap.Reconstruction) -> bool:
    return bool(model.compute_mean_observations_per_reg_image() >= FEWEST_SIGHTINGS)


def with_points(
    posed: pycolmap.Reconstruction, photos: Sequence[Photo], images: Path, threads: int
) -> pycolmap.Reconstruction:
    """A model's own points if it knows which photos see them, and otherwise new ones. The poses stay as they are."""
    if has_points(posed):
        return posed
    poses = {image.name: image.cam_from_world() for image in map(posed.image, posed.reg_image_ids())}
    with _scratch(images.parent) as scratch:
        given: LensGuess = lambda photo, size: resized(posed.camera(int(photo.lens)), size)  # noqa: E731
        database, model = match_photos(photos, images, scratch, given, threads), pycolmap.Reconstruction()
        with pycolmap.Database.open(database) as opened:
            for camera in opened.read_all_cameras():
                model.add_camera(camera)
            for rig in opened.read_all_rigs():
                model.add_rig(rig)
            found = {image.image_id: image for image in opened.read_all_images()}
            for frame in opened.read_all_frames():
                (image,) = (found[data.id] for data in frame.data_ids)
                frame.rig_from_world = poses[image.name]
                model.add_frame(frame)
                model.add_image(image)
        logger.info("finding points")
        model = pycolmap.triangulate_points(model, database, images, scratch, True, MAPPING | {"num_threads": threads})
    if not has_points(model):
        raise InputError(
            "the photos do not agree with their poses, or overlap too little. "
            "If the poses may be wrong, give the folder of photos alone"
        )
    return model


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    with writing(folder), scratch_folder(folder) as scratch:
        try:
            yield scratch
        except RuntimeError:  # COLMAP's word for a failed write to its database, too
            for file in filter(Path.is_file, scratch.iterdir()):
                check_room(file)
            raise


def _first_guess(photo: Photo, size: tuple[int, int]) -> pycolmap.Camera:
    width, height = size
    return pycolmap.Camera(
        model="SIMPLE_RADIAL",
        width=width,
        height=height,
        params=[photo.focal or USUAL_FOCAL * max(size), width / 2, height / 2, 0],
        has_prior_focal_length=photo.focal is not None,
    )
