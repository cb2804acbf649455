"""The scale of a survey, from ArUco markers of a known size."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.progress import progress_bar
from liqnav_sim.capture.survey import View
from liqnav_sim.scenes.scale import Scale

# Each holds its smaller namesakes.
USUAL_DICTIONARIES = ("4X4_1000", "5X5_1000", "6X6_1000", "7X7_1000", "ARUCO_ORIGINAL", "APRILTAG_36h11")
LEAST_PARALLAX = np.radians(3)
MOST_MISS = 3.0  # px between a corner and where it was seen
SQUARE_ENOUGH = 0.08  # of a side
MOST_TRIED = 12  # sightings, of which each pair is tried
SIDES_IN_SQUARE = np.array([1, 2**0.5, 1, 1, 2**0.5, 1])  # between each pair of corners

Sighting = tuple[View, Floats]  # with the corners' pixel positions [4, 2]


def dictionaries(name: str | None) -> list[int]:
    known = {key[5:].upper(): getattr(cv2.aruco, key) for key in dir(cv2.aruco) if key.startswith("DICT_")}
    names = [name.upper().removeprefix("DICT_")] if name else [usual.upper() for usual in USUAL_DICTIONARIES]
    if names[0] not in known:
        raise InputError(f"the marker dictionary must be one of {', '.join(known)}, not {name!r}")
    return [known[name] for name in names]


def marker_scale(views: Sequence[View], metres: float, dictionary: str | None = None) -> Scale:
    """`metres` is the side of the black square. Several markers must all be that size."""
    sightings = _sightings(views, dictionaries(dictionary))
    measured = [found for seen in sightings if (found := _side(seen))]
    if not measured:
        raise InputError(
            f"found no ArUco marker that was seen clearly from two places ({sum(map(len, sightings))} sightings in "
            f"{len(views)} photos). It must lie flat and still, with a white border, and be 30 px or more across; "
            "name its dictionary if that is an unusual one"
        )
    sides, photos = np.array(measured).T
    side = np.median(sides.repeat(photos.astype(int)))
    return Scale(metres / float(side), f"a {metres:g} m marker shows in {photos.max():.0f} photos")


def _sightings(views: Sequence[View], kinds: Sequence[int]) -> list[list[Sighting]]:
    """For each marker."""
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    detectors = {kind: cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(kind), options) for kind in kinds}
    found = defaultdict(list)
    with progress_bar("finding the marker", len(views), "photo") as bar:
        for view in views:
            for kind, detector in detectors.items():
                squares, numbers, _ = detector.detectMarkers(cv2.cvtColor(view.rgb, cv2.COLOR_RGB2GRAY))
                for index, corners in enumerate(squares):
                    found[kind, numbers.flat[index]].append((view, corners[0].astype(float) + 0.5))
            bar.update()
    return list(found.values())


def _side(sightings: Sequence[Sighting]) -> tuple[float, int] | None:
    """In the survey's units, with the number of photos that agree. A marker that was moved has some that do not."""
    guesses = (_corners(pair) for pair in itertools.combinations(sightings[:: 1 + len(sightings) // MOST_TRIED], 2))
    groups = ([seen for seen in sightings if _agrees(seen, corners)] for corners in guesses if corners is not None)
    agreed = max(groups, key=len, default=[])
    if len(agreed) < 2 or (corners := _corners(agreed)) is None:
        return None
    sides = np.array([np.linalg.norm(a - b) for a, b in itertools.combinations(corners, 2)]) / SIDES_IN_SQUARE
    return (float(sides.mean()), len(agreed)) if np.ptp(sides) < 2 * SQUARE_ENOUGH * sides.mean() else None


def _corners(sightings: Sequence[Sighting]) -> Floats | None:
    """[4, 3]: for each corner, the point nearest to all its rays."""
    eyes = np.array([view.pose.position for view, _ in sightings])
    rays = np.array([view.unproject(pixels, np.ones(4)) for view, pixels in sightings]) - eyes[:, None]
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    if (rays[:, 0] @ rays[:, 0].T).min() > np.cos(LEAST_PARALLAX):
        return None
    across = np.eye(3) - rays[..., None] * rays[..., None, :]
    return (np.linalg.pinv(across.sum(0)) @ (across @ eyes[:, None, :, None]).sum(0))[..., 0]


def _agrees(sighting: Sighting, corners: Floats) -> bool:
    view, pixels = sighting
    local = view.pose.to_local(corners)
    return bool((local[:, 0] > 0).all() and np.abs(view.camera.project(local) - pixels).max() < MOST_MISS)
