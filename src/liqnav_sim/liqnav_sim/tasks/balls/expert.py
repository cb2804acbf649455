"""The teacher: commands from the true position of the target.

It keeps no state. A learner can only copy a label that follows from what the camera has shown, and an expert that
latches "turning" on something hidden teaches it to hesitate. Its constants suit a slow vehicle in wind.
"""

import math
from typing import Any

import numpy as np

from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import HOVER, Command, Floats
from liqnav_sim.scenes.targets import TARGET_RADIUS
from liqnav_sim.vehicle.state import clamped

SPEED_GAIN, MAX_SPEED = 0.3, 0.3
# Aiming past TURN_DISTANCE leaves some speed there, so a learner that misjudges range still gets to turn.
AIM_DISTANCE, TURN_DISTANCE = 0.365, 0.55
CLIMB_GAIN, MAX_CLIMB = 0.65, 0.25
# The turn clears the rule's 10°/s even on a sluggish vehicle.
YAW_GAIN, MAX_CENTRING_RATE, TURN_RATE = 0.68, 0.25, 0.38
# A gust can push a target just out of the frame. The learner remembers on which side it left.
PURSUED_BEARING, PURSUED_SLOPE = 0.9, 0.6
# Off-centre targets are held at a distance until centred, so "near and off-centre" can only mean "turning".
HOLD_OFF_BEARINGS, HOLD_OFF_DISTANCE = (0.1, 0.53), 1.0
KEEP_TURNING_BEARINGS, KEEP_TURNING_DISTANCE = (0.15, 0.33), 0.71
# Near the target it also steps sideways, or a crosswind would carry it round in a circle.
SIDESTEP_GAIN, MAX_SIDESTEP, SIDESTEP_DISTANCES = 0.95, 0.12, (0.7, 1.1)
# While it turns it keeps its range, which wind would otherwise take under the rule's least.
HOLD_GAIN, HOLD_DISTANCE = 1.1, 0.6


def expert_command(offset: Floats, turn: int) -> Command:
    """For a target at a (forward, left, up) offset, and a turn of +1 (left) or -1. Plain floats are quickest."""
    forward, left, up = offset.tolist()
    distance, bearing = math.hypot(forward, left, up), math.atan2(left, forward)
    cos, sin, climb = math.cos(bearing), math.sin(bearing), clamped(CLIMB_GAIN * up, -MAX_CLIMB, MAX_CLIMB)
    seen = _shows(forward, left, up)
    if distance < _ramp(-turn * bearing, KEEP_TURNING_BEARINGS, TURN_DISTANCE, KEEP_TURNING_DISTANCE):
        closing = HOLD_GAIN * (distance - HOLD_DISTANCE) * seen
        return Command(closing * cos, closing * sin, climb * seen, TURN_RATE * turn)
    if not (seen or (abs(bearing) < PURSUED_BEARING and abs(up) < PURSUED_SLOPE * distance)):
        return HOVER
    aim = _ramp(abs(bearing), HOLD_OFF_BEARINGS, AIM_DISTANCE, HOLD_OFF_DISTANCE)
    speed = clamped(SPEED_GAIN * (distance - aim), 0, MAX_SPEED)
    sidestep = clamped(SIDESTEP_GAIN * left, -MAX_SIDESTEP, MAX_SIDESTEP) * _ramp(distance, SIDESTEP_DISTANCES, 1, 0)
    centring = clamped(YAW_GAIN * bearing, -MAX_CENTRING_RATE, MAX_CENTRING_RATE)
    return Command(speed * cos, speed * sin + sidestep, climb, centring)


def shows_in_frame(offsets: Floats) -> Floats:
    """1 where a recognisable part of the target is in the picture, else 0."""
    return np.asarray(_shows(*offsets.T), float).T


def _shows(forward: Any, left: Any, up: Any) -> Any:
    across, down = POLICY_CAMERA.cx / POLICY_CAMERA.fx * forward, POLICY_CAMERA.cy / POLICY_CAMERA.fy * forward
    return (abs(left) < across + 0.5 * TARGET_RADIUS) & (abs(up) < down + 0.5 * TARGET_RADIUS) & (forward > 0)


def _ramp(value: float, between: tuple[float, float], first: float, last: float) -> float:
    return first + (last - first) * clamped((value - between[0]) / (between[1] - between[0]), 0, 1)
