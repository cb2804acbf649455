"""What a policy may be given at each frame. Vectors are (forward, left, up) in the level heading frame."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from liqnav_core.errors import InputError

Observation = dict[str, Any]  # of NumPy arrays. Launch files import this, and may have no NumPy

IMAGE = "image"  # uint8 [H, W, 3], RGB
DEPTH = "depth"  # float32 [H, W], m along the optical axis; +inf is too far, -inf too near, NaN no reading
GOAL = "goal"  # float32 [3], m to the goal
PLACE = "place"  # int64 [], an index into a policy's places
VELOCITY = "velocity"  # float32 [3], m/s
IMU = "imu"  # float32 [6], rad/s and then m/s² in the body frame: the mean since the last frame
ODOMETRY = "odometry"  # float32 [7], the estimated position and quaternion (x, y, z, w)
DT = "dt"  # float32 [1], s since the last frame; 0 on the first
COLOUR = "colour"  # among a policy's needs: its image may not be grey
ARRIVED, LOST = "arrived", "lost"  # what a policy may say besides its command
NEAR_ZERO = 1e-9  # m, for a goal's height: exactly zero would mean the present one


def of_camera(camera: str, name: str) -> str:
    """The name of a further camera's IMAGE or DEPTH. A rig's first of each kind has the plain name."""
    return f"{camera}/{name}"


def place_number(name: str, names: Sequence[str], whose: str) -> int:
    """Keyboards differ in how they spell an accent."""
    plain = [unicodedata.normalize("NFC", each).strip() for each in (name, *names)]
    if plain[0] not in plain[1:]:
        raise InputError(f"{whose} has no place {name!r:.120}, only {', '.join(map(repr, names)) or 'none'}")
    return plain.index(plain[0], 1) - 1


def is_depth(name: str) -> bool:
    return name.rpartition("/")[2] == DEPTH


def is_picture(name: str) -> bool:
    return name.rpartition("/")[2] in (IMAGE, DEPTH)


def topics_of(name: str) -> tuple[str, str]:
    """Where the simulator publishes a picture, and its CameraInfo."""
    camera = name.rpartition("/")[0] or "camera"
    if is_depth(name):
        return f"{camera}/depth", f"{camera}/depth/camera_info"
    return f"{camera}/image_raw", f"{camera}/camera_info"
