"""liqnav eval"""

from argparse import Namespace
from pathlib import Path
from typing import Any

from liqnav.cli.flights.settings import chosen_limits, chosen_policy, make_ready, world_settings
from liqnav.cli.result import Result
from liqnav.evaluation.runs import Evaluation, evaluate_on
from liqnav.flight import for_scoring
from liqnav.jobs.workers import Workers
from liqnav.jobs.worlds import shared_world
from liqnav.reports.flight_report import described
from liqnav_core.errors import InputError
from liqnav_core.settings import override
from liqnav_sim.world import World


def run(arguments: Namespace) -> Result:
    sim = world_settings(arguments)
    policy, workers = chosen_policy(arguments, sim), Workers(arguments.workers, arguments.ray)
    if not (arguments.task or sim.task_file):
        raise InputError("give --task, or a --task-file")
    if workers.shares_out(arguments.runs):
        sim = override(sim, {"threads": sim.threads or 1})
    limits, world = for_scoring(chosen_limits(arguments, policy, sim)), shared_world(sim)
    world.episodes.check_has_an_end()
    world.reset(sim.seed)
    guard = make_ready(world, policy, limits)
    score = evaluate_on(workers, Evaluation(sim, Path(policy.name) if policy else None, guard), arguments.runs)
    flown_by = {"policy": policy.name if policy else "expert", "obstacle_stop": guard.obstacle_stop}
    summary = described(world) | flown_by | score
    del summary["run"]
    return Result(summary, score_text(world, score) + "\nthe obstacle stop was on" * bool(guard.obstacle_stop))


def score_text(world: World, score: dict[str, Any]) -> str:
    (low, high), has_targets = score["mean_length_ci95"], bool(score["by_colour"])
    tallies, unit = {"all": score, **score["by_colour"]}, "checkpoints" if has_targets else "runs"
    lines = [
        f"{world.episodes.name} in {world.scene.name}: "
        f"{score['completed']} of {score['runs']} runs completed [95% intervals]",
        *(_tally_line(name, tally, unit) for name, tally in tallies.items()),
        *[f"mean length {score['mean_length']:.2f} of {world.task.length} [{low:.2f}, {high:.2f}]"] * has_targets,
        *(f"mean {name.removeprefix('mean_')} {value:.4g}" for name, value in score["metrics"].items()),
        *(_failure_line(reason, count, score["outcomes"]) for reason, count in score["failure_reasons"].items()),
    ]
    if score["out_of_room"]:
        lines.append(f"runs cut short for lack of room, which also shortens the mean: {score['out_of_room']}")
    if score["pass_rate"] is None:
        lines.append("no run finished, so there is no pass rate; check the scene's scale, or ask for fewer targets")
    return "\n".join([*lines, *filter(None, [world.scene.scale_guess])])


def _failure_line(reason: str, count: int, outcomes: list[str]) -> str:
    return f"failed: {reason.replace('_', ' ')} {count}, first in run {outcomes.index(reason)}"


def _tally_line(name: str, tally: dict[str, Any], unit: str) -> str:
    line = f"{name:5}{tally['passed']:5} passed{tally['failed']:5} failed"
    if tally["pass_rate"] is None:
        return line
    low, high = tally["pass_rate_ci95"]
    rate = min(tally["pass_rate"], 0.999) if tally["failed"] else 1.0  # a failure is never rounded away
    return f"{line}  {rate:6.1%} of {unit} [{low:.1%}, {high:.1%}]"
