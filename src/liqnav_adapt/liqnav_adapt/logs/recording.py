"""What a reader finds in a log. Rates are in °/s about the body's forward, left and up axes, and times in seconds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liqnav_core.geometry import Floats

FROM_FRD = np.array([1.0, -1.0, -1.0])
MAX_MOTORS = 16


class Series(NamedTuple):
    times: Floats  # [n]
    values: Floats  # [n, channels]

    @property
    def interval(self) -> float:
        steps = np.diff(self.times)
        return float(np.median(steps[steps > 0])) if (steps > 0).any() else np.inf

    def within(self, low: float, high: float) -> "Series":
        """Without the rows that hold anything else, such as NaN."""
        kept = ((self.values >= low) & (self.values <= high)).all(1) & np.isfinite(self.times)
        return Series(self.times[kept], self.values[kept])

    def beside(self, other: "Series", rows: np.ndarray) -> "Series":
        """What goes with those rows of the other. In one table they are the same rows, even if its clock restarts."""
        if len(self.times) == len(other.times) and np.array_equal(self.times[rows], other.times[rows]):
            return Series(self.times[rows], self.values[rows])
        return self

    def at(self, times: Floats) -> Floats:
        order = self.times.argsort(kind="stable")
        return np.column_stack([np.interp(times, self.times[order], each[order]) for each in self.values.T])


@dataclass
class Recording:
    """One flight."""

    gyro: Series
    motors: Series  # each from 0 to 1
    quad: Floats  # [3, 4]: how the motors of this autopilot's usual quadrotor turn each axis
    demands: Series | None = None  # what the rate loop asks of the mixer, in any unit
    setpoints: Series | None = None
    causes: Series | None = None  # for each axis, what moves it and is not itself moved by a gust; else the setpoints
    dither: Series | None = None  # for each motor, noise that was added on purpose
    lift: Series | None = None  # the accelerometer's upward reading, in g
    notes: tuple[str, ...] = ()
