"""liqnav bench"""

import importlib
import importlib.util
import os
import platform
import re
from argparse import Namespace
from pathlib import Path

from liqnav.bench.figure import Figure
from liqnav.bench.subject import Subject
from liqnav.cli.result import Result
from liqnav.cli.tools import PARTS
from liqnav.reports.tables import markdown_table
from liqnav_core.errors import InputError
from liqnav_core.progress import progress_bar
from liqnav_sim.render.interface import cuda_problem

NEEDS = {"policy": ("torch", "ncps"), "ddpg": ("stable_baselines3",)}
MOST_TO_GROW = 2_000_000  # Gaussians


def run(arguments: Namespace) -> Result:
    subject = _subject(arguments)
    scene, figures, skipped = subject.scene, list[Figure](), {}
    parts = [part for part in PARTS if part in (arguments.only or PARTS)]
    with progress_bar("measuring", len(parts), "part") as bar:
        for part in parts:
            bar.set_postfix_str(part)
            if problem := _problem(part, subject):
                skipped[part] = problem
            else:
                module, function = PARTS[part].rsplit(".", 1)
                figures += getattr(importlib.import_module(f"liqnav.bench.{module}"), function)(subject)
            bar.update()
    machine = f"{_processor()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    data = {
        "machine": machine,
        "scene": scene.name,
        "gaussians": len(scene.splats),
        "rounds": subject.rounds,
        "figures": {figure.key: figure.as_data() for figure in figures},
        "skipped": skipped,
    }
    lines = [f"{scene.name}: {len(scene.splats):,} Gaussians, median of {subject.rounds} rounds", machine]
    lines += ["", markdown_table([figure.as_row() for figure in figures]), ""] if figures else []
    lines += [f"{part} was not measured: {reason}" for part, reason in skipped.items()]
    return Result(data, "\n".join(lines).rstrip())


def _subject(arguments: Namespace) -> Subject:
    if arguments.data and arguments.up:
        raise InputError("--data takes its scene as it is, so it cannot be used with --up")
    if arguments.data:
        return Subject.from_data(arguments.data, arguments.rounds, arguments.baseline)
    return Subject(arguments.scene or "hall", arguments.up, arguments.rounds, arguments.baseline)


def _problem(part: str, subject: Subject) -> str | None:
    if missing := [name for name in NEEDS.get(part, ()) if not importlib.util.find_spec(name)]:
        return f"its baseline needs {missing[0]}; run `make setup` or `pip install '.[train,experiments]'`"
    if part in ("growth", "sight") and len(subject.scene.splats) > MOST_TO_GROW:
        return f"ten copies of over {MOST_TO_GROW:,} Gaussians would pass the limit of a scene"
    return cuda_problem() if part == "gpu" else None


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    name = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return name[1] if name else platform.machine()
