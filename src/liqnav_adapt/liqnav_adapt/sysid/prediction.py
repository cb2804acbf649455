"""Predicts an axis's rate a little ahead, from the commands up to then and the gyro up to now."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from liqnav_adapt.logs.flight_log import FlightLog, Stretch
from liqnav_adapt.sysid.response import Response
from liqnav_adapt.sysid.spectra import GROUNDED, usual_throttle
from liqnav_core.geometry import Floats

AHEAD = 0.05  # s
PAST = (-0.002, -0.004, -0.008, -0.016, -0.03, -0.06, -0.12, -0.25)
Spans = tuple[
    tuple[float, ...], tuple[float, ...]
]  # s from now, over which the motors' push and the rate's change count
SPANS: Spans = (0.01, 0.02, 0.03, 0.04, AHEAD, *PAST), PAST


class Prediction(NamedTuple):
    times: Floats
    predicted: Floats
    measured: Floats
    held: Floats  # the rate AHEAD before

    @property
    def error_share(self) -> float:
        """Its RMS error, over that of holding the rate."""
        return float(
            np.linalg.norm(self.predicted - self.measured) / (np.linalg.norm(self.held - self.measured) + 1e-9)
        )


def predict(response: Response, axis: int, fitted: FlightLog, other: FlightLog) -> Prediction | None:
    """A command may only be answering a gust, and so move nothing. How far to believe it is learned from `fitted`."""
    return extrapolated(lambda stretch: response.push(stretch, axis, fitted.interval), axis, fitted, other)


def extrapolated(
    push: Callable[[Stretch], Floats], axis: int, fitted: FlightLog, other: FlightLog, spans: Spans = SPANS
) -> Prediction | None:
    (known, clues), (unseen, later) = (_cases(push, axis, log, spans) for log in (fitted, other))
    if min(len(clues), len(later)) < 10 * clues.shape[1]:
        return None
    changes, weights = known.measured - known.held, np.ones(len(clues))
    for _ in range(4):  # so that a crash teaches little
        shares = np.linalg.lstsq(clues * weights[:, None], changes * weights, rcond=None)[0]
        errors = np.abs(changes - clues @ shares)
        weights = np.maximum(errors, 3 * np.median(errors) + 1e-9) ** -0.5
    return unseen._replace(predicted=unseen.held + later @ shares)


def _cases(push: Callable[[Stretch], Floats], axis: int, log: FlightLog, spans: Spans) -> tuple[Prediction, Floats]:
    pushes, past = (np.round(np.divide(each, log.interval)).astype(int) for each in spans)
    ahead, grounded, tables = round(AHEAD / log.interval), GROUNDED * usual_throttle(log), []
    for stretch in log.stretches:
        rates, pushed = stretch.gyro[:, axis], log.interval * push(stretch).cumsum()
        now = np.arange(-min([0, *pushes, *past]), len(rates) - ahead)
        now = now[stretch.is_logged[now] & stretch.is_logged[now + ahead] & (stretch.throttle[now] > grounded)]
        clues = [each[now[:, None] + steps] - each[now, None] for each, steps in ((pushed, pushes), (rates, past))]
        columns = stretch.times[now + ahead], rates[now], rates[now + ahead], rates[now], np.ones(len(now))
        tables.append(np.column_stack([*columns, *clues]))
    table = np.concatenate(tables)
    return Prediction(*table[:, :4].T), table[:, 4:]
