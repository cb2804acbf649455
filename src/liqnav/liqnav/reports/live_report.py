"""Before and after for a live run, from its log."""

import functools
import logging
from pathlib import Path
from typing import Any

from liqnav.reports.folder import write_folder
from liqnav.reports.rate_plots import flights_figure, progress_figure
from liqnav.reports.tables import markdown_table, rate_cells
from liqnav.training.rates.comparison import FLIGHTS, TEST_SEED, compare, tuned_pid
from liqnav.training.rates.recorded_sticks import RecordedSticks
from liqnav_adapt.controller import RateController
from liqnav_adapt.flight import Controller
from liqnav_adapt.live.journal import LOG, RESULT, controller_file, read_log, result_step, standing_steps
from liqnav_adapt.measures import measure
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import RatePlant
from liqnav_adapt.tuning import GENERATIONS
from liqnav_core.errors import InputError
from liqnav_core.gap import Gap
from liqnav_sim.vehicle.bullet_plant import BulletPlant

SUMMARY_VERSION = 1
FILES = {"flights": "flights.png", "steps": "steps.png", "summary": "summary.json"}

logger = logging.getLogger(__name__)


def write_live_report(
    folder: Path,
    true_gap: Gap | None = None,
    flights: int = FLIGHTS,
    pid_generations: int = GENERATIONS,
    sticks: RecordedSticks | None = None,
) -> tuple[dict[str, Any], str]:
    """The summary and a table. A real vehicle's gap is not known, so its measures are taken on the fitted plant."""
    log = read_log(folder)
    entries, load = log.steps, functools.cache(lambda step: RateController.load(controller_file(folder, step)))
    fitted = next((entry.fitted_gap for entry in reversed(entries) if entry.fitted_gap), None)
    if not (gap := true_gap or fitted):
        raise InputError(f"no plant could be fitted, so nothing was uploaded: {entries[-1].reason}; see {folder / LOG}")
    result = result_step(entries)
    shown = standing_steps(entries)[-1] if result is None else result
    airframe, flew, tuning = load(0).airframe, result is not None, (pid_generations, log.settings.motor_threshold)
    logger.info("measuring %s", controller_file(folder, shown))
    twin, first = RatePlant(airframe, gap), Pid.fallback(airframe)
    controllers: dict[str, Controller] = {
        "before": first,
        "after": load(shown),
        "pid": tuned_pid(airframe, gap, *tuning),
    }
    if true_gap and fitted:
        controllers["pid_fitted"] = tuned_pid(airframe, fitted, *tuning)
    plant = BulletPlant(airframe, gap) if true_gap else twin
    measurements = compare(plant, controllers | {"original": load(0)}, flights, sticks)

    @functools.cache
    def score(step: int | None) -> dict[str, float]:
        return measure(twin, first if step is None else load(step), flights, TEST_SEED)._asdict()

    steps = [
        entry.model_dump(mode="json", exclude={"fitted_gap"})
        | {"accepted": entry.fate not in ("rejected", "held_back", "reverted")}
        | score(result_step(entries[: step + 1]))
        for step, entry in enumerate(entries)
    ][1:]
    measured_on = "the simulated vehicle" if true_gap else "the fitted plant"
    files = FILES | {"log": LOG} | ({"controller": RESULT} if log.finished and flew else {})
    summary: dict[str, Any] = {
        "version": SUMMARY_VERSION,
        "airframe": airframe.name,
        "seed": log.seed,
        "measured_on": measured_on,
        "passed_its_trial": flew,
        **{name: measured.measures for name, measured in measurements.items()},
        "steps": steps,
        "settings": log.settings.model_dump(mode="json"),
        "fitted_gap": fitted.model_dump(mode="json") if fitted else None,
        "files": {kind: str((folder / name).absolute()) for kind, name in files.items()},
    }
    curves = progress_figure(summary["pid"], {"over the link": (summary["before"], [steps])})
    write_folder(folder, dict(zip(FILES.values(), (flights_figure(measurements), curves, summary), strict=True)))

    table = markdown_table(
        [{"Controller": name} | rate_cells(measured.measures) for name, measured in measurements.items()]
    )
    flown = sum(entry.upload_seconds is not None for entry in entries)
    reverted = sum(entry.fate == "reverted" for entry in entries)
    ending = f"The controller, the log and plots are in {folder}"
    if (own := entries[shown]).flown_error is not None:
        errors = f"{own.flown_error:.2f}°/s, where {own.predicted_error:.2f} was predicted"
        ending = f"In the air, the last graph's error by the gyro was {errors}.\n{ending}"
    if not flew:
        ending = f"None flew well, so there is no {RESULT}: {entries[shown].describe()}. The log is in {folder}"
    return summary, (
        f"{table}\nMeasured on {measured_on}. Steps: {len(steps)}; graphs flown: {flown}; reverted: {reverted}.\n"
        f"{ending}"
    )
