"""liqnav saliency"""

import math
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from liqnav.cli.flights import SALIENCY_TARGETS
from liqnav.cli.flights.settings import chosen_limits, chosen_policy, make_ready, world_settings
from liqnav.cli.result import Result
from liqnav.evaluation.saliency import Given, picture_of, saliency, shown_size, side_by_side
from liqnav.flight import fly
from liqnav.reports.flight_report import described
from liqnav.reports.pictures import check_picture_output, write_pictures
from liqnav_core.geometry import Pixels
from liqnav_core.observation import Observation
from liqnav_core.progress import progress_bar
from liqnav_policy.interface import Action, BasePolicy
from liqnav_sim.world import World

MOST_FRAMES = 600
SPEED_UP = 2


class _Watched(BasePolicy):
    """Keeps evenly spaced steps, thinning them whenever they grow too many."""

    def __init__(self, policy: BasePolicy) -> None:
        self._policy, self.name, self.inputs, self.declared = policy, policy.name, policy.inputs, policy.declared
        self.kept: list[Given] = []
        self._count, self._every = 0, 1

    def initial_state(self) -> Any:
        return self._policy.initial_state()

    def step(self, observation: Observation, state: Any) -> Action:
        if self._count % self._every == 0:
            self.kept.append(Given(observation, state))
        if len(self.kept) > MOST_FRAMES:
            self.kept, self._every = self.kept[::2], 2 * self._every
        self._count += 1
        return self._policy.step(observation, state)


def run(arguments: Namespace) -> Result:
    sim = world_settings(arguments, targets=SALIENCY_TARGETS)
    policy = chosen_policy(arguments, sim)
    assert policy
    check_picture_output(arguments.out, (2, 2), MOST_FRAMES)
    name, limits, world, watched = (
        picture_of(policy),
        chosen_limits(arguments, policy, sim),
        World(sim),
        _Watched(policy),
    )
    log = fly(world, watched, make_ready(world, policy, limits))
    steps = watched.kept

    def frames() -> Iterator[Pixels]:
        with progress_bar("saliency", len(steps), "frame") as bar:
            for step in steps:
                yield side_by_side(step.observation[name], saliency(policy, step))
                bar.update()

    fps, size = min(math.ceil(SPEED_UP * len(steps) / log.times[-1]), 60), shown_size(steps[0].observation[name])
    files = write_pictures(arguments.out, frames(), size, len(steps), fps, keep=True)
    data = {"files": [str(file.absolute()) for file in files], "frames": len(steps), "passed": log.passed}
    return Result(described(world) | data, f"{log.describe()}; wrote {files[0]}")
