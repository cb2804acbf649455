"""Many vehicles at one moment, as tasks see them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from liqnav_core.geometry import Floats
from liqnav_sim.vehicle.state import VehicleState, along


class States:
    """The states of N vehicles. Each array is built when it is first used.

    Attributes:
        rows: Each vehicle's state as plain floats, which are quicker for a few vehicles.
        times: Seconds since each one's episode began.
        crashed: Whether each has hit the scene.
    """

    def __init__(self, rows: Sequence[VehicleState], times: Sequence[float], crashed: Sequence[bool]) -> None:
        self.rows, self.times, self.crashed = rows, times, crashed

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def time(self) -> Floats:
        """[N] seconds since each episode began."""
        return np.array(self.times)

    @cached_property
    def position(self) -> Floats:
        """[N, 3] metres, in the world."""
        return np.array([row.position for row in self.rows])

    @cached_property
    def velocity(self) -> Floats:
        """[N, 3] m/s, in the world."""
        return np.array([row.velocity for row in self.rows])

    @cached_property
    def speed(self) -> Floats:
        """[N] m/s."""
        return np.linalg.norm(self.velocity, axis=1)

    @cached_property
    def yaw(self) -> Floats:
        """[N] headings in radians, counter-clockwise from the world's x."""
        return np.array([row.yaw for row in self.rows])

    @cached_property
    def yaw_rate(self) -> Floats:
        """[N] rad/s."""
        return np.array([row.yaw_rate for row in self.rows])

    def distance_to(self, points: Floats) -> Floats:
        """[N] metres to each vehicle's point of [N, 3]."""
        return np.linalg.norm(points - self.position, axis=1)

    def offset_to(self, points: Floats) -> Floats:
        """[N, 3] metres forward, left and up to each vehicle's point of [N, 3], in its level heading frame."""
        if len(self.rows) == 1:  # NumPy's calls would be most of the cost
            state, (x, y, z) = self.rows[0], np.ravel(points).tolist()
            here = state.position
            return np.array([along(state.level_axes, (x - here[0], y - here[1], z - here[2]))])
        (x, y, z), cos, sin = (points - self.position).T, np.cos(self.yaw), np.sin(self.yaw)
        return np.column_stack([cos * x + sin * y, cos * y - sin * x, z])
