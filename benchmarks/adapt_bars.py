"""Adapts to random rough racers over the serial link, and scores the result on each true plant beside tuned PIDs.

python benchmarks/adapt_bars.py OUT [--vehicles 20] [--first 200] [--at-once 2] [--from-log]

Each racer flies our firmware in real time, while `liqnav adapt --port` runs as a user would run it. With `--from-log`,
it first flies a blackbox log, and the airframe and the controller come from `identify` and `train-rate`.
"""

import argparse
import itertools
import json
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import jax
import numpy as np

import liqnav
from liqnav.training.rates.hover import stirred_sticks
from liqnav_adapt.controller import RateController
from liqnav_adapt.fleet import Draws, Flyer
from liqnav_adapt.flight import Flight, fly
from liqnav_adapt.live.journal import LOG, RESULT, read_log
from liqnav_adapt.measures import LEAD_IN, TICKS, Score, score
from liqnav_adapt.pid import Pid
from liqnav_adapt.settings import adapt_settings
from liqnav_adapt.sticks import AGGRESSIVE, GENTLE, TRAINING, draw_sticks
from liqnav_adapt.tuning import GENERATIONS, on_plant, tune_pid
from liqnav_core.airframe import Airframe
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.key import create_key
from liqnav_sim.vehicle.airframe import load_airframe
from rough_racers import HOVER_THROTTLE, Racer, RacerPlant, fly_racer

FLIGHTS, LOG_SECONDS, MOST_SECONDS = 32, 40, 600
TUMBLING = 300.0  # °/s off the stick, under gentle sticks
RUN = "run-001"
ROWS = ("before", "after", "pid", "pid_fitted")
RACER = load_airframe("racer")


def command(*words: object) -> list[str]:
    return [sys.executable, "-m", "liqnav", *map(str, words), "--json"]


def from_log(racer: Racer, folder: Path) -> tuple[Path, Path]:
    """The airframe and the controller. The log is of the racer's own PID, as the Blackbox Explorer would export it."""
    sticks = draw_sticks(LOG_SECONDS * RATE_LOOP_HZ, [TRAINING], np.random.default_rng(0))
    write_log(log := folder / "log.csv", fly(RacerPlant(racer, RACER), Pid.fallback(RACER), sticks, 0))
    airframe, controller = folder / "mine.yaml", folder / "mine.npz"
    for words in (
        ("identify", log, "--mass", RACER.mass, "--size", 0.213, "-o", airframe),
        ("train-rate", "--airframe", airframe, "-o", controller, "--flights", 2, "--pid-generations", 1),
    ):
        subprocess.run(command(*words), check=True, stdout=subprocess.DEVNULL, cwd=folder)
    return airframe, controller


def write_log(path: Path, flight: Flight) -> None:
    names = [f"{name}[{n}]" for name, count in (("gyroADC", 3), ("setpoint", 3), ("motor", 4)) for n in range(count)]
    columns = flight.gyro[:, 0], flight.setpoints[:, 0], 48 + 1999 * flight.motor_commands[:, 0]
    rows = np.column_stack([np.arange(len(flight.gyro)) * 1e6 / RATE_LOOP_HZ, *columns]).round()
    header = '"motorOutput","48,2047"\n' + ",".join(["loopIteration", "time", *names])
    np.savetxt(path, np.column_stack([np.arange(len(rows)), rows]), "%d", ",", header=header, comments="")


def over_the_link(plant: RacerPlant, airframe: str | Path, more: list[object], folder: Path) -> tuple[float, float]:
    """The seconds until `adapt` ends its run, and the worst error in the air. Its report is not waited for."""
    rng, port, key = np.random.default_rng(1), folder / "port", folder / "key"
    create_key(key)
    plant.reset(1, rng)
    with liqnav.SimulatedBoard(airframe, port, key) as board:
        adapting = subprocess.Popen(command("adapt", "--port", port, "--key", key, "-o", folder, *more))
        began, worst = time.monotonic(), 0.0
        for tick, stick in enumerate(itertools.islice(stirred_sticks(rng), MOST_SECONDS * RATE_LOOP_HZ)):
            plant.step(board.tick(stick, plant.gyro[0], HOVER_THROTTLE)[None])
            worst = max(worst, *np.abs(plant.rates[0] - stick))
            time.sleep(max(began + tick / RATE_LOOP_HZ - time.monotonic(), 0))
            if tick % RATE_LOOP_HZ == 0 and (adapting.poll() is not None or has_finished(folder / RUN)):
                break
        adapting.kill()
        adapting.wait()
    return time.monotonic() - began, worst


