"""One vehicle's states over a run of ticks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from liqnav_core.geometry import Floats
from liqnav_sim.vehicle.state import VehicleState

# A row holds a VehicleState's numbers in order, and then the yaw and its rate.
VELOCITY_AND_RATES, YAW, WIDTH = slice(16, 22), 22, 24


class Track:
    """Each array has a row for each tick."""

    def __init__(self, rows: Floats) -> None:
        self._rows = rows
        self.position, self.velocity = rows[:, :3], rows[:, 16:19]
        self.yaw, self.yaw_rate = rows[:, YAW], rows[:, YAW + 1]

    @classmethod
    def joined(cls, parts: Sequence["VehicleState | Track"]) -> "Track":
        rows = [part._rows[:, :WIDTH].ravel() if isinstance(part, Track) else _row_of(part) for part in parts]
        return cls(np.concatenate(rows).reshape(-1, WIDTH))

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def axes(self) -> Floats:
        """[T, 3, 3]: forward, left and up."""
        return self._rows[:, 7:16].reshape(-1, 3, 3)

    @property
    def rates(self) -> Floats:
        return self._rows[:, 19:YAW]

    def copy(self) -> "Track":
        return Track(self._rows[:, :WIDTH].copy())

    def first(self, ticks: int) -> "Track":
        return self if ticks == len(self) else Track(self._rows[:ticks])

    def state(self, tick: int) -> VehicleState:
        return state_of(self._rows[tick])


def state_of(row: Floats) -> VehicleState:
    x, y, z, qx, qy, qz, qw, a, b, c, d, e, f, g, h, i, vx, vy, vz, p, q, r = row[:YAW].tolist()
    return VehicleState((x, y, z), (qx, qy, qz, qw), ((a, b, c), (d, e, f), (g, h, i)), (vx, vy, vz), (p, q, r))


def _row_of(state: VehicleState) -> tuple[float, ...]:
    position, quaternion, (forward, left, up), velocity, rates = state
    return (*position, *quaternion, *forward, *left, *up, *velocity, *rates, state.yaw, state.yaw_rate)


def ticks_before(events: NDArray[np.bool_]) -> int:
    """How many come before the first that is true."""
    return first if len(events) and events[first := int(events.argmax())] else len(events)
