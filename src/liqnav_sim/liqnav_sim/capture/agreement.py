"""Whether a model's poses explain the matches between its photos.

Placing photos one by one can go wrong at a plain wall or a turn on the spot, and go on from there at another scale.
That shows where the walk comes back to something that it has seen.
"""

import collections
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liqnav_sim.capture.colmap import pycolmap

FEWEST_MATCHES = 30  # fewer may be chance, or two things that look alike
STRAINED, WRONG = 3.0, 12.0  # px from its epipolar line, for a pair's typical match
SPARE = 2  # pairs that may be false themselves
WEIGHT = 5  # of a strained pair, against one that agrees
BESIDE = 5  # frames


class Agreement(NamedTuple):
    errors: dict[tuple[str, str], float]  # for pairs of photos' names, in order

    def pairs_over(self, error: float) -> list[tuple[str, str]]:
        return [pair for pair, own in self.errors.items() if own > error]

    @property
    def score(self) -> int:
        return len(self.errors) - WEIGHT * (len(self.pairs_over(STRAINED)) + len(self.pairs_over(WRONG)))

    @property
    def is_sound(self) -> bool:
        return len(self.pairs_over(STRAINED)) <= SPARE

    def doubtful(self, names: Sequence[str], in_order: bool) -> set[str]:
        """Photos without which no pair is wrong. If a walk's loop does not close, one stretch of it is left."""
        wrong, dropped = [(names.index(a), names.index(b)) for a, b in self.pairs_over(WRONG)], set[int]()
        if len(wrong) <= SPARE:
            return set()
        if in_order and len(loops := [(a, b) for a, b in wrong if b - a > BESIDE]) > SPARE:
            starts = [max((a + 1 for a, b in loops if b == end), default=0) for end in range(len(names))]
            stretches = (range(start, end + 1) for end, start in enumerate(itertools.accumulate(starts, max)))
            dropped = set(range(len(names))) - set(max(stretches, key=len))
        while left := [photo for pair in wrong if dropped.isdisjoint(pair) for photo in pair]:
            dropped.add(collections.Counter(left).most_common(1)[0][0])
        return {names[photo] for photo in dropped}


def agreement(model: pycolmap.Reconstruction, database: Path) -> Agreement:
    images, errors = {number: model.image(number) for number in model.reg_image_ids()}, {}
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
            first, second = sorted((images[a].name, images[b].name))
            errors[first, second] = float(np.median(angles)) * images[b].camera.mean_focal_length()
    return Agreement(errors)