def has_finished(run: Path) -> bool:
    return (run / LOG).exists() and read_log(run).finished


def scored(racer: Racer, age: float, controller: Flyer) -> Score:
    rng = np.random.default_rng(2)
    draws = Draws.of(draw_sticks(LEAD_IN + TICKS, np.repeat([GENTLE, AGGRESSIVE], FLIGHTS), rng), 4, rng)
    flown = fly_racer(racer, age, HOVER_THROTTLE, controller, draws)
    kinds = (
        jax.tree.map(lambda values, own=own: np.asarray(values)[LEAD_IN:, own], flown)
        for own in (slice(FLIGHTS), slice(FLIGHTS, None))
    )
    return score(next(kinds), next(kinds), RACER.motor)


def vehicle(options: argparse.Namespace, seed: int) -> dict[str, Any]:
    (folder := options.out / f"racer-{seed}").mkdir(parents=True, exist_ok=True)
    if (done := folder / "scores.json").exists():
        return dict(json.loads(done.read_text()))
    racer, threshold = Racer.drawn(seed), adapt_settings().motor_threshold
    name, original = from_log(racer, folder) if options.from_log else ("racer", None)
    airframe: Airframe = load_airframe(name)
    plant = RacerPlant(racer, RACER)
    seconds, worst = over_the_link(plant, name, ["--controller", original] if original else [], folder)
    truth, steps = jax.tree_util.Partial(fly_racer, racer, plant.age, HOVER_THROTTLE), read_log(folder / RUN).steps
    controllers: dict[str, Flyer] = {"before": Pid.fallback(airframe)}
    result = folder / RUN / RESULT
    controllers["after"] = RateController.load(result).network() if result.exists() else controllers["before"]
    controllers["pid"] = tune_pid(RACER, truth, threshold, 2 * GENERATIONS)
    if fitted := next((step.fitted_gap for step in reversed(steps) if step.fitted_gap), None):
        controllers["pid_fitted"] = tune_pid(airframe, on_plant(airframe, fitted), threshold)
    record: dict[str, Any] = {label: scored(racer, plant.age, each) for label, each in controllers.items()}
    record |= {"seed": seed, "seconds": seconds, "worst": worst, "fates": [step.fate for step in steps]}
    done.write_text(json.dumps(record))
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=lambda name: Path(name).absolute())
    parser.add_argument("--vehicles", type=int, default=20)
    parser.add_argument("--first", type=int, default=200, help="the first seed; the defaults were tuned on lower ones")
    parser.add_argument("--at-once", type=int, default=2)
    parser.add_argument("--from-log", action="store_true")
    options, records = parser.parse_args(), []
    with ProcessPoolExecutor(options.at_once, get_context("spawn")) as pool:
        for record in pool.map(partial(vehicle, options), range(options.first, options.first + options.vehicles)):
            records.append(record)
            ratios, fates = np.divide(record["after"], record["pid"]).round(3), record["fates"]
            flown = f"{fates.count('confirmed')} graphs flown, {fates.count('reverted')} reverted"
            print(f"racer {record['seed']}: {ratios} of the PID's; {record['seconds']:.0f} s, {flown}", flush=True)
    report(records)


def report(records: list[dict[str, Any]]) -> None:
    scores = {name: np.array([each.get(name, [np.nan] * 4) for each in records]) for name in records[0] if name in ROWS}
    for name, values in scores.items():
        ratios = values / scores["pid"]
        medians = "{:.2f} and {:.1f}°/s, Sm {:.2f}, {:.1f} W".format(*np.nanmedian(values, 0) * (1, 1, 1e4, 1))
        within = (ratios <= (1.25, 1.25, 1, 1)).all(axis=1).sum()
        shares = f"ratios {np.nanmedian(ratios, 0).round(2)}, worst {np.nanmax(ratios, 0).round(3)}"
        print(f"{name}: {medians}; {shares}; {within} meet the bar")
    worse = (scores["after"] > scores["before"])[:, :2].any(axis=1).sum()
    worst, seconds = ([each[key] for each in records] for key in ("worst", "seconds"))
    tumbled = f"{np.greater(worst, TUMBLING).sum()} tumbled (worst {max(worst):.0f}°/s off the stick)"
    print(f"of {len(records)}: {worse} ended with more error, {tumbled}; the longest took {max(seconds):.0f} s")


if __name__ == "__main__":
    main()
