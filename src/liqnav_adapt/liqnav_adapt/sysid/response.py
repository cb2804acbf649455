"""How one axis answers its command."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from liqnav_adapt.logs.flight_log import Stretch
from liqnav_core.geometry import Floats

AXES = ("roll", "pitch", "yaw")


class Response(NamedTuple):
    """gain·(1 + lead·s)·e^(-delay·s) / ((s + damping)·(1 + lag·s)), in seconds and °/s², at one throttle."""

    gain: float
    lag: float
    delay: float
    lead: float = 0.0
    damping: float = 0.0
    growth: float = 0.0  # the share by which the gain would rise with a whole unit more of throttle
    coupling: float = 0.0  # Euler's, from the product of the other two rates
    throttle: float = 0.0

    def at(self, hertz: Floats) -> np.ndarray:
        s = 2j * np.pi * hertz
        return self.gain * (1 + self.lead * s) * np.exp(-self.delay * s) / ((s + self.damping) * (1 + self.lag * s))

    def push(self, stretch: Stretch, axis: int, interval: float) -> Floats:
        """The motors' part of the acceleration."""
        asked = self.gain * (stretch.commands[:, axis] + self.growth * throttled(stretch, axis, self.throttle))
        asked, kept = np.interp(stretch.times - self.delay, stretch.times, asked), np.exp(-interval / self.lag)
        lagging = asked[0] + lfilter([(1 - kept) / 2] * 2, [1, -kept], asked - asked[0])
        return lagging + self.lead / self.lag * (asked - lagging)


def throttled(stretch: Stretch, axis: int, throttle: float) -> Floats:
    return stretch.commands[:, axis] * (stretch.throttle - throttle)


def gyroscopic(stretch: Stretch, axis: int) -> Floats:
    return np.radians(stretch.gyro[:, (axis + 1) % 3] * stretch.gyro[:, (axis + 2) % 3])
