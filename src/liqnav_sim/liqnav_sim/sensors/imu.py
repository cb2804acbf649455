"""A gyro and an accelerometer at the centre of mass."""

import math

import numpy as np
from numpy.random import Generator

from liqnav_core.airframe import GRAVITY
from liqnav_core.geometry import Floats
from liqnav_sim.sensors.rig_file import ImuSpec
from liqnav_sim.timing import TICK_RATE
from liqnav_sim.vehicle.state import VehicleState
from liqnav_sim.vehicle.track import Track

Sample = tuple[int, Floats]  # ns since the episode began; rad/s and then m/s², in the body frame


class Imu:
    """Sample k is the mean over the 1/rate before k/rate. Samples are worked out only when they are read."""

    def __init__(self, spec: ImuSpec, state: VehicleState, tick: int, rng: Generator) -> None:
        self._rate, self._rng = spec.rate, rng
        self._noise = np.repeat([spec.gyro_noise, spec.accel_noise], 3) * math.sqrt(spec.rate)
        self._walk = np.repeat([spec.gyro_walk, spec.accel_walk], 3) / math.sqrt(spec.rate)
        self._bias = np.repeat([spec.gyro_bias, spec.accel_bias], 3) * rng.standard_normal(6)
        self._span = math.ceil(TICK_RATE / spec.rate)  # ticks that one sample may reach back
        self._tick = tick
        self._motion: list[VehicleState | Track] = [state] * (2 * self._span + 1)  # it has been at rest
        self._samples: list[Sample] = []  # since the last frame
        self._latest: Sample | None = None
        self._next, self._frame_ns = self._newest, -1

    @property
    def _newest(self) -> int:
        return self._tick * self._rate // TICK_RATE

    def sense(self, state: VehicleState) -> None:
        self._motion.append(state)
        self._tick += 1

    def sense_along(self, track: Track) -> None:
        self._motion.append(track.copy())
        self._tick += len(track)

    def end_frame(self) -> None:
        """Forgets what came before, and skips what nobody read."""
        if self._next <= self._newest:
            self._next, self._latest = self._newest, None
        kept = ticks = 0
        while ticks <= 2 * self._span:
            kept += 1
            ticks += len(part) if isinstance(part := self._motion[-kept], Track) else 1
        del self._motion[:-kept]
        self._samples, self._frame_ns = [], self._tick * 1_000_000_000 // TICK_RATE

    def samples(self) -> list[Sample]:
        """Since the last frame, or else the one before it."""
        if self._next <= self._newest:
            fresh = self._measure(np.arange(self._next, self._newest + 1))
            self._samples += [sample for sample in fresh if sample[0] > self._frame_ns]
            self._next, self._latest = self._newest + 1, fresh[-1]
        assert self._latest
        return self._samples or [self._latest]

    def mean(self) -> Floats:
        return np.mean([reading for _, reading in self.samples()], axis=0)

    def _measure(self, numbers: np.ndarray) -> list[Sample]:
        track = Track.joined(self._motion)
        accelerations = np.diff(track.velocity, axis=0) * TICK_RATE + (0, 0, GRAVITY)
        by_tick = np.hstack([track.rates[1:], np.einsum("nij,nj->ni", track.axes[:-1], accelerations)])
        integral = np.vstack([np.zeros(6), by_tick.cumsum(0)])
        edges = np.append(numbers[0] - 1, numbers) * TICK_RATE / self._rate
        ticks = np.arange(self._tick - len(by_tick), self._tick + 1)
        means = np.diff([np.interp(edges, ticks, axis) for axis in integral.T]).T * self._rate / TICK_RATE
        draws = self._rng.standard_normal((len(numbers), 2, 6))
        biases = self._bias + (self._walk * draws[:, 0]).cumsum(0)
        self._bias = biases[-1]
        stamps = (numbers * 1_000_000_000 // self._rate).tolist()
        return list(zip(stamps, means + biases + self._noise * draws[:, 1], strict=True))
