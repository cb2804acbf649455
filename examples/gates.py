"""A second task: fly through rings. After a red one the next stands to the left, and after a blue one to the right.

liqnav train --task-file examples/gates.py --config examples/gates.yaml -o out/gates.onnx
liqnav eval --task-file examples/gates.py --policy out/gates.onnx --task pair --runs 50
"""

import math

import numpy as np

from liqnav_core.geometry import Command, Floats
from liqnav_sim.rules import Colour, Layout, Outcome, Rules, Situation
from liqnav_sim.scenes.surfaces import lit, surfels
from liqnav_sim.splats.cloud import Splats

RADIUS, TUBE = 0.26, 0.035  # m
OPENING = 0.15  # m from the centre, which leaves room for a Crazyflie's rotors
SPEED = 0.3
RGB = {Colour.RED: (0.9, 0.1, 0.1), Colour.BLUE: (0.1, 0.2, 0.9)}


def ring(colour: Colour) -> Splats:
    around, across = (np.indices((110, 14)).reshape(2, -1).T * (math.tau / 110, math.tau / 14)).T
    outward = np.column_stack([np.zeros_like(around), np.cos(around), np.sin(around)])
    normals = np.cos(across)[:, None] * outward + np.sin(across)[:, None] * (1, 0, 0)
    return surfels(RADIUS * outward + TUBE * normals, normals, lit(RGB[colour], normals, ambient=0.72), 0.016)


def expert(offset: Floats, turn: int) -> Command:
    """Line up, and go faster the better the line. The last 0.4 m are blind, so there it only keeps going."""
    forward, left, up = offset.tolist()
    if math.hypot(forward, left, up) < 0.4:
        return Command(SPEED)
    bearing = math.atan2(left, forward)
    speed = SPEED * max(0.0, 1 - 2.5 * math.hypot(bearing, math.atan2(up, abs(forward))))
    return Command(speed, *np.clip([0.3 * left, 0.7 * up, 0.7 * bearing], -0.25, 0.25).tolist())


class GateJudge:
    def __init__(self, turn: int) -> None:
        self._last_seen = 0.0

    def update(self, now: Situation) -> Outcome:
        along, left, up = now.position
        if along >= 0:
            return Outcome.PASSED if math.hypot(left, up) <= OPENING else Outcome.MISSED
        if now.in_frame:
            self._last_seen = now.time
        return Outcome.LOST_TARGET if now.time - self._last_seen > 3 else Outcome.PENDING


RULES = Rules(expert, GateJudge, ring, Layout(angle=math.radians(25), distances=(1.2, 1.8), stop_distance=0.0))
