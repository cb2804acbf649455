"""The shipped policies under PX4's and ArduPilot's own code, beside the simulator's loops.

python benchmarks/autopilot_bars.py SCENE [--px4 PROGRAM] [--ardupilot PROGRAM] [--flights N]

`--flights` flies the first N of the same routes again, through the ROS nodes in real time.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from liqnav_policy.settings import guard_settings
from liqnav_sim.timing import TICK_RATE, TICKS_PER_SAMPLE

ROUTES, PAIRS = 50, 20
AIRCRAFTS = {"max_horizontal_speed", "max_vertical_speed", "max_yaw_rate", "max_acceleration", "max_yaw_acceleration"}


def liqnav(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "liqnav", *map(str, arguments), "--json"]
    return dict(json.loads(subprocess.check_output(command)))


def score(name: str, scene: str, *options: object) -> None:
    began = time.monotonic()
    routes = liqnav("eval", "--task", "goto", "--scene", scene, "--runs", ROUTES, *options)
    seconds, metrics = time.monotonic() - began, routes["metrics"]
    pairs = liqnav("eval", "--task", "pair", "--runs", PAIRS, *options)
    print(
        f"{name}: {routes['completed']} of {ROUTES} routes in {seconds:.0f} s, SPL {metrics['spl']:.2f}, "
        f"{metrics['mean_speed']:.2f} m/s, {routes['failure_reasons']}; {pairs['completed']} of {PAIRS} pairs, "
        f"{pairs['failure_reasons']}",
        flush=True,
    )


def fly_through_nodes(name: str, scene: str, flights: int, folder: Path, *options: object) -> None:
    """Its samples are evenly spaced in simulated time, and stamped on the machine's clock."""
    outcomes, paces = [], []
    for run in range(flights):
        summary = liqnav(
            "fly",
            "--ros",
            "--task",
            "goto",
            "--scene",
            scene,
            "--run",
            run,
            "--video-size",
            128,
            64,
            "-o",
            folder,
            *options,
        )
        times = np.loadtxt(summary["files"]["series"], delimiter=",", skiprows=1, usecols=0)
        outcomes.append(summary["outcome"])
        paces.append((len(times) - 2) * TICKS_PER_SAMPLE / TICK_RATE / (times[-2] - times[0]))
    print(f"{name}, through the nodes: {outcomes}, at {min(paces):.3f} of real time or more", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scene")
    parser.add_argument("--px4")
    parser.add_argument("--ardupilot")
    parser.add_argument("--flights", type=int, default=0)
    arguments = parser.parse_args()
    programs = {name: program for name in ("px4", "ardupilot") if (program := getattr(arguments, name))}
    with tempfile.TemporaryDirectory() as scratch:
        (limits := Path(scratch, "limits.yaml")).write_text(guard_settings().model_dump_json(include=AIRCRAFTS))
        score("our loops", arguments.scene)
        score("our loops, an aircraft's limits", arguments.scene, "--guard", limits)
        for name, program in programs.items():
            score(name, arguments.scene, "--autopilot", name, "--sitl", program)
        for name, program in programs.items() if arguments.flights else ():
            fly_through_nodes(
                name, arguments.scene, arguments.flights, Path(scratch), "--autopilot", name, "--sitl", program
            )


if __name__ == "__main__":
    main()
