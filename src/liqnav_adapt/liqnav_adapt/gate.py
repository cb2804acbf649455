"""The test that every candidate passes, in simulation, before it flies."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from liqnav_adapt.fleet import Draws, Fleet, Flown, Flyer, fly_fleet, throttle_range
from liqnav_adapt.loop import tracking_reward
from liqnav_adapt.measures import LEAD_IN, WINDOW
from liqnav_adapt.merit import Merit, stick_weights
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import NO_GAP
from liqnav_adapt.settings import AdaptSettings
from liqnav_adapt.sticks import AGGRESSIVE, GENTLE, TRAINING, draw_sticks
from liqnav_adapt.sysid.gap_fit import Fit
from liqnav_core.airframe import Airframe
from liqnav_core.gap import Gap
from liqnav_core.geometry import Floats

PLANTS = 32
KINDS, STICKS = ("gentle", "aggressive"), np.repeat([GENTLE, AGGRESSIVE], PLANTS)
TICKS = LEAD_IN + WINDOW + 1
WIDER = 1.5  # than the fit's doubt, for the test of stability
SHAKE_TICKS = 200  # of wild sticks, which start any oscillation that can last
UNSETTLED = 3.0  # times the error on the fitted plant in a hover, plus 1°/s


class _Trial(NamedTuple):
    errors: Floats  # °/s, for each of KINDS
    cost: float


class Gate:
    """It knows the plant only within the fit's doubt, so each flight is on another plant that is plausible.

    The slack under aggressive sticks is from the best so far, and the source's floor does not move.
    So small losses cannot add up. Each comparison is written so that NaN fails it.
    """

    def __init__(self, airframe: Airframe, original: Flyer, settings: AdaptSettings, seed: int) -> None:
        self._airframe, self._original, self._settings, self._seed = airframe, original, settings, seed
        self._merit = Merit(airframe.motor, settings.motor_threshold, settings.power_weight)
        self.hold_to([])

    def hold_to(self, accepted: Iterable[Flyer]) -> None:
        """The best so far is now among these, as after a resume or a revert."""
        self._best = list(accepted)

    def judge(self, candidate: Flyer, incumbent: Flyer, fit: Fit, seed: int) -> str | None:
        """Why a candidate should not be the incumbent, if there is a reason."""
        # An incumbent that could not pass itself, as the original may not, sets no standard.
        is_fragile = self._unsettled(incumbent, fit)
        name, rival = ("PID", Pid.fallback(self._airframe)) if is_fragile else ("incumbent", incumbent)
        new, old = self._trials([candidate, rival], fit, seed)
        if not new.cost <= old.cost:
            errors = f"{new.errors[0]:.2f}°/s, against {old.errors[0]:.2f}"
            return f"it has less merit than the {name}; its gentle MAE on the fitted plant is {errors}"
        return self._unsettled(candidate, fit) or self._source_loss(candidate) or self._drift(candidate, fit)

    def beside_pid(self, candidate: Flyer, fit: Fit, seed: int) -> str | None:
        """Why it should not fly in place of the firmware's PID. No smoothness makes up for more error than that."""
        new, old = self._trials([candidate, Pid.fallback(self._airframe)], fit, seed)
        for sticks, error, old_error in zip(KINDS, new.errors, old.errors, strict=True):
            if not error <= old_error:
                return f"{sticks} MAE on the fitted plant is {error:.2f}°/s, against {old_error:.2f} for the PID"
        return self._unsettled(candidate, fit)

    def _trials(self, controllers: Iterable[Flyer], fit: Fit, seed: int) -> list[_Trial]:
        rng = np.random.default_rng(seed)
        fleet = Fleet.of(self._airframe, fit.plausible(self._airframe, PLANTS, rng)).repeated(len(STICKS))
        draws = self._draws(draw_sticks(TICKS, STICKS, rng), rng)
        flights = (_counted(fleet, controller, draws) for controller in controllers)
        return [
            _Trial(_errors(flown).reshape(2, -1).mean(axis=1), float(self._merit.cost(flown, stick_weights(STICKS))))
            for flown in flights
        ]

    def hardest(self, controller: Flyer, fit: Fit, count: int) -> list[tuple[Gap, float]]:
        """The plants and throttles on which it is least settled."""
        gaps, errors = self._shaken(controller, fit)
        levels, plants = np.unravel_index(np.argsort(errors, axis=None)[-count:], errors.shape)
        return [
            (gaps[plant], throttle_range(self._airframe)[level]) for level, plant in zip(levels, plants, strict=True)
        ]

    def _unsettled(self, candidate: Flyer, fit: Fit) -> str | None:
        errors = self._shaken(candidate, fit)[1]
        for level, worst in zip(("low", "hover", "high"), errors.max(axis=1), strict=True):
            if not worst <= UNSETTLED * errors[1, 0] + 1:
                return (
                    f"at {level} throttle it swings on a plausible plant by {worst:.1f}°/s, against {errors[1, 0]:.1f}"
                )
        return None

    def _shaken(self, controller: Flyer, fit: Fit) -> tuple[list[Gap], Floats]:
        """Plants, the fitted one first, and errors [throttles, plants]. All get the same shake, sticks and air."""
        rng, throttles = np.random.default_rng(self._seed), throttle_range(self._airframe)
        gaps = [fit.gap, *fit.plausible(self._airframe, PLANTS - 1, rng, WIDER)]
        fleet = Fleet.of(self._airframe, gaps, np.repeat(throttles, PLANTS))
        sticks = draw_sticks(TICKS, [GENTLE], rng)
        sticks[:SHAKE_TICKS] += TRAINING * np.sin(np.linspace(0, 2 * np.pi, SHAKE_TICKS))[:, None, None]
        draws = self._draws(sticks, rng).repeated(3 * PLANTS)
        flown = _counted(fleet, controller, draws)
        errors = flown.setpoints - flown.rates
        # A steady offset is no oscillation. A network has no integrator, and its trim is for a hover.
        return gaps, np.abs(errors - errors.mean(axis=0)).mean(axis=(0, 2)).reshape(3, PLANTS)

    def _source_loss(self, candidate: Flyer) -> str | None:
        if not self._settings.source_floor:
            return None
        rng, fleet = np.random.default_rng(self._seed), Fleet.of(self._airframe, [NO_GAP]).repeated(len(STICKS))
        draws = self._draws(draw_sticks(TICKS, STICKS, rng), rng)
        flights = (_counted(fleet, controller, draws) for controller in (candidate, self._original))
        new, old = (tracking_reward(each.setpoints - each.rates).mean(0).reshape(2, -1).mean(1) for each in flights)
        for sticks, kept in zip(KINDS, new / old, strict=True):
            if not kept >= self._settings.source_floor:
                return f"it keeps only {kept:.1%} of the {sticks} reward on the source"
        return None

    def _drift(self, candidate: Flyer, fit: Fit) -> str | None:
        """The sticks are the same at every step, so that luck makes no worse controller the best."""
        rivals = [*self._best, candidate]
        errors = [trial.errors[1] for trial in self._trials(rivals, fit, self._seed)]
        if not errors[-1] <= (least := min(errors)) * (1 + self._settings.aggressive_slack):
            return f"aggressive MAE on the fitted plant is {errors[-1]:.2f}°/s, against {least:.2f} for the best so far"
        self._best = [rivals[errors.index(least)]]
        return None

    def _draws(self, sticks: Floats, rng: np.random.Generator) -> Draws:
        return Draws.of(sticks, len(self._airframe.rotors), rng)


def _counted(fleet: Fleet, controller: Flyer, draws: Draws) -> Flown:
    return Flown._make(np.asarray(values)[LEAD_IN:] for values in fly_fleet(fleet, controller, draws))


def _errors(flown: Flown) -> Floats:
    return np.abs(flown.setpoints - flown.rates).mean(axis=(0, 2))
