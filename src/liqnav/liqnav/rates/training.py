"""Trains a rate controller into a file, with progress and a checkpoint to resume from."""

import logging
import time
from pathlib import Path

from liqnav_adapt.controller import RateController
from liqnav_adapt.learn import Agent, load, save
from liqnav_adapt.rate_training import RateRecipe, train_rate_controller, training_notes
from liqnav_core.airframe import Airframe
from liqnav_core.errors import InputError
from liqnav_core.files import check_writable
from liqnav_core.progress import progress_bar

CHECKPOINT_INTERVAL = 5.0  # s

logger = logging.getLogger(__name__)


def train_into(out: Path, airframe: Airframe, recipe: RateRecipe, seed: int, restart: bool = False) -> RateController:
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    for path in (out, checkpoint):
        check_writable(path)
    wanted = training_notes(airframe, recipe, seed)
    resumed = _resume(checkpoint, wanted) if checkpoint.exists() and not restart else None
    saved_at = time.monotonic()
    with progress_bar("training", recipe.steps, "step", resumed.notes["steps"] if resumed else 0) as progress:

        def watch(agent: Agent, steps: int) -> None:
            nonlocal saved_at
            progress.update(steps - progress.n)
            if time.monotonic() - saved_at >= CHECKPOINT_INTERVAL:
                save(agent, checkpoint)
                saved_at = time.monotonic()

        controller = RateController.of(train_rate_controller(airframe, recipe, seed, watch, resumed))
    controller.save(out)
    checkpoint.unlink(missing_ok=True)
    return controller


def _resume(checkpoint: Path, wanted: dict[str, object]) -> Agent:
    try:
        agent = load(checkpoint)
        if changed := [key for key, value in wanted.items() if agent.notes.get(key) != value]:
            raise InputError(f"{checkpoint}: was trained with a different {' and '.join(changed)}")
    except InputError as error:
        raise InputError(f"{error}; pass --restart to train afresh, or choose another --out") from error
    logger.info("resuming from %s, after step %d", checkpoint, agent.notes["steps"])
    return agent
