"""Uses the order of a video's frames: to match them by their tracks, and to place each beside the last.

COLMAP's own order jumps to any frame that shares enough points. If those are all far off, as through a window, the
frame lands metres from its place, and its neighbours follow it at a scale of their own.
"""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from liqnav_core.files import check_room
from liqnav_sim.capture.agreement import best_shown, evidence
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.tracking import Tracks

GAPS = (1, 2, 3, 5)  # between frames whose tracks are matched
FEWEST_MATCHES = 15
BYTES_A_FRAME = 1 << 19  # that tracks add to the database, at most
NEIGHBOURS, LOOP = 3, 10  # frames to each side; frames apart, past which a match closes a loop
GROWTH = 1.3  # between adjustments of the whole
# A walker's view often has little parallax. COLMAP would drop those points, and lose its way.
LEAST_ANGLE = 0.5  # degrees
FEWEST_POINTS = 30
RULES = {
    "mapper": {"filter_min_tri_angle": LEAST_ANGLE, "abs_pose_min_num_inliers": FEWEST_POINTS},
    "triangulation": {"min_angle": LEAST_ANGLE},
}


def place_in_order(
    database: Path, names: Sequence[str], mapping: dict[str, Any], advance: Callable[[], object]
) -> list[pycolmap.Reconstruction]:
    """Stretches of the video, until no better one can be left."""
    (mapper, order), options, worth = _mapper(database, names), _options(mapping), evidence(database)
    models, left, best = list[pycolmap.Reconstruction](), set(names), 0.0
    while sum(worth[name] for name in names if name in left) > best:
        mapper.begin_reconstruction(model := pycolmap.Reconstruction())
        if not _begun(mapper, options):
            break
        _grow(mapper, model, order, options, advance)
        mapper.end_reconstruction(False)
        models.append(model)
        placed = [model.image(number).name for number in model.reg_image_ids()]
        left, best = left - set(placed), max(best, sum(worth[name] for name in placed))
    return models


def place_by_neighbours(
    database: Path, names: Sequence[str], mapping: dict[str, Any], advance: Callable[[], object]
) -> list[pycolmap.Reconstruction]:
    """In order, and with the walk's loops closed only at the end: they may share nothing but a far view."""
    check_room(database, database.stat().st_size)
    with pycolmap.Database.open(
        without_loops := Path(shutil.copy(database, database.with_stem("neighbours")))
    ) as opened:
        order = _order(opened, names)
        for a, b in map(pycolmap.pair_id_to_image_pair, opened.read_two_view_geometry_num_inliers()[0]):
            if abs(order[a] - order[b]) > LOOP:
                opened.delete_two_view_geometry(a, b)
    models = place_in_order(without_loops, names, mapping, advance)
    if model := best_shown(models, evidence(database)):
        mapper, order = _mapper(database, names)
        mapper.begin_reconstruction(model)
        _grow(mapper, model, order, _options(mapping), advance)
        mapper.end_reconstruction(False)
    return models


def _options(mapping: dict[str, Any]) -> pycolmap.IncrementalPipelineOptions:
    options = pycolmap.IncrementalPipelineOptions(mapping)
    options.mergedict(RULES)
    return options


def _order(database: pycolmap.Database, names: Sequence[str]) -> dict[int, int]:
    return {image.image_id: names.index(image.name) for image in database.read_all_images()}


def _mapper(database: Path, names: Sequence[str]) -> tuple[pycolmap.IncrementalMapper, dict[int, int]]:
    with pycolmap.Database.open(database) as opened:
        matches = pycolmap.DatabaseCache.create(opened, {"min_num_matches": FEWEST_MATCHES})
        return pycolmap.IncrementalMapper(matches), _order(opened, names)


def add_tracks(database: Path, names: Sequence[str], tracks: Sequence[Tracks]) -> None:
    """As further keypoints, and further matches."""
    check_room(database, BYTES_A_FRAME * len(names))
    with pycolmap.Database.open(database) as opened:
        images = {image.name: image for image in opened.read_all_images()}
        _add_tracks(opened, [images[name] for name in names], tracks)


def _add_tracks(database: pycolmap.Database, images: Sequence[pycolmap.Image], tracks: Sequence[Tracks]) -> None:
    keypoints, firsts = [], []
    for image, (_, places) in zip(images, tracks, strict=True):
        lens, own = database.read_camera(image.camera_id), database.read_keypoints(image.image_id)[:, :2]
        firsts.append(len(own))
        keypoints.append(np.vstack([own.reshape(-1, 2), places * (lens.width, lens.height)]).astype(np.float32))
        database.update_keypoints(image.image_id, keypoints[-1])
    for a, b in ((a, a + gap) for gap in GAPS for a in range(len(images) - gap)):
        _, here, there = np.intersect1d(tracks[a].numbers, tracks[b].numbers, return_indices=True)
        if len(here) < FEWEST_MATCHES:
            continue
        pair, matches = (images[a].image_id, images[b].image_id), np.column_stack([here + firsts[a], there + firsts[b]])
        matches = np.vstack([database.read_matches(*pair).reshape(-1, 2), matches]).astype(np.uint32)
        database.delete_matches(*pair)
        database.delete_two_view_geometry(*pair)
        database.write_matches(*pair, matches)
        ends = lens, keypoints[a], lens, keypoints[b]
        geometry = pycolmap.estimate_two_view_geometry(*ends, matches, {"ransac": {"random_seed": 0}})
        database.write_two_view_geometry(*pair, geometry)


def _begun(mapper: pycolmap.IncrementalMapper, options: pycolmap.IncrementalPipelineOptions) -> bool:
    if not (found := mapper.find_initial_image_pair(options.get_mapper(), -1, -1)):
        return False
    pair, motion = found
    mapper.register_initial_image_pair(options.get_mapper(), *pair, motion)
    for image in pair:
        mapper.triangulate_image(options.get_triangulation(), image)
    return True


def _grow(
    mapper: pycolmap.IncrementalMapper,
    model: pycolmap.Reconstruction,
    order: dict[int, int],
    options: pycolmap.IncrementalPipelineOptions,
    advance: Callable[[], object],
) -> None:
    rules, triangulation = options.get_mapper(), options.get_triangulation()
    local, whole = options.get_local_bundle_adjustment(), options.get_global_bundle_adjustment()
    adjusted = 2
    while len(placed := {order[image] for image in model.reg_image_ids()}) > 1 and model.num_points3D():
        gaps = {image: min(abs(order[image] - at) for at in placed) for image in mapper.find_next_images(rules, False)}
        candidates = sorted(gaps, key=lambda image: min(gaps[image], NEIGHBOURS + 1))
        if image := next((image for image in candidates if mapper.register_next_image(rules, image)), None):
            mapper.triangulate_image(triangulation, image)
            mapper.iterative_local_refinement(2, 0.01, rules, local, triangulation, image)
            advance()
        elif adjusted == len(placed):
            return
        if not image or len(placed) >= GROWTH * adjusted:
            mapper.iterative_global_refinement(2, 0.002, rules, whole, triangulation)
            adjusted = model.num_reg_images()
