"""A plain sky for scans that have none, where the camera would otherwise see black."""

import math

import numpy as np

from liqnav_core.camera import Camera
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.free_space import CRUISE_HEIGHT, FreeSpace
from liqnav_sim.scenes.scene_file import Sky
from liqnav_sim.scenes.surfaces import surfels
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import sphere_directions

POINTS = 6000
RADII = (300.0, 20_000.0)  # m
LOOKS = 12
LOOK = Camera(width=64, height=24, fx=48, fy=48, cx=32, cy=24)  # from the horizon up
MOST_EMPTY = 0.15  # of what is seen above the horizon
MOST_GAUSSIANS = 300_000  # that are drawn to find that out


def sky_dome(sky: Sky, scan: Splats) -> Splats:
    """A whole sphere well outside the scan. Its lower half stands in for the land beyond the scan's edge."""
    middle = np.median(scan.means[:: 1 + len(scan) // 10_000], axis=0)
    radius = float(np.clip(2 * np.abs(scan.means - middle).max(), *RADII))
    outward = sphere_directions(POINTS)
    haze = np.exp(-4 * np.abs(outward[:, 2:]))
    colours = np.where(outward[:, 2:] > 0, sky.zenith + haze * np.subtract(sky.horizon, sky.zenith), sky.ground)
    return surfels(middle + radius * outward, outward, colours, 1.2 * radius * math.sqrt(4 * math.pi / POINTS))


def lacks_sky(scan: Splats, space: FreeSpace) -> bool:
    """Whether a flying camera would see much of nothing above the horizon."""
    rng, thinning = np.random.default_rng(0), 1 + len(scan) // MOST_GAUSSIANS
    drawn = scan.select(slice(None, None, thinning))
    renderer = CpuRenderer(
        Splats.plain(drawn.means, drawn.scales * thinning**0.5, 0, drawn.opacities, drawn.quaternions)
    )
    poses = [Pose.level(space.random_point(rng, CRUISE_HEIGHT, CRUISE_HEIGHT), turn) for turn in range(LOOKS)]
    return bool(np.mean([np.isinf(renderer.render(LOOK, pose).depth) for pose in poses]) > MOST_EMPTY)


def sky_for(scan: Splats, floor: float) -> Sky:
    """The land beyond the edge takes the colour of the scan's own ground."""
    ground = scan.colours[np.abs(scan.means[:, 2] - floor) < 0.3]
    return Sky(ground=np.median(ground, axis=0).astype(float).clip(0, 1).round(2).tolist()) if len(ground) else Sky()
