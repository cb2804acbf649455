"""Pictures of a scene from far away, where it has no perspective to speak of."""

import numpy as np

from liqnav_core.camera import Camera
from liqnav_core.geometry import Floats, Pixels, Pose
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.splats.cloud import Splats

MAP_PIXELS = 900
MAP_DISTANCE = 50  # map widths
LOOKING_DOWN = np.array([[0.0, -1.0, 0.0], [0.0, 0.0, 1.0], [-1.0, 0.0, 0.0]])


def overhead(splats: Splats, centre: Floats, half: float, top: float) -> Pixels:
    """The square that reaches `half` to each side of `centre` [3], without what lies above `top`."""
    shown = (splats.means[:, 2] < top) & (np.abs(splats.means[:, :2] - centre[:2]) < half + 1).all(1)
    return distant_view(splats.select(shown), Pose(centre, LOOKING_DOWN), half, half)


def distant_view(splats: Splats, through: Pose, half_width: float, half_height: float) -> Pixels:
    camera = Camera.centred(MAP_PIXELS, round(MAP_PIXELS * half_height / half_width), MAP_DISTANCE * MAP_PIXELS)
    eye = through.position - MAP_DISTANCE * 2 * half_width * through.rotation[:, 0]
    return CpuRenderer(splats).render(camera, Pose(eye, through.rotation)).rgb
