"""From a new process to its answer."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from liqnav.bench.figure import Figure, timed_in_turns
from liqnav.bench.subject import Subject


def start_up(subject: Subject) -> Iterator[Figure]:
    pose = map(str, (*subject.poses[0].position, 0))
    with tempfile.TemporaryDirectory() as scratch:
        render = ["-m", "liqnav", "render", "--pose", *pose, "-o", str(Path(scratch, "frame.png"))]
        commands = {
            "python": ["-c", ""],
            "help": ["-m", "liqnav", "--help"],
            "as_it_is": [*render, "--up", subject.up or "+z", "--", subject.scene_name],
            "aligned": [*render, "--", subject.scene_name],
        }
        run = functools.partial(subprocess.run, capture_output=True, check=True)
        works = {name: functools.partial(run, [sys.executable, *command]) for name, command in commands.items()}
        times = {name: value / 1e3 for name, value in timed_in_turns(subject.rounds, works).items()}
    yield Figure("help", "liqnav --help", times["help"], "s", times["python"], "Python alone")
    yield Figure("first_frame", "First frame, with --up", times["as_it_is"], "s")
    yield Figure("first_frame_aligned", "First frame, aligned by estimate", times["aligned"], "s")
