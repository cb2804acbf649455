"""What the way that the photos were taken says about up, and about scale."""

from collections.abc import Sequence

import numpy as np

from liqnav_core.geometry import Floats, Pose
from liqnav_sim.scenes.level import Level
from liqnav_sim.scenes.scale import USUAL_CEILING, Scale, scale_from_height

USUAL_CAMERA_HEIGHT = 1.5  # m
USUAL_SURVEY_HEIGHT = 30.0  # m, of a drone that looks down
TURNED_ENOUGH = 0.03  # the mean square of about 10° of heading
EARTH_RADIUS = 6.371e6  # m
LEAST_GPS_SPREAD = 10.0  # m from the middle; a phone's fix wanders by several
MOST_GPS_MISFIT = 0.2
LOWEST_SHARE = 0.005  # of the points; reflections and mismatches lie lower still


def up_from_poses(poses: Sequence[Pose]) -> Floats:
    """Roughly. People and gimbals pitch a camera freely, but hardly roll it."""
    forwards, lefts, ups = np.array([pose.rotation for pose in poses]).transpose(2, 0, 1)
    spreads, axes = np.linalg.eigh(lefts.T @ lefts / len(poses))
    if spreads[1] > TURNED_ENOUGH and spreads[0] < 0.3 * spreads[1]:
        return axes[:, 0] * np.copysign(1, (ups - 0.5 * forwards).sum(0) @ axes[:, 0])
    # With one heading, only a camera that looks down travels far toward the top of its picture.
    positions = np.array([pose.position for pose in poses])
    travel = (positions - positions.mean(0)) @ np.linalg.eigh(ups.T @ ups)[1][:, 2]
    looks_down = np.linalg.norm(forwards.mean(0)) > 0.9 and travel.var() > 0.25 * positions.var(0).sum()
    up = -forwards.sum(0) if looks_down else ups.sum(0)
    return up / np.linalg.norm(up) if up.any() else ups[0]


def level_from_points(poses: Sequence[Pose], points: Floats) -> Level:
    """For photos that show too little floor to fit a plane to. The lowest points are taken to lie on it."""
    up, middle = up_from_poses(poses), np.median([pose.position for pose in poses], axis=0)
    radius = float(np.quantile(distances := np.linalg.norm(points - middle, axis=1), 0.9))
    floor, top = np.quantile(points[distances < 1.5 * radius] @ up, (LOWEST_SHARE, 1 - LOWEST_SHARE)).tolist()
    return Level(up, floor, None, top, radius, is_guessed=True)


def scale_from_cameras(level: Level, poses: Sequence[Pose], metres: float) -> Scale:
    height = float(np.median([pose.position @ level.up for pose in poses])) - level.floor
    return Scale(metres / max(height, 1e-3 * level.radius), f"the photos were taken {metres:g} m above the floor")


def guessed_scale(level: Level, poses: Sequence[Pose]) -> Scale:
    """Photos alone have no units."""
    if level.ceiling is not None:
        return scale_from_height(level, USUAL_CEILING)._replace(assumed=True)
    looks_down = np.median([pose.rotation[:, 0] @ level.up for pose in poses]) < -0.9
    height = USUAL_SURVEY_HEIGHT if looks_down else USUAL_CAMERA_HEIGHT
    return scale_from_cameras(level, poses, height)._replace(assumed=True)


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
