"""What the way that the photos were taken says about up, and about scale."""

import math
from collections.abc import Sequence

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose
from liqnav_sim.scenes.level import Level
from liqnav_sim.scenes.scale import USUAL_CEILING, Scale

USUAL_CAMERA_HEIGHT, HELD_HEIGHTS = 1.5, (0.9, 2.0)  # m
USUAL_REACH = 4.0  # m
LEAST_HEIGHT = 0.01  # of the radius of what the photos show
MOST_DISCORD = 1.45  # between the scales that a usual ceiling and a usual camera give
PLUMB = math.cos(math.radians(1.5))
USUAL_SURVEY_HEIGHT = 30.0  # m, of a drone that looks down
TURNED_ENOUGH = 0.03  # the mean square of about 10° of heading
EARTH_RADIUS = 6.371e6  # m
LEAST_GPS_SPREAD = 10.0  # m from the middle; a phone's fix wanders by several
MOST_GPS_MISFIT = 0.2


def up_from_poses(poses: Sequence[Pose]) -> Floats:
    """Roughly. People and gimbals pitch a camera freely, but hardly roll it."""
    forwards, lefts, ups = np.array([pose.rotation for pose in poses]).transpose(2, 0, 1)
    turned, rolled = (np.linalg.eigvalsh(axis.T @ axis / len(poses))[1] for axis in (lefts, ups))
    if rolled > 3 * max(turned, TURNED_ENOUGH):  # a phone held upright stores its pictures on their side
        lefts, ups = -ups, lefts
    spreads, axes = np.linalg.eigh(lefts.T @ lefts / len(poses))
    if spreads[1] > TURNED_ENOUGH and spreads[0] < 0.3 * spreads[1]:
        return axes[:, 0] * np.copysign(1, (ups - 0.5 * forwards).sum(0) @ axes[:, 0])
    # With one heading, only a camera that looks down travels far toward the top of its picture.
    positions = np.array([pose.position for pose in poses])
    travel = (positions - positions.mean(0)) @ np.linalg.eigh(ups.T @ ups)[1][:, 2]
    looks_down = np.linalg.norm(forwards.mean(0)) > 0.9 and travel.var() > 0.25 * positions.var(0).sum()
    up = -forwards.sum(0) if looks_down else ups.sum(0)
    return up / np.linalg.norm(up) if up.any() else ups[0]


def scale_from_cameras(level: Level, poses: Sequence[Pose], metres: float) -> Scale:
    if (height := _height(level, poses)) is None:
        raise InputError(
            "the photos show nothing below where they were taken, so their height cannot be measured; "
            "film the floor too, or give --marker or --scale"
        )
    return Scale(metres / height, f"the photos were taken {metres:g} m above the floor")


def guessed_scale(level: Level, poses: Sequence[Pose], has_units: bool = False) -> Scale:
    """Photos alone have no units. Poses that came with them may, if they were tracked by a phone that knew up."""
    if (height := _height(level, poses)) is None:
        return Scale(USUAL_REACH / level.radius, f"what the photos show is within {USUAL_REACH:g} m", True)
    if np.median([pose.rotation[:, 0] @ level.up for pose in poses]) < -0.9:
        return scale_from_cameras(level, poses, USUAL_SURVEY_HEIGHT)._replace(assumed=True)
    if has_units and np.abs(level.up).max() > PLUMB and HELD_HEIGHTS[0] <= height <= HELD_HEIGHTS[1]:
        return Scale(1.0, f"the poses are level, and the photos were then taken {height:.2f} m above the floor", True)
    by_hand = scale_from_cameras(level, poses, USUAL_CAMERA_HEIGHT)._replace(assumed=True)
    if level.ceiling is None:
        return by_hand
    room = level.ceiling - level.floor
    if not 1 / MOST_DISCORD < by_hand.metres * room / USUAL_CEILING < MOST_DISCORD:  # a hall, or a shelf
        return by_hand
    metres = math.sqrt(by_hand.metres * USUAL_CEILING / room)  # the two guesses err apart
    reason = f"the photos were then taken {metres * height:.2f} m up, under a ceiling of {metres * room:.2f} m"
    return Scale(metres, reason, True)


def _height(level: Level, poses: Sequence[Pose]) -> float | None:
    height = float(np.median([pose.position @ level.up for pose in poses])) - level.floor
    return height if height > LEAST_HEIGHT * level.radius else None


def scale_from_gps(poses: Sequence[Pose], fixes: Sequence[tuple[float, float] | None]) -> Scale | None:
    """`fixes` are latitudes and longitudes in degrees. None unless they are far apart, and fit the poses."""
    known = [(pose.position, fix) for pose, fix in zip(poses, fixes, strict=True) if fix]
    if len(known) < 5:
        return None
    positions, (latitudes, longitudes) = np.array([at for at, _ in known]), np.radians([fix for _, fix in known]).T
    on_earth = EARTH_RADIUS * np.column_stack(
        [np.cos(latitudes) * np.cos(longitudes), np.cos(latitudes) * np.sin(longitudes), np.sin(latitudes)]
    )
    positions, on_earth = positions - positions.mean(0), on_earth - on_earth.mean(0)
    fit = np.linalg.svd(positions.T @ on_earth, compute_uv=False).sum()
    own, true = (positions**2).sum(), (on_earth**2).sum()
    if true < len(known) * LEAST_GPS_SPREAD**2 or fit**2 <= (1 - MOST_GPS_MISFIT**2) * own * true:
        return None
    return Scale(float(fit / own), f"the GPS positions of {len(known)} photos say so")
