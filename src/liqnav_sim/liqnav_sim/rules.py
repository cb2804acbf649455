"""What a task is: an expert, a judge, and optionally its own targets and layout. docs/own-task.md shows how."""

import functools
import runpy
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_sim.course import Layout
from liqnav_sim.expert import expert_commands
from liqnav_sim.judge import Judge, Outcome, Situation
from liqnav_sim.scenes.targets import Colour
from liqnav_sim.splats.cloud import Splats

__all__ = ["Colour", "Layout", "Outcome", "Referee", "Rules", "Situation", "load_rules"]


class Referee(Protocol):
    """Judges one checkpoint."""

    def update(self, now: Situation) -> Outcome: ...


@dataclass(frozen=True)
class Rules:
    """`turn` is +1 at a red target and -1 at a blue one."""

    expert: Callable[[Floats, int], ArrayLike]  # the target's (forward, left, up) offset and turn, to a command
    judge: Callable[[int], Referee]  # turn, to a new judge
    marker: Callable[[Colour], Splats] | None = None  # centred on the origin, approached along +x; None is the ball
    layout: Layout = field(default_factory=Layout)


BALLS = Rules(expert_commands, Judge)


@functools.cache
def load_rules(file: str = "") -> Rules:
    """The `RULES` of a Python file, which is run. With no file, the built-in task's."""
    if not file:
        return BALLS
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{file}: no such task file")
    with _blamed_on(path):
        rules = runpy.run_path(str(path)).get("RULES")
        if not isinstance(rules, Rules):
            raise InputError(f"{file}: a task file must set RULES to a liqnav_sim.rules.Rules")
        for colour in Colour:
            command = np.asarray(rules.expert(np.array([1.0, 0.0, 0.0]), colour.turn), float)
            if command.shape != (4,) or not np.isfinite(command).all():
                raise InputError(f"{file}: the expert must return four finite numbers, not {command.tolist()}")
            outcome = rules.judge(colour.turn).update(Situation(0.0, 1.0, 0.0, True, 0.0, 0.0, False, (-1.0, 0.0, 0.0)))
            if not isinstance(outcome, Outcome):
                raise InputError(f"{file}: the judge's update must return an Outcome, not {outcome!r}")
            if rules.marker and not isinstance(rules.marker(colour), Splats):
                raise InputError(f"{file}: the marker must return Splats")
    return rules


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the user's code may raise anything
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise InputError(f"{path}: {f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {error}") from error
