"""Which task the settings name."""

import functools
from pathlib import Path

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.user_code import blamed, run_file
from liqnav_sim.rules import Colour, Outcome, Rules, Situation
from liqnav_sim.settings import SimSettings
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.tasks.balls.task import BALL_RULES, Balls
from liqnav_sim.tasks.episodes import TaskKind
from liqnav_sim.tasks.free import Free
from liqnav_sim.tasks.goto import Goto
from liqnav_sim.tasks.places import Places
from liqnav_sim.tasks.task import Task

BUILT_IN: dict[str, type[Task]] = {
    "single": Balls,
    "corner": Balls,
    "pair": Balls,
    "hike": Balls,
    "free": Free,
    "goto": Goto,
    "places": Places,
}


def task_kind(settings: SimSettings, own: type[Task] | None = None) -> TaskKind:
    if own:
        if not (isinstance(own, type) and issubclass(own, Task)):
            raise InputError(f"task: must be a task's name or a subclass of liqnav.Task, not {own!r}")
        return TaskKind(own, own.__name__.lower(), own.__name__)
    if not settings.task_file:
        return TaskKind(BUILT_IN[settings.task], settings.task)
    found, source = load_task_file(settings.task_file), str(Path(settings.task_file).expanduser())
    if not isinstance(found, Rules):
        return TaskKind(found, Path(source).stem, source)
    if BUILT_IN[settings.task] is not Balls:
        raise InputError(f"{source}: RULES are for a row of targets, and the task is {settings.task}")
    return TaskKind(functools.partial(Balls, rules=found), settings.task, source)


def load_rules(file: str = "") -> Rules:
    """For work that only a row of targets can be put to."""
    if not isinstance(found := load_task_file(file) if file else BALL_RULES, Rules):
        raise InputError(f"{file}: sets TASK, and this recipe learns only RULES; train for it through Gymnasium")
    return found


@functools.cache
def load_task_file(file: str) -> Rules | type[Task]:
    """The `TASK` or the `RULES` of a Python file, which is run."""
    names = run_file(file, "task")
    task, rules = names.get("TASK"), names.get("RULES")
    if isinstance(task, type) and issubclass(task, Task):
        return task
    if not isinstance(rules, Rules):
        raise InputError(f"{file}: a task file must set TASK to a subclass of liqnav.Task, or RULES to a Rules")
    try:
        _try_out(rules)
    except Exception as error:  # the user's code may raise anything
        raise blamed(error, str(Path(file).expanduser())) from error
    return rules


def _try_out(rules: Rules) -> None:
    for colour in Colour:
        command = np.asarray(rules.expert(np.array([1.0, 0.0, 0.0]), colour.turn), float)
        if command.shape != (4,) or not np.isfinite(command).all():
            raise InputError(f"the expert must return four finite numbers, not {command.tolist()}")
        outcome = rules.judge(colour.turn).update(Situation(0.0, 1.0, 0.0, True, 0.0, 0.0, (-1.0, 0.0, 0.0)))
        if not isinstance(outcome, Outcome):
            raise InputError(f"the judge's update must return an Outcome, not {outcome!r}")
        if rules.marker and not isinstance(rules.marker(colour), Splats):
            raise InputError("the marker must return Splats")
