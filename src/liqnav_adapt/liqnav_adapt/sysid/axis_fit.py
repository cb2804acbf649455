"""Fits one axis's response to a closed-loop flight, by instrumental variables.

A rate loop answers gusts and noise, so plain least squares would fit something between the vehicle and the inverse of
its controller. Only the motion that goes with a cause from outside the loop, such as the sticks, is fitted here.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from liqnav_adapt.sysid.response import Response
from liqnav_adapt.sysid.spectra import COMMAND, OVERLAP, Spectra
from liqnav_core.geometry import Floats

STRONG = 10.0  # the F statistic from which a frequency's causes count
CORRELATION = 1.9 * 1.5  # how many times over neighbouring windows and frequencies tell the same
OUTLYING = 3.0  # deviations
MODEL_ERROR = 0.03  # the share of a response that is not expected to fit, however long the log
FEWEST_WINDOWS, FEWEST_FREQUENCIES, PARTS = 4 * OVERLAP, 3, 8
# Logarithms of the gain and the lag; the delay and the lead in seconds; damping, growth and coupling.
LOW, HIGH = (0, math.log(0.002), 0, 0, 0, -3, -1), (math.log(1e7), 0, 0.1, 2, 20, 15, 1)
SCALE = (1, 1, 0.01, 0.1, 1, 1, 1)


class Prior(NamedTuple):
    """What is believed before the log is read, as means and deviations of the parameters."""

    means: tuple[float, ...]
    deviations: tuple[float, ...]


TILT = Prior((10, math.log(0.03), 0.005, 0, 0, 1, 0), (9, 1.5, 0.015, 1e-5, 0.7, 1.5, 0.7))


class AxisFit(NamedTuple):
    response: Response
    doubt: Floats  # one deviation of the gain, and of lag + delay, as shares of them
    hertz: Floats  # where the causes were strong
    measured: np.ndarray  # the response there
    misfit: float  # the share of that which the fit misses


def yaw_prior(tilts: list[Response]) -> Prior:
    """A rotor that speeds up kicks the body before its drag grows. It is the same rotor that rolls and pitches."""
    means, deviations = [8, *TILT.means[1:3], 0.1, *TILT.means[4:]], [*TILT.deviations[:3], 0.5, *TILT.deviations[4:]]
    if tilts:
        means[1:3] = np.mean([(math.log(each.lag), each.delay) for each in tilts], 0).tolist()
        deviations[1:3] = 0.05, 0.001
    return Prior(tuple(means), tuple(deviations))


def fit_axis(spectra: Spectra, prior: Prior) -> AxisFit | None:
    """None if nothing moved this axis enough."""
    if spectra.terms.shape[1] < FEWEST_WINDOWS or not spectra.causes.size:
        return None
    values = None
    for _ in range(4):
        moments = _Moments(spectra)
        if (is_strong := moments.strength() > STRONG).sum() < FEWEST_FREQUENCIES:
            return None
        starts = [moments.first_guess(prior, is_strong, share) for share in (0.5, 2)] if values is None else [values]
        best = min((moments.solve(prior, start, is_strong) for start in starts), key=lambda found: found.cost)
        spectra = _reweighted(spectra, _response(values := best.x, spectra))
    # The fit's own curvature knows nothing of a vehicle that changes, so leave out each part of the flight in turn.
    parts = np.array_split(rows := np.arange(spectra.terms.shape[1]), PARTS)
    others = [_Moments(spectra.select(np.delete(rows, part))).solve(prior, best.x, is_strong).x for part in parts]
    covariances = np.linalg.pinv(best.jac.T @ best.jac, 1e-14), (PARTS - 1) * np.cov(others, rowvar=False, bias=True)
    response, slopes = _response(best.x, spectra), np.zeros((2, len(best.x)))
    slopes[0, 0] = 1
    slopes[1, 1:3] = np.divide((response.lag, 1), response.lag + response.delay)
    doubt = np.sqrt(np.max([(slopes @ each @ slopes.T).diagonal() for each in covariances], 0))
    return AxisFit(response, doubt, spectra.hertz[is_strong], *moments.measured(response, is_strong))


def _response(values: Floats, spectra: Spectra) -> Response:
    return Response._make([*np.exp(values[:2]).tolist(), *values[2:].tolist(), spectra.throttle])


def _reweighted(spectra: Spectra, response: Response) -> Spectra:
    """Windows that miss by far more than most, as in a crash or in prop wash, count for less."""
    motion, command = spectra.coefficients(response)
    misses = np.abs(spectra.terms @ (motion - command)[..., None])[..., 0] ** 2
    levels = (misses / (np.median(misses, 1, keepdims=True) + 1e-30)).mean(0)
    return spectra._replace(weights=(levels + np.median(levels)) ** -0.5)


class _Moments:
    """For each frequency, the terms' parts along the causes, and the covariance of what is left of them."""

    def __init__(self, spectra: Spectra) -> None:
        self._spectra, terms = spectra, spectra.terms * spectra.weights[:, None]
        along = np.linalg.qr(spectra.causes * spectra.weights[:, None])[0]
        self._caused = along.conj().swapaxes(1, 2) @ terms
        rest = terms - along @ self._caused
        # Each window's noise counts by how much the causes rest on that window.
        leverage = (np.abs(along) ** 2).mean(2, keepdims=True)
        leverage = (leverage + leverage.mean(1, keepdims=True)) / 2
        self._noise = CORRELATION * rest.conj().swapaxes(1, 2) @ (leverage * rest)

    def strength(self) -> Floats:
        caused = (np.abs(self._caused[..., COMMAND]) ** 2).mean(1)
        return CORRELATION * caused / (self._noise[:, COMMAND, COMMAND].real + 1e-30)

    def first_guess(self, prior: Prior, chosen: np.ndarray, lag_share: float) -> Floats:
        values = np.add(prior.means, (0, math.log(lag_share), 0, 0, 0, 0, 0))
        motion, command = (np.linalg.norm(each, axis=1) for each in self._sides(_response(values, self._spectra)))
        values[0] += np.log(np.median((motion / command)[chosen]) + 1e-30)
        return values

    def solve(self, prior: Prior, start: Floats, chosen: np.ndarray) -> OptimizeResult:
        def residuals(values: Floats) -> Floats:
            motion, command = self._spectra.coefficients(_response(values, self._spectra))
            misses, size = ((self._caused @ each[..., None])[..., 0] for each in (motion - command, motion))
            noise = np.einsum("fi,fij,fj->f", (motion - command).conj(), self._noise, motion - command).real
            variance = noise + (MODEL_ERROR * np.linalg.norm(size, axis=1)) ** 2 + 1e-30
            scaled = (misses * np.sqrt(2 / variance)[:, None])[chosen].ravel()
            scaled /= (1 + np.abs(scaled / OUTLYING) ** 2) ** 0.25  # so that a resonance bends the fit little
            return np.concatenate([scaled.real, scaled.imag, (values - prior.means) / prior.deviations])

        return least_squares(
            residuals, np.clip(start, LOW, HIGH), bounds=(LOW, HIGH), x_scale=SCALE, ftol=1e-5, max_nfev=60
        )

    def measured(self, response: Response, chosen: np.ndarray) -> tuple[np.ndarray, float]:
        motion, command = (each[chosen] for each in self._sides(response))
        ratios = (motion * command.conj()).sum(1) / (np.abs(command) ** 2).sum(1)
        hertz = self._spectra.hertz[chosen]
        misfit = np.average(np.abs(ratios - 1), weights=self.strength()[chosen].clip(max=MODEL_ERROR**-2) / hertz)
        return ratios * response.at(hertz), float(misfit)

    def _sides(self, response: Response) -> list[np.ndarray]:
        return [(self._caused @ each[..., None])[..., 0] for each in self._spectra.coefficients(response)]
