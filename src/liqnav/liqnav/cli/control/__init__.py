"""The options of the commands that deal with a flight controller."""

import argparse
from pathlib import Path

from liqnav.cli.options import JSON_HELP, baud, count, number, path, probability, seed, share, whole_number

AIRFRAME_HELP = "racer (the default), crazyflie, heavy or an airframe file"
KEY_HELP = "default: ~/.config/liqnav/key"


def line_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--baud", type=baud, default=115200, help="default 115200")
    parser.add_argument("--key", type=path, metavar="FILE", help=KEY_HELP)


def graph_options(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    run, export, push, rollback = (
        actions.add_parser(name, help=summary, description=summary)
        for name, summary in (
            ("run", "run rows of inputs through the firmware's own interpreter"),
            ("export", "write a rate controller as a .tflite file"),
            ("push", "upload a graph to a flight controller, and follow its trial"),
            ("rollback", "return a flight controller to its previous graph, or to its PID"),
        )
    )
    for action in (run, push):
        action.add_argument("file", type=path, metavar="FILE", help="a float32 .tflite file of up to 16 kB")
    run.add_argument("--inputs", type=path, required=True, metavar="IN.npy", help="one row for each run")
    run.add_argument("-o", "--out", type=path, required=True, metavar="OUT.npy")
    export.add_argument("file", type=path, nargs="?", metavar="CONTROLLER", help="default: the shipped racer's")
    export.add_argument("-o", "--out", type=path, required=True, metavar="OUT.tflite")
    for action in (push, rollback):
        action.add_argument("--port", required=True, metavar="DEVICE", help="such as /dev/ttyUSB0")
        line_options(action)
    for action in (run, export, push, rollback):
        action.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help=JSON_HELP)


def key_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--out", type=path, metavar="FILE", help=KEY_HELP)


def firmware_config_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--airframe", required=True, help="your vehicle's airframe file, or racer, crazyflie or heavy")
    add("--key", type=path, metavar="FILE", help=KEY_HELP)
    add("-o", "--out", type=path, required=True, metavar="FILE", help="the ports include it as liqnav_config.h")


def vehicle_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=path, metavar="PATH", help="also reach the pseudo-terminal by this name")
    line_options(parser)
    add("--airframe", default="racer", help=AIRFRAME_HELP)
    add("--gap", default="default", help="default, none, or a file like config/gap.yaml")
    add("--loss", type=probability, default=0.0, metavar="SHARE", help="of bytes dropped, flipped or repeated")
    add("--seconds", type=count, help="default: until Ctrl-C")
    add("--seed", type=seed, default=0, help="of the sticks (default 0)")


def _rate_options(parser: argparse.ArgumentParser, config: str) -> None:
    add = parser.add_argument
    add("--seed", type=seed, default=0, help="default 0")
    add("--config", type=path, metavar="FILE", help=f"YAML that changes any key of config/{config}.yaml")
    add("--steps", type=int, metavar="N", help=f"instead of the number in config/{config}.yaml")
    add("--sticks", type=path, metavar="LOG", help="also follow a pilot's sticks, from a flight log or a CSV file")
    add("--flights", type=whole_number(1, 64), default=32, metavar="N", help="behind each measure (default 32)")
    add("--pid-generations", type=whole_number(1, 1000), default=60, metavar="N", help="of PID tuning (default 60)")


def identify_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", type=path, metavar="LOG", help="a blackbox file or its CSV, a ULog, DataFlash, or a live run's folder")
    add("-o", "--out", type=path, metavar="FILE", help="write an airframe file, and the plot beside it")
    add("--mass", type=number(0.01, 100), metavar="KG", help="as it flew, with its battery (default: a guess)")
    add("--size", type=number(0.04, 3), metavar="M", help="between opposite motors (default: a guess)")
    add("--flight", type=count, metavar="N", help="of several in the file, counted from 1 (default: all)")
    add("--between", type=number(0, 1e6), nargs=2, metavar=("FROM", "TO"), help="only these seconds of it")


def train_rate_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--airframe", default="racer", help="racer (the default), crazyflie, heavy or an airframe file")
    add("-o", "--out", type=path, default=Path("out/rate.npz"), metavar="FILE", help="default out/rate.npz")
    add("--restart", action="store_true", help="train afresh; the checkpoint beside the output is moved aside")
    _rate_options(parser, "rate")


def adapt_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--controller", type=path, metavar="FILE", help="from train-rate or adapt (default: the shipped racer's)")
    add("--gap", type=path, metavar="FILE", help="how the vehicle differs from its airframe (default: config/gap.yaml)")
    add("--method", choices=("safe", "paper", "naive"), default="safe", help="default safe")
    add("-o", "--out", type=path, default=Path("out/adapt"), metavar="DIR", help="default out/adapt")
    _rate_options(parser, "adapt")
    add("--port", metavar="DEVICE", help="adapt the vehicle on this serial port instead of a simulated one")
    line_options(parser)
    add("--restart", action="store_true", help="with --port: begin a new run, even if the last is unfinished")


def experiment_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", choices=("lean", "transfer", "composition", "algorithms", "adaptation", "jitter"))
    add("--seeds", type=whole_number(1, 100), default=5, metavar="N", help="default 5")
    add("--effort", type=share, default=1.0, metavar="SHARE", help="of every count of steps, for a quick look")
    add("--workers", type=count, metavar="N", help="default: one for each core")
    add("-o", "--out", type=path, default=Path("out/experiments"), metavar="DIR", help="default out/experiments")
