"""Options that describe a simulated world, and a policy's flights in it."""

import argparse
from pathlib import Path
from typing import Any

from liqnav.cli.flags import add_flags, flagged
from liqnav.cli.options import POLICY_HELP, Add, count, path, port_option

FLY_TARGETS, SALIENCY_TARGETS = 5, 3
AUTOPILOT_FLAGS = ("autopilot", "sitl", "sitl_params", "positioning")


def world_options(parser: argparse.ArgumentParser, without: tuple[str, ...] = (), **defaults: Any) -> None:
    names = [name for name in flagged("sim", disturbance=False) if name not in without]
    add = parser.add_argument_group("the world", "Each is a key of config/sim.yaml.").add_argument
    add_flags(add, "sim", names, defaults)
    add("--config", type=path, metavar="FILE", help="YAML that changes any of those keys; options win over it")
    add = parser.add_argument_group("disturbances").add_argument
    add("--hard", action="store_true", help="weather, a slow link and a poor camera, as in config/hard.yaml")
    add(
        "--changed", action="store_true", help="a place and camera that differ from the scan, as in config/changed.yaml"
    )
    add_flags(add, "sim", flagged("sim", disturbance=True))


def worker_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--workers", type=count, metavar="N", help="default: one for each core")
    add("--ray", metavar="ADDRESS", help="work on this Ray cluster instead, such as 127.0.0.1:6379")


def fly_options(parser: argparse.ArgumentParser) -> None:
    add = _flight_options(parser, targets=FLY_TARGETS).add_argument
    _obstacle_stop_option(add, "on, but not with --run, or for balls or places with no rig and no depth input")
    add("--expert", action="store_true", help="fly the task's expert instead of a policy")
    add(
        "--far",
        action="store_true",
        help="with --task goto: choose what --start and --goal leave out, for a long flight",
    )
    add("-o", "--out", type=path, metavar="DIR", help="default out/flight, or out/adapt with --adapt")
    add("--video-size", type=count, nargs=2, metavar=("W", "H"), help="half is the chase view (default 1024 288)")
    add("--view", action="store_true", help="watch in a browser, at real time")
    port_option(add, "view_port")  # a flight's `port` is the simulator's serial port
    add("--ros", action="store_true", help="fly as ROS 2 nodes in lockstep; with --policy none, a node of yours steers")
    add("--real-time", action="store_true", help="with --ros: follow the wall clock instead")
    add("--namespace", default="", help="with --ros: moves every node and relative topic")
    add("--record", type=path, metavar="FOLDER", help="with --ros: record the flight as a new bag")
    add("--adapt", action="store_true", help="with --ros: fly the racer on the firmware and adapt it")
    add("--controller", metavar="FILE", help="with --adapt: from train-rate or adapt (default: the shipped racer's)")
    add("--adapt-config", metavar="FILE", help="with --adapt: YAML that changes any key of config/adapt.yaml")
    add("--restart", action="store_true", help="with --adapt: begin a new run, even if the last is unfinished")


def eval_options(parser: argparse.ArgumentParser) -> None:
    add = _flight_options(parser, without=("run",), task="").add_argument
    add("--runs", type=count, required=True, metavar="N", help="numbered from 0; `fly --run` shows one again")
    _obstacle_stop_option(add, "off, so that the score is the policy's own")
    add("--expert", action="store_true", help="score the task's expert instead of a policy")
    worker_options(parser)


def rehearse_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_flags(
        add,
        "sim",
        (*AUTOPILOT_FLAGS, "airframe", "gap", "wind", "latency", "seed"),
        {"airframe": "crazyflie; racer for betaflight"},
    )
    add("--guard", type=path, metavar="FILE", help="YAML that changes any key of config/guard.yaml")
    add("--only", nargs="+", metavar="TEXT", help="only the faults whose names hold one of these")
    add("--logs", type=path, metavar="DIR", help="write each fault's MAVLink traffic there, as a .tlog")
    add("--controller", type=path, metavar="FILE", help="for betaflight: the one to upload (default: the racer's)")
    add("--key", type=path, metavar="FILE", help="for betaflight: the one that it was built with (default: yours)")
    add("--workers", type=count, metavar="N", help="default: one for each core")


def saliency_options(parser: argparse.ArgumentParser) -> None:
    add = _flight_options(parser, targets=SALIENCY_TARGETS).add_argument
    add("-o", "--out", type=path, default=Path("out/saliency.mp4"), metavar="FILE", help="default out/saliency.mp4")


def _obstacle_stop_option(add: Add, default: str) -> None:
    meaning = f"the guard slows for what depth shows (default: {default})"
    add("--obstacle-stop", action=argparse.BooleanOptionalAction, help=meaning)


def _flight_options(parser: argparse.ArgumentParser, **world: Any) -> argparse.ArgumentParser:
    parser.add_argument("--policy", metavar="FILE", help=POLICY_HELP)
    parser.add_argument("--guard", type=path, metavar="FILE", help="YAML that changes any key of config/guard.yaml")
    world_options(parser, **world)
    return parser
