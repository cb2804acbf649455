"""liqnav adapt"""

import logging
import time
from argparse import Namespace
from pathlib import Path

from liqnav.cli.control.adapt_vehicle import adapt_vehicle
from liqnav.cli.result import Result
from liqnav.reports.folder import check_folder, write_folder
from liqnav.reports.rate_plots import flights_figure, progress_figure
from liqnav.reports.tables import markdown_table, rate_cells
from liqnav.training.rates.adaptation import Step, adapt_in_simulation, first_to_fly
from liqnav.training.rates.comparison import CANNOT_FLY, compare, tuned_pid, why_unflyable
from liqnav.training.rates.recorded_sticks import read_sticks
from liqnav_adapt.controller import SHIPPED_CONTROLLER, RateController
from liqnav_adapt.flight import Controller
from liqnav_adapt.settings import AdaptSettings, adapt_settings
from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output
from liqnav_core.gap import Gap
from liqnav_core.progress import progress_bar
from liqnav_core.settings import override
from liqnav_sim.vehicle.bullet_plant import BulletPlant
from liqnav_sim.vehicle.gap import load_gap

SUMMARY_VERSION = 1
FILES = {"controller": "controller.npz", "flights": "flights.png", "steps": "steps.png", "summary": "summary.json"}
CHECKPOINT = "checkpoint.npz"

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> Result:
    started, out, source = time.monotonic(), arguments.out, arguments.controller or SHIPPED_CONTROLLER
    settings = adapt_settings(arguments.method, *filter(None, [arguments.config]))
    settings = override(settings, {"steps": arguments.steps}, "options")
    original, sticks = RateController.load(source), read_sticks(arguments.sticks) if arguments.sticks else None
    if arguments.port is not None:
        return adapt_vehicle(original, settings, sticks, arguments)
    if arguments.key or arguments.restart:
        raise InputError("--key and --restart need --port")
    gap = load_gap(*filter(None, [arguments.gap]))
    target = BulletPlant(original.airframe, gap)
    check_folder(out, [*FILES.values(), CHECKPOINT, f"{CANNOT_FLY}/{FILES['controller']}"])
    if source.resolve() == (out / FILES["controller"]).resolve():
        raise InputError(f"{source}: the adapted controller would replace it; choose another --out")

    steps = naive_steps = _adapt(arguments.method, original, gap, settings, arguments, out / CHECKPOINT)
    if arguments.method != "naive":
        flying = settings.model_dump(include={"steps", "transitions", "exploration"})
        naive_steps = _adapt("naive", original, gap, override(adapt_settings("naive"), flying), arguments)
    last, fit = steps[-1], steps[-1].fit
    after = last.flying if isinstance(last.flying, RateController) else last.incumbent
    tuning = arguments.pid_generations, settings.motor_threshold
    pid = tuned_pid(original.airframe, gap, *tuning)
    controllers: dict[str, Controller] = {"before": first_to_fly(original, settings), "after": after, "pid": pid}
    if fit:
        controllers["pid_fitted"] = tuned_pid(original.airframe, fit.gap, *tuning)
    controllers |= {"original": original, "naive": naive_steps[-1].incumbent}
    trials = compare(target, controllers, arguments.flights, sticks)
    problem = why_unflyable(trials["after"].gentle, trials["after"].aggressive)
    folder, accepted = out / CANNOT_FLY if problem else out, sum(step.objection is None for step in steps)

    records = {arguments.method: [step.record() for step in steps], "naive": [step.record() for step in naive_steps]}
    summary = {
        "version": SUMMARY_VERSION,
        "airframe": original.airframe.name,
        "method": arguments.method,
        "seed": arguments.seed,
        **{name: trial.measures for name, trial in trials.items()},
        "steps": records[arguments.method],
        "settings": settings.model_dump(mode="json"),
        "gap": gap.model_dump(mode="json"),
        "fitted_gap": fit.gap.model_dump(mode="json") if fit else None,
        "problem": problem,
        "pid_gains": pid.table(),
        "seconds": time.monotonic() - started,
        "files": {kind: str((folder / name).absolute()) for kind, name in FILES.items()},
    }
    starts = {arguments.method: summary["before"], "naive": summary["original"]}
    curves = progress_figure(summary["pid"], {name: (starts[name], [run]) for name, run in records.items()})
    write_folder(folder, dict(zip(FILES.values(), (after.save, flights_figure(trials), curves, summary), strict=True)))
    if accepted:  # or it is another run's
        (out / CHECKPOINT).unlink(missing_ok=True)

    table = markdown_table([{"Controller": name} | rate_cells(trial.measures) for name, trial in trials.items()])
    if problem:
        logger.error(
            "%s is not written: the controller cannot fly across this gap, as %s", out / FILES["controller"], problem
        )
    text = f"{table}\n{accepted} of {len(steps)} candidates flew; the controller and plots are in {folder}"
    return Result(summary, text, int(bool(problem)))


def _adapt(
    method: str,
    controller: RateController,
    gap: Gap,
    settings: AdaptSettings,
    arguments: Namespace,
    checkpoint: Path | None = None,
) -> list[Step]:
    steps: list[Step] = []
    with progress_bar(f"adapting ({method})", settings.steps, "step") as progress:
        for step in adapt_in_simulation(controller, gap, settings, arguments.seed, arguments.flights):
            if checkpoint and step.objection is None:
                with atomic_output(checkpoint, keep=all(earlier.objection for earlier in steps)) as partial:
                    step.incumbent.save(partial)
            steps.append(step)
            progress.set_postfix_str(f"MAE {step.score.mae:.2f}°/s", refresh=False)
            progress.update()
    if all(step.objection for step in steps):
        logger.warning("no %s candidate flew; the last because %s", method, steps[-1].objection)
    return steps
