"""The teacher: commands from the true position of the target.

It keeps no state. A learner can only copy a label that follows from what the camera has shown, and an expert that
latches "turning" on something hidden teaches it to hesitate.
"""

import numpy as np
from numpy.typing import ArrayLike

from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Floats
from liqnav_sim.scenes.targets import TARGET_RADIUS

SPEED_GAIN, MAX_SPEED = 0.35, 0.3
# Aiming past TURN_DISTANCE leaves some speed there, so a learner that misjudges range still gets to turn.
AIM_DISTANCE, TURN_DISTANCE = 0.35, 0.51
CLIMB_GAIN, MAX_CLIMB = 0.5, 0.25
# Centring stays under the 10°/s that counts as a turn; the turn clears it even on a sluggish vehicle.
YAW_GAIN, MAX_CENTRING_RATE, TURN_RATE = 0.6, 0.16, 0.26
# Off-centre targets are held at a distance until centred, so "near and off-centre" can only mean "turning".
HOLD_OFF_BEARINGS, HOLD_OFF_DISTANCE = (0.05, 0.3), 0.9
KEEP_TURNING_BEARINGS, KEEP_TURNING_DISTANCE = (0.04, 0.16), 0.66


def expert_commands(offsets: Floats, turns: ArrayLike) -> Floats:
    """Commands [..., 4] for targets at (forward, left, up) offsets [..., 3], with turns of +1 (left) or -1."""
    forward, left, up = np.moveaxis(offsets, -1, 0)
    turns = np.asarray(turns)
    distance, bearing = np.linalg.norm(offsets, axis=-1), np.arctan2(left, forward)

    aim = np.interp(np.abs(bearing), HOLD_OFF_BEARINGS, (AIM_DISTANCE, HOLD_OFF_DISTANCE))
    speed = np.clip(SPEED_GAIN * (distance - aim), 0, MAX_SPEED)
    climb = np.clip(CLIMB_GAIN * up, -MAX_CLIMB, MAX_CLIMB)
    centring = np.clip(YAW_GAIN * bearing, -MAX_CENTRING_RATE, MAX_CENTRING_RATE)
    approach = np.stack([speed * np.cos(bearing), speed * np.sin(bearing), climb, centring], -1)

    turn = np.zeros_like(approach)
    turn[..., 3] = TURN_RATE * turns
    turning = distance < np.interp(-turns * bearing, KEEP_TURNING_BEARINGS, (TURN_DISTANCE, KEEP_TURNING_DISTANCE))
    return np.where(turning[..., None], turn, approach * shows_in_frame(offsets)[..., None])


def shows_in_frame(offsets: Floats) -> Floats:
    """1 where a recognisable part of the target is in the picture, else 0."""
    half_view = np.array([POLICY_CAMERA.cx / POLICY_CAMERA.fx, POLICY_CAMERA.cy / POLICY_CAMERA.fy])
    inside = np.abs(offsets[..., 1:]) < half_view * offsets[..., :1] + 0.5 * TARGET_RADIUS
    return (inside.all(-1) & (offsets[..., 0] > 0)).astype(float)
