"""liqnav train-rate"""

import logging
import time
from argparse import Namespace

from liqnav.cli.result import Result
from liqnav.reports.folder import write_folder
from liqnav.reports.rate_plots import flights_figure
from liqnav.reports.tables import markdown_table, rate_cells
from liqnav.training.rates.comparison import TEST_SEED, compare, tuned_pid
from liqnav.training.rates.recorded_sticks import read_sticks
from liqnav.training.rates.training import plot_path, train_into
from liqnav_adapt.flight import Controller
from liqnav_adapt.measures import mean_reward
from liqnav_adapt.plant import RatePlant
from liqnav_adapt.rate_training import load_rate_recipe
from liqnav_core.errors import InputError
from liqnav_core.settings import override
from liqnav_sim.vehicle.airframe import load_airframe

REWARD_FLIGHTS = 4  # for each flight of a trial

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> Result:
    out, airframe = arguments.out, load_airframe(arguments.airframe)
    recipe = override(load_rate_recipe(*filter(None, [arguments.config])), {"steps": arguments.steps}, "options")
    sticks = read_sticks(arguments.sticks) if arguments.sticks else None
    if out.suffix != ".npz":
        raise InputError(f"{out}: a rate controller's name must end in .npz")

    started = time.monotonic()
    learned, file, problem = train_into(out, airframe, recipe, arguments.seed, arguments.restart)
    seconds, plant, plot = time.monotonic() - started, RatePlant(airframe), plot_path(file)
    pid = tuned_pid(airframe, plant.gap, arguments.pid_generations)
    controllers: dict[str, Controller] = {"learned": learned, "pid": pid}
    trials = compare(plant, controllers, arguments.flights, sticks)
    write_folder(plot.parent, {plot.name: flights_figure(trials)})
    scores = {
        name: {"reward": mean_reward(plant, controller, REWARD_FLIGHTS * arguments.flights, TEST_SEED)}
        | trials[name].measures
        for name, controller in controllers.items()
    }
    data = {
        "controller": str(file.absolute()),
        "plot": str(plot.absolute()),
        "seed": arguments.seed,
        "seconds": seconds,
    }
    data |= scores | {"pid_gains": pid.table(), "problem": problem}
    table = markdown_table([{"Controller": name} | rate_cells(measures) for name, measures in scores.items()])
    if problem:
        logger.error(
            "%s is not written: the controller cannot fly, as %s. Try more --steps, or another --seed", out, problem
        )
    return Result(data, f"{table}\ntrained in {seconds:.0f} s; wrote {file} and {plot}", int(bool(problem)))
