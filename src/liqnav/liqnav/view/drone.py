"""A drawing of an airframe."""

import numpy as np
import viser

from liqnav_core.airframe import Airframe

FRONT_COLOUR, REAR_COLOUR = (255, 45, 0), (8, 8, 8)
MIN_ARM = 0.09  # m; a Crazyflie at its true size is a speck
RING_POINTS = 21


def add_drone(server: viser.ViserServer, name: str, airframe: Airframe) -> viser.SceneNodeHandle:
    hubs = np.array([(*rotor.position, 0.0) for rotor in airframe.rotors])
    hubs *= max(1.0, MIN_ARM / np.linalg.norm(hubs, axis=1).max())
    radius = 0.9 * np.linalg.norm(hubs, axis=1).max() * np.sin(np.pi / len(hubs))
    angles = np.linspace(0, 2 * np.pi, RING_POINTS)
    ring = radius * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(RING_POINTS)])
    lines, colours = [], []
    for hub in hubs:
        lines += [(np.zeros(3), hub), *zip(hub + ring[:-1], hub + ring[1:], strict=True)]
        colours += [[FRONT_COLOUR if hub[0] > 0 else REAR_COLOUR] * 2] * RING_POINTS
    return server.scene.add_line_segments(
        name, np.array(lines), np.array(colours, np.uint8), thickness=3, thickness_units="screen"
    )
