"""Controllers side by side, on the same sticks and noise."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from liqnav.training.rates.recorded_sticks import RecordedSticks
from liqnav_adapt.flight import Controller, Flight
from liqnav_adapt.measures import fly_test_sticks, mean_absolute_error, score
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import Plant
from liqnav_adapt.settings import adapt_settings
from liqnav_adapt.tuning import GENERATIONS, on_plant, tune_pid
from liqnav_core.airframe import Airframe
from liqnav_core.gap import Gap
from liqnav_core.progress import progress_bar

FLIGHTS = 32  # for each kind of stick
CANNOT_FLY = "cannot-fly"  # the folder, beside the output, for a controller that failed
TEST_SEED = 2**32  # past every seed that training or adaptation can be given


class Measurement(NamedTuple):
    measures: dict[str, float]
    gentle: Flight
    aggressive: Flight


def compare(
    plant: Plant, controllers: Mapping[str, Controller], flights: int = FLIGHTS, sticks: RecordedSticks | None = None
) -> dict[str, Measurement]:
    measurements = {}
    with progress_bar("measuring", len(controllers), "controller") as progress:
        for name, controller in controllers.items():
            gentle, aggressive = fly_test_sticks(plant, controller, flights, TEST_SEED)
            measures = score(gentle, aggressive, plant.airframe.motor)._asdict()
            if sticks:
                measures["mae_recorded"] = sticks.mean_absolute_error(plant, controller, TEST_SEED)
            measurements[name] = Measurement(measures, gentle, aggressive)
            progress.update()
    return measurements


def why_unflyable(gentle: Flight, aggressive: Flight) -> str | None:
    """A controller cannot fly if it follows the sticks no better than a vehicle that ignores them."""
    for sticks, flight in (("gentle", gentle), ("aggressive", aggressive)):
        error, ignoring = mean_absolute_error(flight), float(np.abs(flight.setpoints).mean())
        if not error < ignoring:
            return f"its MAE under {sticks} sticks is {error:.0f}°/s, and ignoring them would give {ignoring:.0f}"
    return None


def tuned_pid(airframe: Airframe, gap: Gap, generations: int = GENERATIONS, threshold: float | None = None) -> Pid:
    """With adaptation's own care for smoothness, unless another `threshold` is given."""
    threshold = threshold or adapt_settings().motor_threshold
    with progress_bar("tuning a PID", generations, "generation") as progress:
        return tune_pid(airframe, on_plant(airframe, gap), threshold, generations, progress.update)
