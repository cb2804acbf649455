"""What the trim buys in adaptation's first steps: each rough racer's MAE with it and without, from the same flights.

python benchmarks/trim_gain.py [--vehicles 10] [--steps 3]
"""

import argparse

import numpy as np
from scipy import stats

from liqnav_adapt.adapter import Adapter
from liqnav_adapt.controller import RateController
from liqnav_adapt.flight import fly
from liqnav_adapt.loop import hover_throttle
from liqnav_adapt.measures import measure
from liqnav_adapt.pid import Pid
from liqnav_adapt.settings import adapt_settings
from liqnav_adapt.sticks import GENTLE, draw_sticks
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.settings import override
from rough_racers import Racer, RacerPlant


def errors(seed: int, steps: int) -> list[float]:
    shipped, flights, found = RateController.load(), [], []
    plant = RacerPlant(Racer.drawn(seed), airframe := shipped.airframe)
    for step in range(steps):
        sticks = draw_sticks(1101, [GENTLE], np.random.default_rng(step))
        flights.append(
            Telemetry.of_flight(fly(plant, Pid.fallback(airframe), sticks, step, 0.1), hover_throttle(airframe))
        )
    for trim in (True, False):
        adapter = Adapter(shipped, override(adapt_settings(), {"steps": steps, "trim": trim}), 0)
        for flight in flights:
            adapter.step(flight)
        found.append(measure(plant, adapter.incumbent, 4, 0).mae)
    print(f"racer {seed}: {found[0]:.2f}°/s with the trim, and {found[1]:.2f} without", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--vehicles", type=int, default=10)
    parser.add_argument("--steps", type=int, default=3)
    options = parser.parse_args()
    trimmed, plain = np.transpose([errors(seed, options.steps) for seed in range(options.vehicles)])
    low, high = stats.ttest_1samp(more := plain / trimmed - 1, 0).confidence_interval()
    print(f"without it there is {more.mean():.0%} more error [{low:.0%}, {high:.0%}]")


if __name__ == "__main__":
    main()
