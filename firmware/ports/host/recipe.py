"""The host library's one build recipe. colcon (setup.py) and the wheel (tools/wheel_hook.py) both call it."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

PORT = Path(__file__).resolve().parent
CORE = PORT.parents[1] / "core"
FLAGS = ["-std=c11", "-O2", "-ffp-contract=off", "-fPIC", "-shared", "-Wall", "-Wextra", f"-I{CORE}"]


def build_library(output: Path) -> None:
    """Compile with $CC, or else cc."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        built = Path(scratch, output.name)
        subprocess.run([*compiler, *FLAGS, PORT / "host.c", *sorted(CORE.glob("*.c")), "-lm", "-o", built], check=True)
        built.replace(output)  # never rewrite a library that a running process has mapped
