"""Adapts a controller to a simulated vehicle, of which the adapter is told nothing but its telemetry."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from liqnav.training.rates.comparison import FLIGHTS, TEST_SEED
from liqnav_adapt.adapter import Adapter
from liqnav_adapt.controller import RateController
from liqnav_adapt.flight import fly
from liqnav_adapt.loop import hover_throttle
from liqnav_adapt.measures import Score, measure
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import RatePlant
from liqnav_adapt.settings import AdaptSettings
from liqnav_adapt.sticks import GENTLE, draw_sticks
from liqnav_adapt.sysid.gap_fit import Fit
from liqnav_adapt.telemetry import SETTLE_TICKS, Telemetry
from liqnav_core.gap import Gap
from liqnav_sim.vehicle.bullet_plant import BulletPlant


class Step(NamedTuple):
    incumbent: RateController  # after this step
    flying: RateController | Pid
    objection: str | None  # why the candidate did not fly
    fit: Fit | None
    score: Score  # the flying one's, on the target; the adapter never sees it

    def record(self) -> dict[str, Any]:
        return {"accepted": self.objection is None, "objection": self.objection, **self.score._asdict()}


def first_to_fly(controller: RateController, settings: AdaptSettings) -> RateController | Pid:
    """Behind a gate it is the firmware's PID, as on a vehicle."""
    return Pid.fallback(controller.airframe) if settings.gate else controller


def adapt_in_simulation(
    controller: RateController, gap: Gap, settings: AdaptSettings, seed: int, flights: int = FLIGHTS
) -> Iterator[Step]:
    """The vehicle flies in PyBullet. Each step is scored on the rate plant, which agrees with it and is far quicker."""
    airframe, rng = controller.airframe, np.random.default_rng([seed, 1])
    vehicle, twin = BulletPlant(airframe, gap), RatePlant(airframe, gap)
    adapter, flying = Adapter(controller, settings, seed), first_to_fly(controller, settings)
    score = measure(twin, flying, flights, TEST_SEED)
    for _ in range(settings.steps):
        sticks = draw_sticks(SETTLE_TICKS + settings.transitions + 1, [GENTLE], rng)
        flight = fly(vehicle, flying, sticks, int(rng.integers(2**32)), settings.exploration)
        objection = adapter.step(Telemetry.of_flight(flight, hover_throttle(airframe)))
        if not (objection := objection or (adapter.objection_beside_pid() if settings.gate else None)):
            flying, score = adapter.incumbent, measure(twin, adapter.incumbent, flights, TEST_SEED)
        yield Step(adapter.incumbent, flying, objection, adapter.fit, score)
