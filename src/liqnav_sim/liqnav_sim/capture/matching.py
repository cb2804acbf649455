"""Each photo's features, and the matches between photos, in COLMAP's database."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from liqnav_core.files import check_room
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.pairs import likely_pairs
from liqnav_sim.capture.photos import Photo

# Matching time grows with the square of a photo's features, so only a small set can afford many.
FEATURES_IN_ALL, FEATURES_A_PHOTO = 220_000, (3000, 12_000)
FAINTEST_FEATURE = 0.002  # a third of COLMAP's default, for plain walls
PHOTOS_PER_CALL, PAIRS_PER_CALL = 8, 100
BYTES_PER_CALL = 64 << 20  # the most that one adds to the database. COLMAP aborts the process if it cannot

LensGuess = Callable[[Photo, tuple[int, int]], pycolmap.Camera]


def match_photos(photos: Sequence[Photo], images: Path, scratch: Path, guess: LensGuess, threads: int) -> Path:
    """Returns a new database in `scratch`."""
    database, listing = scratch / "database.db", scratch / "pairs.txt"
    _find_features(photos, images, database, guess, threads)
    with pycolmap.Database.open(database) as opened:
        ids = {image.name: image.image_id for image in opened.read_all_images()}
        pairs = likely_pairs([opened.read_descriptors(ids[photo.name]).data for photo in photos])
    with progress_bar("matching", len(pairs), "pair") as bar:
        for start in range(0, len(pairs), PAIRS_PER_CALL):
            batch = pairs[start : start + PAIRS_PER_CALL]
            listing.write_text("".join(f"{photos[a].name} {photos[b].name}\n" for a, b in batch), "ascii")
            check_room(database, BYTES_PER_CALL)
            pycolmap.match_image_pairs(
                database, {"num_threads": threads}, {"match_list_path": listing}, {"ransac": {"random_seed": 0}}
            )
            bar.update(len(batch))
    return database


def _find_features(photos: Sequence[Photo], images: Path, database: Path, guess: LensGuess, threads: int) -> None:
    features = int(np.clip(FEATURES_IN_ALL // len(photos), *FEATURES_A_PHOTO))
    options = {"num_threads": threads, "sift": {"max_num_features": features, "peak_threshold": FAINTEST_FEATURE}}
    lenses = {}
    for photo in photos:
        with Image.open(images / photo.name) as image:
            lenses[photo] = (photo.lens, image.size)
    with progress_bar("finding features", len(photos), "photo") as bar:
        for (_, size), sharing in itertools.groupby(sorted(photos, key=lenses.__getitem__), lenses.__getitem__):
            group = list(sharing)
            with pycolmap.Database.open(database) as opened:
                reader = {"existing_camera_id": opened.write_camera(guess(group[0], size))}
            for start in range(0, len(group), PHOTOS_PER_CALL):
                names = [photo.name for photo in group[start : start + PHOTOS_PER_CALL]]
                check_room(database, BYTES_PER_CALL)
                pycolmap.extract_features(database, images, names, pycolmap.CameraMode.SINGLE, reader, options)
                bar.update(len(names))
