"""What a whole log tells: each axis's response, whether to trust it, and what to fly to learn the rest."""

from typing import NamedTuple

import numpy as np

from liqnav_adapt.logs.flight_log import FlightLog
from liqnav_adapt.sysid.axis_fit import TILT, AxisFit, fit_axis, yaw_prior
from liqnav_adapt.sysid.response import AXES
from liqnav_adapt.sysid.spectra import spectra_of, usual_throttle

MOST_DOUBT, MOST_MISFIT = 0.075, 0.3  # the former is one deviation, so half of the 15% that is promised
# Yaw's gain is the small part of its answer that lasts, which motors that brake slowly distort. In simulation it is
# off by twice this, times the variance of the command over the throttle's square.
DISTORTION = 0.65
MOVES = {
    "roll": "flick the roll stick sharply left and right, to 200°/s or more",
    "pitch": "flick the pitch stick sharply forward and back, to 200°/s or more",
    "yaw": "swing the yaw stick to and fro, both slowly and sharply, to 100°/s or more",
}


class Finding(NamedTuple):
    fit: AxisFit | None
    problem: str  # empty if it is trusted

    @property
    def trusted(self) -> bool:
        return not self.problem


def with_true_yaw(log: FlightLog) -> FlightLog:
    """Where the mixer was only assumed, the propellers may turn the other way."""

    def misfit(each: FlightLog) -> float:
        fit = fit_axis(spectra_of(each, 2, usual_throttle(each)), yaw_prior([]))
        return fit.misfit if fit else np.inf

    return log if log.is_mixer_known else min(log, log.with_yaw_reversed(), key=misfit)


def examine(log: FlightLog) -> dict[str, Finding]:
    throttle, found = usual_throttle(log), dict[str, Finding]()
    for axis, name in enumerate(AXES):
        tilts = [each.fit.response for each in found.values() if each.fit and each.trusted]
        prior = yaw_prior(tilts) if name == "yaw" else TILT
        fit = fit_axis(spectra_of(log, axis, throttle), prior)
        problem = _problem(log, axis, fit)
        if fit and name == "yaw":
            swing = np.concatenate([each.commands[:, axis] for each in log.stretches]).std() / throttle
            fit = fit._replace(doubt=np.add(fit.doubt, (DISTORTION * swing**2, 0)))
            if fit.doubt[0] > MOST_DOUBT and not problem:
                problem = "it drove the motors too near their limits; swing the yaw stick more gently"
        found[name] = Finding(fit, problem)
    return found


def _problem(log: FlightLog, axis: int, fit: AxisFit | None) -> str:
    advice = f"for 20 s near hover throttle, {MOVES[AXES[axis]]}"
    if all(np.isnan(each.causes[:, axis]).all() for each in log.stretches):
        return "the log has neither setpoints nor sticks, without which a gust cannot be told from a command; log them"
    if not fit:
        return f"the sticks hardly stirred it, as in a hover; {advice}"
    if not fit.misfit <= MOST_MISFIT:
        return f"it answers in a way that the model misses by {fit.misfit:.0%}; check for loose parts, and {advice}"
    if not fit.doubt.max() <= MOST_DOUBT:
        gain, delay = np.minimum(2 * fit.doubt, 9.99)
        return f"its gain is known only to ±{gain:.0%}, and its lag and delay to ±{delay:.0%}; {advice}"
    return ""
