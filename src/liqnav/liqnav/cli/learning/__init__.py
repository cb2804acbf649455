"""Options of collect, train, tune and compare."""

import argparse
from pathlib import Path

from liqnav.cli.flags import add_flags, flagged
from liqnav.cli.flights import AUTOPILOT_FLAGS, worker_options, world_options
from liqnav.cli.options import Add, count, number, path, seed, share, whole_number
from liqnav.cli.scenes import SCENE_HELP

MODELS = ("liquid", "liquid-3hz", "liquid-9hz", "lstm", "lstm-dt")
COMPARISONS = ("hikes", "splat", "half-time", "transfer", "windows", "lstm-dt", "repeatability", "rates", "end-to-end")
QUICK_FRAMES = 200_000


def collect_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--out", type=path, default=Path("out/data"), metavar="DIR", help="default out/data")
    add("--task", choices=("goto",), help="default: one ball an episode")
    add("--episodes", type=count, default=600, metavar="N", help="for balls, half red and half blue (default 600)")
    add(
        "--expert",
        choices=("paper", "jostled", "ours"),
        help="jostled is the paper's, pushed about (default jostled for balls, and else the task's own)",
    )
    add(
        "--inputs",
        nargs="+",
        default=[],
        metavar="NAME",
        help="what to store (default: all, but an ideal camera's depth only for goto)",
    )
    world_options(parser, without=("task", "targets", "run", *AUTOPILOT_FLAGS))
    worker_options(parser)
    parser.epilog = "For balls, frames come at irregular intervals unless --rate is given."


def train_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", choices=("balls", "goto", "places"), default="balls", help="default balls: a row of targets")
    add("-o", "--out", type=path, metavar="FILE", help="default out/liquid.onnx, out/goto.onnx or out/places.onnx")
    add(
        "--minutes",
        type=number(0, 1e6),
        help="for goto and places, plan the training to fit; with --data, stop after this long",
    )
    add_flags(add, "train", flagged("train", disturbance=False))
    add(
        "--scene",
        action="append",
        default=[],
        help="train in this scene too; may be repeated. For places, the one scene",
    )
    add("--airframe", action="append", default=[], help="train for this airframe too; may be repeated")
    add("--config", type=path, metavar="FILE", help="YAML that changes the task's config/train*.yaml, or a --model")
    add(
        "--eye",
        dest="encoder",
        type=path,
        metavar="CHECKPOINT",
        help="take the encoder of that run, and train only the CfC",
    )
    add("--restart", action="store_true", help="train afresh; the checkpoint beside the output is moved aside")
    add("--threads", type=count, metavar="N", help="default: one for each core")
    add = parser.add_argument_group("disturbances", "The most that training meets.").add_argument
    add_flags(add, "train", flagged("train", disturbance=True))
    paper = parser.add_argument_group(
        "the paper's recipe", "Behaviour cloning from a data set, instead of liqnav's own."
    )
    _cloning_options(paper.add_argument, required=False)
    add = paper.add_argument
    add(
        "--schedule",
        choices=("quick", "paper"),
        help="default quick, unless --epochs, --frozen-eye, --config or the checkpoint belongs to the paper's",
    )
    add("--frames", type=count, metavar="N", help=f"that the quick schedule learns from (default {QUICK_FRAMES})")
    add("--epochs", type=count, metavar="N", help="of the paper's schedule (default 300, or 150 at 9 Hz)")


def tune_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _cloning_options(add, required=True)
    add("-o", "--out", type=path, default=Path("out/tune"), metavar="DIR", help="default out/tune")
    add("--trials", type=whole_number(1, 10_000), default=40, metavar="N", help="default 40")
    add(
        "--epochs", type=count, default=50, metavar="N", help="of each trial; pruning begins after a fifth (default 50)"
    )
    add("--wave", type=whole_number(1, 1000), default=8, metavar="N", help="trials that may run at once (default 8)")
    add("--seed", type=seed, default=0, help="default 0")
    add("--config", type=path, metavar="FILE", help="YAML that changes any of the model's fixed settings")
    worker_options(parser)


def compare_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", choices=(*COMPARISONS, "all"))
    add("--scene", default="hall", help=f"the splat scene: {SCENE_HELP} (default hall)")
    add(
        "--unseen",
        nargs="+",
        default=["apartment", "outdoor"],
        metavar="SCENE",
        help="where end-to-end also flies (default apartment and outdoor)",
    )
    add("--seeds", type=whole_number(1, 100), default=5, metavar="N", help="trainings of each model (default 5)")
    add("--effort", type=share, default=1.0, metavar="SHARE", help="of the episodes and of the training steps")
    add("--flights", type=share, default=1.0, metavar="SHARE", help="of the paper's numbers of test flights")
    add("--targets", type=whole_number(1, 1000), default=100, metavar="N", help="length of a hike (default 100)")
    add("-o", "--out", type=path, default=Path("out/compare"), metavar="DIR", help="default out/compare")
    worker_options(parser)


def _cloning_options(add: Add, required: bool) -> None:
    add(
        "--data",
        type=path,
        nargs="+",
        required=required,
        metavar="DIR",
        help="from `liqnav collect` or `liqnav bag convert`",
    )
    add("--model", choices=MODELS, help="default liquid")
    add("--frozen-eye", action="store_true", help="train only the recurrent head, behind a small encoder")
    add("--device", choices=("auto", "cpu", "cuda"), help="default auto")
