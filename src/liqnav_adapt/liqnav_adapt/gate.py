"""The test that every candidate passes, in simulation, before it flies."""

from typing import NamedTuple

from liqnav_adapt.flight import Controller, Flight
from liqnav_adapt.loop import tracking_reward
from liqnav_adapt.measures import Score, fly_trial, measure
from liqnav_adapt.plant import RatePlant
from liqnav_adapt.settings import AdaptSettings
from liqnav_core.airframe import Airframe
from liqnav_core.gap import Gap

FLIGHTS = 32  # for each plant and each kind of stick


class Verdict(NamedTuple):
    objection: str | None
    predicted: Score  # the candidate's, on the fitted plant


class Gate:
    """On the fitted plant, a candidate must beat the incumbent. On the source, it must stay near the original.

    A controller that suits another vehicle cannot match the original on its own ground, so the source sets a floor.
    The floor does not move, and small losses cannot add up.
    """

    def __init__(self, airframe: Airframe, original: Controller, settings: AdaptSettings, seed: int) -> None:
        self._airframe, self._settings, self._seed = airframe, settings, seed
        self._original_rewards = self.source_rewards(original)

    def source_rewards(self, controller: Controller) -> dict[str, float]:
        gentle, aggressive = fly_trial(RatePlant(self._airframe), controller, FLIGHTS, self._seed)
        return {"gentle": _reward(gentle), "aggressive": _reward(aggressive)}

    def judge(self, candidate: Controller, incumbent: Controller, fitted: Gap, seed: int) -> Verdict:
        objection, predicted = self.compare(candidate, incumbent, fitted, seed)
        return Verdict(objection or self._source_objection(candidate), predicted)

    def compare(self, candidate: Controller, incumbent: Controller, fitted: Gap, seed: int) -> Verdict:
        """On the fitted plant alone."""
        plant = RatePlant(self._airframe, fitted)
        new, old = (measure(plant, controller, FLIGHTS, seed) for controller in (candidate, incumbent))
        return Verdict(self._target_objection(new, old), new)

    # Each comparison is written so that NaN fails it.
    def _target_objection(self, new: Score, old: Score) -> str | None:
        for sticks, error, old_error, slack in (
            ("gentle", new.mae, old.mae, 0.0),
            ("aggressive", new.mae_aggressive, old.mae_aggressive, self._settings.aggressive_slack),
        ):
            if not error <= old_error * (1 + slack):
                return f"{sticks} MAE on the fitted plant is {error:.2f}°/s, against {old_error:.2f}"
        return None

    def _source_objection(self, candidate: Controller) -> str | None:
        for sticks, reward in self.source_rewards(candidate).items():
            if not (kept := reward / self._original_rewards[sticks]) >= self._settings.source_floor:
                return f"it keeps only {kept:.1%} of the {sticks} reward on the source"
        return None


def _reward(flight: Flight) -> float:
    return float(tracking_reward(flight.setpoints - flight.rates).mean())
