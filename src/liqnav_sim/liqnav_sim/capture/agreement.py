"""Whether a model's poses explain the matches between its photos.

Placing photos one by one can go wrong at a plain wall or a turn on the spot, and go on from there at another scale.
That shows where the walk comes back to something that it has seen.
"""

import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liqnav_sim.capture.colmap import pycolmap

FEWEST_MATCHES = 30  # fewer may be chance, or two things that look alike
STRAINED, WRONG = 3.0, 12.0  # px from its epipolar line, for a pair's typical match
SPARE = 2  # pairs that may be false themselves
BESIDE = 5  # frames
FEW = 0.1  # of the photos


class Agreement(NamedTuple):
    names: list[str]  # of the photos that have places, in order
    errors: dict[tuple[int, int], float]  # for pairs of those

    def sound(self, in_order: bool, error: float = STRAINED) -> list[str]:
        """Photos among which no pair is further off. If a walk's loop does not close, one stretch of it is left."""
        bad, kept = [pair for pair, own in self.errors.items() if own > error], set(range(len(self.names)))
        if len(bad) <= SPARE:
            return self.names
        if in_order and len(loops := [(a, b) for a, b in bad if b - a > BESIDE]) > SPARE:
            starts = [max((a + 1 for a, b in loops if b == end), default=0) for end in range(len(self.names))]
            stretches = (range(start, end + 1) for end, start in enumerate(itertools.accumulate(starts, max)))
            longest = max(stretches, key=len)
            kept = set(longest)
        while left := [photo for pair in bad if kept.issuperset(pair) for photo in pair]:
            kept.remove(collections.Counter(left).most_common(1)[0][0])
        return [self.names[photo] for photo in sorted(kept)]

    def doubtful(self, in_order: bool) -> set[str]:
        """A little drift around a long loop is not worth half of the photos."""
        strained = set(self.names) - set(self.sound(in_order))
        return (
            strained if len(strained) <= FEW * len(self.names) else set(self.names) - set(self.sound(in_order, WRONG))
        )


def evidence(database: Path) -> dict[str, float]:
    """What each photo is worth. One of a bare wall has few matches, and gives little of a scene."""
    with pycolmap.Database.open(database) as opened:
        matches = collections.Counter[int]()
        for pair, count in zip(*opened.read_two_view_geometry_num_inliers(), strict=True):
            matches.update(dict.fromkeys(pycolmap.pair_id_to_image_pair(pair), count))
        return {image.name: math.sqrt(matches[image.image_id]) for image in opened.read_all_images()}


def best_shown(models: Sequence[pycolmap.Reconstruction], worth: Mapping[str, float]) -> pycolmap.Reconstruction | None:
    return max(models, key=lambda m: sum(worth[m.image(number).name] for number in m.reg_image_ids()), default=None)


def agreement(model: pycolmap.Reconstruction, database: Path) -> Agreement:
    images, errors = {number: model.image(number) for number in model.reg_image_ids()}, {}
    names = sorted(image.name for image in images.values())
    with pycolmap.Database.open(database) as opened:
        rays = {}
        for number, image in images.items():
            flat = image.camera.cam_from_img(opened.read_keypoints(number)[:, :2].astype(float))
            rays[number] = np.pad(flat, ((0, 0), (0, 1)), constant_values=1) @ image.cam_from_world().rotation.matrix()
        for pair, geometry in zip(*opened.read_two_view_geometries(), strict=True):
            (a, b), matches = pycolmap.pair_id_to_image_pair(pair), geometry.inlier_matches
            if len(matches) < FEWEST_MATCHES or a not in images or b not in images:
                continue
            planes = np.cross(rays[a][matches[:, 0]], images[b].projection_center() - images[a].projection_center())
            angles = np.abs((planes * rays[b][matches[:, 1]]).sum(1)) / (np.linalg.norm(planes, axis=1) + 1e-30)
            first, second = sorted(names.index(images[number].name) for number in (a, b))
            errors[first, second] = float(np.median(angles)) * images[b].camera.mean_focal_length()
    return Agreement(names, errors)
