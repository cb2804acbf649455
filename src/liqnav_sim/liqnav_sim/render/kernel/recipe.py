"""The kernel's one build recipe. colcon (setup.py) and the wheel (tools/wheel_hook.py) both call it."""

import itertools
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

SOURCES = Path(__file__).parent
FLAGS = ["-std=gnu11", "-O3", "-fno-math-errno", "-fPIC", "-fvisibility=hidden", "-pthread", "-Wall", "-Wextra"]
SHARED_SOURCES = ["renderer.c", "scalar.c", "harmonics.c", "pack.c", "merge.c", "shade.c", "textbook.c", "grids.c"]
SHARED_SOURCES += ["rotorcraft.c", "stereo.c"]
VECTOR_SOURCES = ("tile.c", "fit.c")
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
# Only the vector sources get these flags; renderer.c asks the CPU before it calls into a build.
TILE_BUILDS: dict[str, dict[str, list[str]]] = {
    "x86_64": {"baseline": [], "avx2": AVX2, "avx512": [*AVX2, "-mavx512f"]},
    "aarch64": {"baseline": []},
    "arm64": {"baseline": []},
}


def build_kernel(output: Path, compiler: str = "", link: Sequence[str] = ("-shared",)) -> None:
    """Compile with `compiler`, or else $CC, or else cc."""
    cc = shlex.split(compiler or os.environ.get("CC") or "cc")
    if not shutil.which(cc[0]):
        raise SystemExit(
            f"liqnav needs a C compiler; {cc[0]} is missing. On Debian or Ubuntu: sudo apt install build-essential"
        )
    machine = subprocess.check_output([*cc, "-dumpmachine"], text=True).split("-")[0]
    if machine not in TILE_BUILDS:
        raise SystemExit(f"liqnav's renderer needs a 64-bit x86 or Arm system, and this compiler builds for {machine}")
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        inputs = [SOURCES / source for source in SHARED_SOURCES]
        for (name, flags), source in itertools.product(TILE_BUILDS[machine].items(), VECTOR_SOURCES):
            inputs.append(Path(scratch, f"{name}-{source}.o"))
            unit = [f"-DINSTRUCTION_SET={name}", "-c", str(SOURCES / source), "-o", str(inputs[-1])]
            subprocess.run([*cc, *FLAGS, *flags, *unit], check=True)
        built = Path(scratch, output.name)
        subprocess.run([*cc, *FLAGS, *link, *map(str, inputs), "-lm", "-o", str(built)], check=True)
        built.replace(output)  # never rewrite a library that a running process has mapped
