"""One axis of a log in overlapping windows, as the spectra of the terms of its equation of motion."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from liqnav_adapt.logs.flight_log import FlightLog, Stretch
from liqnav_adapt.sysid.response import Response, gyroscopic, throttled
from liqnav_core.geometry import Floats

WINDOW, OVERLAP = 1.0, 3  # s; how many windows hold each moment
LOWEST, HIGHEST = 1.5, 40.0  # Hz. Below, the pilot answers gusts and the airflow turns; above, a frame flexes
MOST_BRIDGED, GROUNDED = 0.05, 0.5  # of a window; of the usual throttle
# Columns: the rate and two derivatives; the command, its derivative and its spectrum under the window's slope; those
# three again, times the throttle's offset; the gyroscopic product and its derivative.
COMMAND, GYROSCOPIC = 3, 9


class Spectra(NamedTuple):
    hertz: Floats  # [F]
    terms: np.ndarray  # [F, windows, 11]
    causes: np.ndarray  # [F, windows, K]
    weights: Floats  # [windows]
    throttle: float

    def select(self, rows: np.ndarray) -> "Spectra":
        return self._replace(terms=self.terms[:, rows], causes=self.causes[:, rows], weights=self.weights[rows])

    def coefficients(self, response: Response) -> tuple[np.ndarray, np.ndarray]:
        """[F, 11] each, of the equation's two sides: the motion, and the command."""
        _, lag, delay, lead, damping, growth, coupling, _ = response
        motion, command = np.zeros((2, len(self.hertz), self.terms.shape[2]), complex)
        motion[:, :COMMAND], motion[:, GYROSCOPIC:] = (damping, 1 + lag * damping, lag), (-coupling, -coupling * lag)
        # A delay turns each phase, and also slides the signal under its window.
        s = 2j * np.pi * self.hertz
        delayed = np.column_stack([np.ones_like(s), np.full_like(s, lead), delay * (1 + lead * s)])
        delayed *= response.gain * np.exp(-delay * s)[:, None]
        command[:, COMMAND:GYROSCOPIC] = np.hstack([delayed, growth * delayed])
        return motion, command


def usual_throttle(log: FlightLog) -> float:
    """The median, once idling on the ground is left out."""
    throttle = np.concatenate([each.throttle for each in log.stretches])
    return float(np.median(throttle[throttle >= 0.3 * np.percentile(throttle, 95)]))


def spectra_of(log: FlightLog, axis: int, throttle: float) -> Spectra:
    lengths = np.array([len(each.times) for each in log.stretches])
    size = int(min(WINDOW / log.interval, np.median(lengths.repeat(lengths)) / 1.3))
    hertz, angles = np.fft.rfftfreq(size, log.interval), np.arange(size) * (pace := 2 * np.pi / size)
    band, pace = (hertz >= LOWEST) & (hertz <= min(HIGHEST, 0.3 / log.interval)), pace / log.interval
    band[:2] = False  # these hold a trim's constant
    # Derivatives are moved onto the window, which is exact and adds no noise.
    windows = np.array([1 - np.cos(angles), pace * np.sin(angles), pace**2 * np.cos(angles)])
    s, terms, causes = 2j * np.pi * hertz[band], [], []
    for stretch in (each for each in log.stretches if len(each.times) >= size):
        signals = [stretch.gyro[:, axis], stretch.commands[:, axis], throttled(stretch, axis, throttle)]
        signals += [gyroscopic(stretch, axis), *_causes(stretch, axis, throttle)]
        is_logged, throttles = (_cut(each, size) for each in (stretch.is_logged, stretch.throttle))
        is_usable = (is_logged.mean(1) >= 1 - MOST_BRIDGED) & (throttles.mean(1) >= GROUNDED * throttle)
        rate, *inputs = (np.fft.rfft(_cut(each, size)[is_usable] * windows[:, None])[..., band] for each in signals)
        columns = [rate[0], s * rate[0] - rate[1], s**2 * rate[0] - 2 * s * rate[1] + rate[2]]
        columns += [part for plain, sloped, _ in inputs[:3] for part in (plain, s * plain - sloped, sloped)][:-1]
        terms.append(np.transpose(columns))
        causes.append(np.transpose([each[0] for each in inputs[3:]]))
    joined, moving = np.concatenate(terms, 1), np.concatenate(causes, 1)
    moving = moving[..., np.abs(moving).sum((0, 1)) > 1e-6]
    return Spectra(hertz[band], joined, moving, np.ones(joined.shape[1]), throttle)


def _causes(stretch: Stretch, axis: int, throttle: float) -> list[Floats]:
    pilot, dither = np.nan_to_num(stretch.causes[:, axis]).T
    change = np.gradient(pilot)
    return [change, dither, change * (stretch.throttle - throttle)]


def _cut(signal: np.ndarray, size: int) -> np.ndarray:
    return sliding_window_view(signal, size)[:: size // OVERLAP]
