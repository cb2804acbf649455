"""From a new process to its answer."""

import functools
import itertools
import os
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
        aligned, as_it_is = (
            [*render, "--", subject.scene_name],
            [*render, "--up", subject.up or "+z", "--", subject.scene_name],
        )
        empty_caches = (Path(scratch, f"cache-{number}") for number in itertools.count())

        def run(command: list[str], is_first: bool = False) -> None:
            cache = next(empty_caches) if is_first else Path(scratch, "cache")
            environment = os.environ | {"LIQNAV_CACHE": str(cache)}
            subprocess.run([sys.executable, *command], capture_output=True, check=True, env=environment)

        commands = {"python": ["-c", ""], "help": ["-m", "liqnav", "--help"], "as_it_is": as_it_is, "aligned": aligned}
        works = {name: functools.partial(run, command) for name, command in commands.items()}
        works |= {f"first {name}": functools.partial(run, commands[name], True) for name in ("as_it_is", "aligned")}
        times = {name: value / 1e3 for name, value in timed_in_turns(subject.rounds, works).items()}
    yield Figure("help", "liqnav --help", times["help"], "s", times["python"], "Python alone")
    for key, name, how in (
        ("first_frame", "as_it_is", "with --up"),
        ("first_frame_aligned", "aligned", "aligned by estimate"),
    ):
        yield Figure(
            key, f"A second load's first frame, {how}", times[name], "s", times[f"first {name}"], "the first load's"
        )
