"""What is random in a reality gap, for many vehicles and one step a call."""

import math

import numpy as np
import scipy

from liqnav_core.airframe import Airframe
from liqnav_core.gap import RATE_LOOP_HZ, Gap, response
from liqnav_core.geometry import Floats

BLOCK = 256  # steps of noise drawn at once


class Gyro:
    """Rates in °/s with white noise and vibration, behind the filter."""

    def __init__(
        self, airframe: Airframe, gap: Gap, count: int, rng: np.random.Generator, rate: float = RATE_LOOP_HZ
    ) -> None:
        self._gap, self._rng, self._rate, self._step = gap, rng, rate, 0
        self._sigma = np.array(gap.applied_to(airframe).gyro_noise_deg)
        self._phases = rng.uniform(0, math.tau, (count, 3))
        self._kept, self._reading = 1 - response(gap.gyro_filter, rate), np.zeros((count, 3))
        if gap.rotor_vibration_deg:
            self._turn = gap.top_rotor_speed(airframe) / rate
            self._angles = rng.uniform(0, math.tau, (count, len(airframe.rotors), 3))

    def __call__(self, rates: Floats, rotor_speeds: Floats) -> Floats:
        gap = self._gap
        if self._step % BLOCK == 0:
            times = (self._step + np.arange(BLOCK)[:, None, None]) / self._rate
            vibration = gap.vibration_deg * np.sin(math.tau * gap.vibration_hz * times + self._phases)
            self._errors = vibration + self._sigma * self._rng.standard_normal(vibration.shape)
        reading = rates + self._errors[self._step % BLOCK]
        self._step += 1
        if gap.rotor_vibration_deg:
            self._angles = self._angles + self._turn * rotor_speeds[..., None]
            reading += gap.rotor_vibration_deg * np.sin(self._angles).sum(axis=1)
        self._reading = reading + self._kept * (self._reading - reading) if self._kept else reading
        return self._reading


class Turbulence:
    """Angular accelerations in °/s², which start calm."""

    def __init__(self, gap: Gap, count: int, rng: np.random.Generator, rate: float = RATE_LOOP_HZ) -> None:
        self._rng, self._step, self._kept = rng, 0, 1 - response(gap.turbulence_memory, rate)
        self._news = np.multiply(gap.turbulence_deg, math.sqrt(1 - self._kept**2))
        self._gusts = np.zeros((BLOCK, count, 3))

    def __call__(self) -> Floats:
        if self._step % BLOCK == 0 and self._news.any():
            news = self._news * self._rng.standard_normal(self._gusts.shape)
            self._gusts = scipy.signal.lfilter([1], [1, -self._kept], news, axis=0, zi=self._kept * self._gusts[-1:])[0]
        self._step += 1
        return self._gusts[(self._step - 1) % BLOCK]
