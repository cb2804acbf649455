"""Many runs of a task, in this process or shared out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from liqnav.evaluation.scores import summarise
from liqnav.flight import fly_episode, for_scoring, limits_of
from liqnav.jobs.workers import Workers
from liqnav.jobs.worlds import can_fork, shared_policy, shared_world
from liqnav_core.geometry import Command
from liqnav_core.progress import progress_bar
from liqnav_core.settings import override
from liqnav_policy.interface import BasePolicy
from liqnav_policy.python_policy import as_policy
from liqnav_policy.settings import GuardSettings
from liqnav_sim.settings import SimSettings
from liqnav_sim.tasks.episodes import Episode
from liqnav_sim.world import World


class Evaluation(NamedTuple):
    """All that a worker needs to fly any of its runs."""

    sim: SimSettings
    policy: Path | None  # None flies the expert
    limits: GuardSettings | None = None

    def loaded(self) -> tuple[World, BasePolicy | None, GuardSettings | None]:
        return shared_world(self.sim), shared_policy(self.policy) if self.policy else None, self.limits

    def fly(self, number: int) -> Episode:
        return _fly_run(*self.loaded(), number)


def evaluate(world: World, policy: Any, runs: int, limits: GuardSettings | None = None) -> dict[str, Any]:
    """Flies runs 0 to `runs` − 1 of the world's seed, and returns the scores that `liqnav eval --json` prints.

    Args:
        policy: As for `fly`. None scores the task's expert.
        limits: As for `fly`, but the obstacle stop is off unless these turn it on.
    """
    episodes, length, flown = list[Episode](), world.task.length, None if policy is None else as_policy(policy)

    def show_progress(_: Command) -> None:
        if world.frame_is_due:
            bar.update(len(episodes) * length + world.episode.passed - bar.n)

    with progress_bar("flying", runs * length, "target" if world.episode.waypoints else "run") as bar:
        for number in range(runs):
            episodes.append(_fly_run(world, flown, limits, number, show_progress))
        bar.update(runs * length - bar.n)
    return summarise(episodes)


def evaluate_on(workers: Workers, evaluation: Evaluation, runs: int) -> dict[str, Any]:
    """As `evaluate`, with the same result, and the runs shared out."""
    if not workers.shares_out(runs):
        world, policy, limits = evaluation.loaded()
        return evaluate(world, policy, runs, limits)
    evaluation = evaluation._replace(sim=override(evaluation.sim, {"threads": evaluation.sim.threads or 1}))
    # A Python policy may hold torch, which does not survive a fork.
    flown, fork = {}, can_fork(evaluation.sim) and not (evaluation.policy and evaluation.policy.suffix == ".py")
    with progress_bar("flying", runs, "run") as bar:
        for number, episode in workers.run(evaluation.fly, range(runs), fork):
            flown[number] = episode
            bar.update()
    return summarise([flown[number] for number in range(runs)])


def _fly_run(
    world: World,
    policy: BasePolicy | None,
    limits: GuardSettings | None,
    number: int,
    each_tick: Callable[[Command], None] | None = None,
) -> Episode:
    world.episodes.check_has_an_end()
    world.reset(world.settings.seed, number)
    return fly_episode(world, policy, for_scoring(limits or limits_of(policy, world.settings)), each_tick)
