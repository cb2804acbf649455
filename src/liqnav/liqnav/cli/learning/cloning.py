"""The model and the data that `train --data` and `tune` are given."""

from argparse import Namespace
from typing import TYPE_CHECKING

from liqnav.cli.learning import QUICK_FRAMES
from liqnav.dataset import Dataset
from liqnav_core.errors import InputError
from liqnav_core.settings import override, read_yaml
from liqnav_policy.paper_models import MODELS, SCHEDULE_SETTINGS, Model

if TYPE_CHECKING:
    from liqnav.training.cloning.lessons import Lessons


def chosen_model(arguments: Namespace) -> Model:
    changes = read_yaml(arguments.config) if arguments.config else {}
    name = arguments.model or changes.get("name", "liquid")
    if changes.get("name", name) != name:
        raise InputError(f"{arguments.config}: is for the model {changes['name']}, not {name}")
    return override(MODELS.get(str(name), MODELS["liquid"]), changes, str(arguments.config))


def chosen_frames(arguments: Namespace) -> int | None:
    """Of the quick schedule, or None for the paper's."""
    from liqnav.training.cloning.run import was_begun_on_papers_schedule

    config = read_yaml(arguments.config) if arguments.config else {}
    given = {"--schedule paper": arguments.schedule == "paper", "--epochs": arguments.epochs}
    given |= {"--frozen-eye": arguments.frozen_eye} | {f"{key} in --config": key in config for key in SCHEDULE_SETTINGS}
    papers = next((name for name, is_given in given.items() if is_given), None)
    if arguments.schedule == "quick" or arguments.frames:
        if papers:
            raise InputError(f"{papers} does not go with the quick schedule, or its --frames")
    elif papers or (not arguments.restart and was_begun_on_papers_schedule(arguments.out)):
        return None
    return int(arguments.frames or QUICK_FRAMES)


def chosen_lessons(arguments: Namespace, model: Model) -> "Lessons":
    if arguments.frozen_eye and len(arguments.data) > 1:
        raise InputError("--frozen-eye takes one data set, in whose folder it keeps the encoder")
    sets = [Dataset(folder) for folder in dict.fromkeys(arguments.data)]
    from liqnav.training.cloning import frozen_encoder
    from liqnav.training.cloning.lessons import Lessons, check_match

    for data in sets:
        check_match(data, model)
    if arguments.frozen_eye:
        return frozen_encoder.seen_through(frozen_encoder.kept_encoder(sets[0]), sets[0])
    return Lessons.end_to_end(*sets)
