"""Writes a flight's report, and says how it ended."""

from argparse import Namespace
from pathlib import Path

from liqnav.cli.flights.settings import chosen_limits
from liqnav.cli.result import Result
from liqnav.flight import FlightLog, guard_for
from liqnav.reports.flight_report import write_report
from liqnav.reports.video import DEFAULT_SIZE
from liqnav_core.observation import DEPTH, IMAGE
from liqnav_policy.interface import BasePolicy
from liqnav_sim.tasks.episodes import EpisodeState
from liqnav_sim.world import World


def video_size(arguments: Namespace) -> tuple[int, int]:
    width, height = arguments.video_size or DEFAULT_SIZE
    return width, height


def flight_result(arguments: Namespace, out: Path, world: World, log: FlightLog, policy: BasePolicy | None) -> Result:
    picture = DEPTH if policy and DEPTH in policy.inputs and IMAGE not in policy.inputs else IMAGE
    flown_by = policy.name if policy else "expert" if arguments.expert else arguments.policy
    stops = guard_for(world, policy, chosen_limits(arguments, policy, world.settings)).obstacle_stop
    details = {"policy": flown_by, "ros": arguments.ros, "obstacle_stop": stops}
    summary = write_report(out, world, log, video_size(arguments), picture, **details)
    lines = [log.describe(), *(f"{name:8} {value:.4g}" for name, value in log.episode.metrics.items())]
    lines += ["the obstacle stop was on"] * bool(stops) + [*filter(None, [world.scene.scale_guess])]
    if log.episode.state is EpisodeState.OUT_OF_ROOM:
        area = world.scene.free_space.area
        lines.append(f"the scene's open area is {area:.0f} square metres; if that is wrong, check --up and its scale")
    return Result(summary, "\n".join(lines + [f"{kind:8} {path}" for kind, path in summary["files"].items()]))
