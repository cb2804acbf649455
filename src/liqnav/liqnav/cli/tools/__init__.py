"""The options of bench, examples and doctor."""

import argparse
from pathlib import Path

from liqnav.cli.options import path, whole_number
from liqnav.cli.scenes import SCENE_HELP, UP_HELP

# Each part's function in liqnav.bench. Those that fork come before torch starts any thread.
PARTS = {
    "renderer": "rendering.one_thread",
    "threads": "rendering.two_threads",
    "growth": "rendering.growth",
    "small": "detail.small_frames",
    "sight": "detail.far_growth",
    "loop": "flying.closed_loop",
    "gymnasium": "flying.environments",
    "start": "starting.start_up",
    "policy": "learn.policy_step.policy_step",
    "ddpg": "learn.ddpg_updates.ddpg_updates",
    "gpu": "learn.gpu.gpu",
}


def bench_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--scene", help=f"{SCENE_HELP} (default hall)")
    add("--data", type=path, metavar="DIR", help="take the scene, poses and reference pictures from views/views.json")
    add = parser.add_argument
    add("--up", metavar="AXIS", help=UP_HELP)
    add("--only", nargs="+", choices=PARTS, metavar="PART", help=f"any of {', '.join(PARTS)}")
    add("--rounds", type=whole_number(1, 100), default=5, metavar="N", help="behind each median (default 5)")
    add("--baseline", metavar="COMMAND", help='another renderer\'s benchmark, which prints {"cpu_ms_per_frame": ...}')


def examples_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--out", type=path, default=Path("examples"), metavar="DIR", help="default examples")


def doctor_options(parser: argparse.ArgumentParser) -> None:
    meaning = "check an aircraft instead: its camera, link, estimator and failsafes"
    parser.add_argument("--onboard", action="store_true", help=meaning)
    parser.add_argument(
        "launch_arguments", nargs="*", metavar="NAME:=VALUE", help="with --onboard: as for onboard.launch.py"
    )
