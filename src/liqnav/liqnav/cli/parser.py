"""The command line. Only the options of the command that was named are built, so that --help is quick."""

import argparse
import pkgutil
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from liqnav import __version__
from liqnav.cli.options import JSON_HELP
from liqnav_core.errors import InputError

# Each command's module in liqnav.cli, and its summary. Its options are NAME_options, in the package of that module.
COMMANDS = {
    "fly": ("flights.fly", "fly one run; write a video, a plot, its time series and a summary"),
    "eval": ("flights.evaluate", "score a policy over many runs of a task"),
    "rehearse": ("flights.rehearse", "try each in-air fault under an autopilot's own code, and print a table"),
    "saliency": ("flights.saliency", "fly, and make a video of where the policy looks"),
    "render": ("scenes.render", "draw a scene from given poses"),
    "scene": ("scenes.info", "describe, import, capture, export or view a scene"),
    "collect": ("learning.collect", "fly an expert, and store its flights as a data set"),
    "train": ("learning.train", "train a policy from nothing, or by the paper's recipe"),
    "tune": ("learning.tune", "search for the hyperparameters of one of the paper's models"),
    "compare": ("learning.compare", "run a comparison of the liquid-network paper"),
    "identify": ("control.identify", "find how a vehicle answers its motors from a flight log, and write its airframe"),
    "train-rate": ("control.train_rate", "train a rate controller for an airframe, and compare it with a PID"),
    "adapt": ("control.adapt", "adapt a rate controller across a reality gap, and report before and after"),
    "experiment": ("control.experiment", "run an anchored-learning experiment; write a table and a plot"),
    "graph": ("control.graph", "run, export, push or roll back a flight controller's graph"),
    "vehicle": ("control.vehicle", "simulate a hovering vehicle whose firmware has a serial port"),
    "key": ("control.key", "make the key that signs your uploads"),
    "firmware-config": ("control.firmware_config", "write a C header with an airframe's PID and your key"),
    "bag": ("bags.info", "record, play, inspect, replay or convert a ROS 2 bag"),
    "examples": ("tools.examples", "write the example programs into a folder"),
    "bench": ("tools.bench", "measure each speed beside its baseline"),
    "doctor": ("tools.doctor", "report what is installed and active"),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Its `module` has the `run` function of the command."""
    parser = _Parser(prog="liqnav", description="Teach a drone to fly by sight in a Gaussian-splat twin.")
    parser.add_argument("--version", action="version", version=f"liqnav {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            add_options(command, name)
    return parser.parse_args(
        list(_with_plain_values(argv)), argparse.Namespace(command_line=shlex.join(["liqnav", *argv]))
    )


def add_options(parser: argparse.ArgumentParser, name: str) -> None:
    module = f"liqnav.cli.{COMMANDS[name][0]}"
    parser.set_defaults(module=module)
    pkgutil.resolve_name(f"{module.rpartition('.')[0]}:{name.replace('-', '_')}_options")(parser)
    parser.add_argument("--json", action="store_true", help=JSON_HELP)


def _with_plain_values(argv: Sequence[str]) -> Iterator[str]:
    """argparse would take the values in `--up -y` and `--pose -1e-3 ...` for options."""
    words = list(argv)
    while words:
        word = words.pop(0)
        if word in ("--up", "--up-near") and words and re.fullmatch(r"-[xyzXYZ]", words[0]):
            word += f"={words.pop(0)}"
        yield f" {word}" if re.fullmatch(r"-(\d+\.|[\d.]+[eE][-+]?\d+)", word) else word
