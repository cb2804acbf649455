"""What is drawn on the floor: the flyable region and a grid."""

import numpy as np
import viser

from liqnav_core.geometry import Floats
from liqnav_sim.scenes.free_space import FreeSpace
from liqnav_sim.scenes.solids import VOXEL

LIFT = 0.08  # m; a scanned floor is a few centimetres thick
DOT_SPACING = 5  # cells
DOT_SIZE = 0.025  # m
MAX_GRID_SIDE = 200  # m
REGION_COLOUR, GRID_COLOUR = (0, 140, 10), (110, 110, 120)


def add_region(server: viser.ViserServer, name: str, space: FreeSpace) -> viser.SceneNodeHandle:
    """An outline filled with dots. A translucent sheet would hide the splats below it."""
    centres = np.pad(space.region_points, ((0, 0), (0, 1)), constant_values=space.floor + LIFT)
    padded, edges = np.pad(space.region, 1), []
    for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        on_edge = ~np.roll(padded, (-x, -y), (0, 1))[padded]
        edges.append(centres[on_edge, None] + VOXEL / 2 * np.array([(x - y, y + x, 0), (x + y, y - x, 0)]))
    outline = server.scene.add_line_segments(
        name, np.concatenate(edges), REGION_COLOUR, thickness=3, thickness_units="screen"
    )
    dots = centres[(np.argwhere(space.region) % DOT_SPACING == 0).all(axis=1)]
    server.scene.add_point_cloud(
        f"{name}/dots", dots, REGION_COLOUR, point_size=DOT_SIZE, point_shape="circle", precision="float32"
    )
    return outline


def add_grid(server: viser.ViserServer, name: str, lowest: Floats, highest: Floats, z: float) -> viser.SceneNodeHandle:
    """Lines on the world's whole metres."""
    centre = (lowest + highest)[:2] / 2
    left, near = np.floor(np.maximum(lowest[:2], centre - MAX_GRID_SIDE / 2))
    right, far = np.ceil(np.minimum(highest[:2], centre + MAX_GRID_SIDE / 2))
    lines = [[(x, near, z), (x, far, z)] for x in np.arange(left, right + 1)]
    lines += [[(left, y, z), (right, y, z)] for y in np.arange(near, far + 1)]
    return server.scene.add_line_segments(name, np.array(lines), GRID_COLOUR, thickness=1.5, thickness_units="screen")
