"""The vehicle's state, as plain floats: at 240 Hz, NumPy's overhead on three numbers would dominate."""

import math
from typing import NamedTuple

from liqnav_core.geometry import Vector3

Axes = tuple[Vector3, Vector3, Vector3]


class VehicleState(NamedTuple):
    position: Vector3
    quaternion: tuple[float, float, float, float]  # x, y, z, w
    axes: Axes  # forward, left and up, in the world
    velocity: Vector3  # in the world
    rates: Vector3  # about the body axes

    @property
    def yaw(self) -> float:
        return math.atan2(self.axes[0][1], self.axes[0][0])

    @property
    def level_axes(self) -> Axes:
        yaw = self.yaw
        cos, sin = math.cos(yaw), math.sin(yaw)
        return (cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0)

    @property
    def yaw_rate(self) -> float:
        """About the world's vertical."""
        forward, left, up = self.axes
        return self.rates[0] * forward[2] + self.rates[1] * left[2] + self.rates[2] * up[2]


def along(axes: Axes, vector: Vector3) -> Vector3:
    """A world vector's components along three axes."""
    (a, b, c), (x, y, z) = axes, vector
    return a[0] * x + a[1] * y + a[2] * z, b[0] * x + b[1] * y + b[2] * z, c[0] * x + c[1] * y + c[2] * z


def in_world(axes: Axes, components: Vector3) -> Vector3:
    """The inverse of `along`."""
    (a, b, c), (x, y, z) = axes, components
    return a[0] * x + b[0] * y + c[0] * z, a[1] * x + b[1] * y + c[1] * z, a[2] * x + b[2] * y + c[2] * z


def clamped(value: float, low: float, high: float) -> float:
    """Three times faster than `min` and `max`."""
    return low if value < low else high if value > high else value
