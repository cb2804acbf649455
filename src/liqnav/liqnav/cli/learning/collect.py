"""liqnav collect"""

from argparse import Namespace
from pathlib import Path

from liqnav.cli.flights.settings import world_settings
from liqnav.cli.result import Result
from liqnav.dataset import INDEX_FILE, read_index
from liqnav.jobs.workers import Workers
from liqnav.training.collection import Collection, Expert, collect
from liqnav_sim.rules import Rules
from liqnav_sim.tasks.loading import load_task_file


def run(arguments: Namespace) -> Result:
    sim, out = world_settings(arguments), arguments.out
    has_balls = sim.names_balls and (not sim.task_file or isinstance(load_task_file(sim.task_file), Rules))
    sim = world_settings(arguments, irregular=has_balls and sim.rate is None)
    expert: Expert = arguments.expert or (_ball_expert(out) if has_balls and not sim.task_file else "ours")
    collection = Collection(sim, expert, tuple(arguments.inputs))
    flown = collect(out, collection, arguments.episodes, Workers(arguments.workers, arguments.ray))
    files = list(out.glob("episode-*.npz"))
    size = sum(file.stat().st_size for file in files)
    data = {"folder": str(out.absolute()), "episodes": len(files), "flown": flown, "bytes": size}
    return Result(data, f"{out} holds {len(files)} episodes, {flown} of them new, in {size / 1e6:,.0f} MB")


def _ball_expert(folder: Path) -> Expert:
    """The default training needs the jostling. A data set that was begun without it goes on so."""
    begun = read_index(folder).collection if (folder / INDEX_FILE).is_file() else None
    return "paper" if begun and begun.get("expert") == "paper" else "jostled"
