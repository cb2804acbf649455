"""How near `liqnav identify` comes to simulated vehicles, and how well the halves of real logs agree.

python benchmarks/identify_bars.py [LOG...] [--vehicles 20] [--seed 0]
"""

import argparse
import functools
import tempfile
from pathlib import Path

import numpy as np

from liqnav_adapt.logs.flight_log import Stretch, read_log
from liqnav_adapt.sysid.findings import examine, with_true_yaw
from liqnav_adapt.sysid.prediction import AHEAD, extrapolated, predict
from liqnav_adapt.sysid.response import AXES
from liqnav_core.geometry import Floats
from rough_flights import Vehicles, fly

STICKS, SECONDS = (2, 20, 60, 300), 40
PLAIN = (AHEAD, -0.03, -0.25), ()


def simulated(count: int, seed: int, folder: Path) -> None:
    rng = np.random.default_rng(seed)
    vehicles = Vehicles._make(np.concatenate([each] * len(STICKS)) for each in Vehicles.drawn(rng, count))
    flown = fly(vehicles, rng, SECONDS, np.repeat(STICKS, count)[:, None])
    for number, sticks in enumerate(STICKS):
        errors: dict[str, list[tuple[float, float]]] = {axis: [] for axis in AXES}
        for row in range(number * count, (number + 1) * count):
            findings = examine(with_true_yaw(read_log(flown.write_csv(folder / "log.csv", row))))
            for (axis, (fit, problem)), gain in zip(findings.items(), vehicles.gains[row], strict=True):
                if fit and not problem:
                    errors[axis].append(
                        (fit.response.gain / gain, (fit.response.lag + fit.response.delay) / vehicles.total_delays[row])
                    )
        for axis, ratios in errors.items():
            off = np.abs(np.reshape(ratios, (-1, 2)) - 1)
            figures = "; gain and total delay off by {:.1%} and {:.1%} at worst".format(*off.max(0)) if ratios else ""
            print(f"sticks of {sticks}°/s, {axis}: {len(ratios)} of {count} trusted{figures}", flush=True)


def real(path: Path) -> None:
    """The plain fit takes the change to come as a sum of the commands to come and just past."""
    log = with_true_yaw(read_log(path))
    whole, *halves = map(examine, (log, *(parts := log.halves())))
    for number, axis in enumerate(AXES):
        trust, orders = [each[axis].trusted for each in (whole, *halves)], (parts, parts[::-1])
        line = f"{path.name}, {axis}: trusted in the whole and its halves: {trust}"
        if len(responses := [fit.response for half in halves if (fit := half[axis].fit)]) == 2:
            figures = np.array([(each.gain, each.lag + each.delay) for each in responses])
            line += "; they differ by {:.0%} and {:.0%}".format(*figures.max(0) / figures.min(0) - 1)
            ours = [predict(each, number, *logs) for each, logs in zip(responses, orders, strict=True)]
            line += f"; errors ahead {[round(each.error_share, 2) for each in ours if each]}"
        plain = [extrapolated(functools.partial(_command, number), number, *logs, PLAIN) for logs in orders]
        print(f"{line}; of a plain fit {[round(each.error_share, 2) for each in plain if each]}", flush=True)


def _command(axis: int, stretch: Stretch) -> Floats:
    return stretch.commands[:, axis]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("logs", type=Path, nargs="*")
    parser.add_argument("--vehicles", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for path in options.logs:
        real(path)
    if options.vehicles:
        with tempfile.TemporaryDirectory() as folder:
            simulated(options.vehicles, options.seed, Path(folder))


if __name__ == "__main__":
    main()
