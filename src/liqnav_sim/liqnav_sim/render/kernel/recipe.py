"""The kernel's one build recipe. colcon (setup.py) and the wheel (tools/wheel_hook.py) both call it."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

SOURCES = Path(__file__).parent
FLAGS = ["-std=gnu11", "-O3", "-fno-math-errno", "-fPIC", "-fvisibility=hidden", "-pthread", "-Wall", "-Wextra"]
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
# Only tile.c gets these flags; renderer.c asks the CPU before it calls into a build.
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
        inputs = [SOURCES / "renderer.c", SOURCES / "scalar.c"]
        for name, flags in TILE_BUILDS[machine].items():
            inputs.append(Path(scratch, f"{name}.o"))
            tile = [f"-DDRAW_TILE=draw_tile_{name}", "-c", str(SOURCES / "tile.c"), "-o", str(inputs[-1])]
            subprocess.run([*cc, *FLAGS, *flags, *tile], check=True)
        built = Path(scratch, output.name)
        subprocess.run([*cc, *FLAGS, *link, *map(str, inputs), "-lm", "-o", str(built)], check=True)
        built.replace(output)  # never rewrite a library that a running process has mapped
