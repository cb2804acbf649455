"""Poses, rotations and velocity commands. World is ENU, body is FLU, units are SI."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from liqnav_core.errors import InputError

Floats = NDArray[np.floating]
Pixels = NDArray[np.uint8]
Vector3 = tuple[float, float, float]


class Command(NamedTuple):
    """Velocity in the level heading frame in m/s, and yaw rate in rad/s, positive to the left."""

    forward: float = 0.0
    left: float = 0.0
    up: float = 0.0
    yaw_rate: float = 0.0


HOVER = Command()
COMMAND_FRAME = "base_stabilized"  # the level heading frame


def check_command_frame(frame_id: str) -> None:
    """Tools made for ground robots call the level heading frame base_link, or give it no name."""
    if frame_id.rpartition("/")[2] not in ("", COMMAND_FRAME, "base_link"):
        raise InputError(f"a command is in frame {frame_id!r}; it must be in {COMMAND_FRAME} or base_link")


def wrap_angle(angle: float) -> float:
    return math.remainder(angle, math.tau)


def yaw_rotation(yaw: float) -> Floats:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def quaternion_rotations(wxyz: Floats) -> Floats:
    """Rotation matrices [..., 3, 3] of unit quaternions [..., 4]."""
    w, x, y, z = np.moveaxis(wxyz, -1, 0)
    rotations = np.empty((*wxyz.shape[:-1], 3, 3), wxyz.dtype)
    rotations[..., 0, :] = np.stack([1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)], -1)
    rotations[..., 1, :] = np.stack([2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)], -1)
    rotations[..., 2, :] = np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], -1)
    return rotations


@dataclass(frozen=True, eq=False)
class Pose:
    """A frame in the world. The columns of `rotation` are its forward, left and up axes."""

    position: Floats = field(default_factory=lambda: np.zeros(3))
    rotation: Floats = field(default_factory=lambda: np.eye(3))

    @classmethod
    def level(cls, position: ArrayLike, yaw: float = 0.0) -> "Pose":
        return cls(np.asarray(position, np.float64), yaw_rotation(yaw))

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    def to_local(self, points: ArrayLike) -> Floats:
        """World points [..., 3] as (forward, left, up) of this frame."""
        return (np.asarray(points) - self.position) @ self.rotation


def far_offset(points: Floats) -> Floats:
    """Zero; or, for points [N, 3] too far out for float32 to keep a millimetre of, their middle in whole units."""
    finite = points[np.isfinite(points).all(axis=1)]
    middle = np.median(finite, axis=0).round() if len(finite) else np.zeros(3)
    return middle * (np.abs(middle).max() > 10_000) + 0.0


def offset_note(offset: Floats) -> str:
    return "it lies far from the origin, so ({:.0f}, {:.0f}, {:.0f}) is subtracted from its coordinates".format(*offset)
