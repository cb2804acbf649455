"""Sets up .venv and builds the ROS workspace. Each step runs again only when its inputs have changed.

workspace.py onboard      the policy, the guard, the vehicle node and the preflight check alone
workspace.py flight       what flying needs
workspace.py everything   that, and what training and the tests need
workspace.py tensorflow   all that, and TensorFlow for the Keras example
"""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from prerequisites import missing_prerequisite

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
LOG = ROOT / "log/setup.log"
NOT_ONBOARD = "liqnav_adapt liqnav_firmware liqnav_sim"
ROS_SOURCE = VENV / "ros-source"  # holds "wheels", or the system ROS's prefix

# colcon chains install/setup.bash to this, as it would to any other ROS installation.
WHEELS_SETUP = """\
export PATH={venv}/bin:"$PATH"
export AMENT_PREFIX_PATH={venv}"${{AMENT_PREFIX_PATH:+:$AMENT_PREFIX_PATH}}"
export CMAKE_PREFIX_PATH={venv}"${{CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}}"
export ROS_AUTOMATIC_DISCOVERY_RANGE="${{ROS_AUTOMATIC_DISCOVERY_RANGE:-LOCALHOST}}"
"""


def ros_source() -> str:
    """A sourced system ROS, else what the last set-up used, else the wheels."""
    for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep):
        if prefix and Path(prefix) != VENV and Path(prefix, "share/rclpy").is_dir():
            return prefix
    return ROS_SOURCE.read_text() if ROS_SOURCE.exists() else "wheels"


def run(*command: str | Path) -> None:
    """Run quietly into the log, with a dot every few seconds."""
    with LOG.open("a") as log, subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log) as process:
        while True:
            try:
                process.wait(3)
                break
            except subprocess.TimeoutExpired:
                print(".", end="", file=sys.stderr, flush=True)
    if process.returncode:
        tail = "\n".join(LOG.read_text(errors="replace").splitlines()[-25:])
        raise SystemExit(f"\n{tail}\nliqnav: set-up failed; the whole log is {LOG}")


def step(name: str, label: str, inputs: Iterable[Path], action: Callable[[], None]) -> None:
    digest = hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in sorted(inputs))).hexdigest()
    stamp = ROOT / name
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"set-up: {label} ", end="", file=sys.stderr, flush=True)
    started = time.monotonic()
    action()
    stamp.write_text(digest)
    print(f" {time.monotonic() - started:.0f} s", file=sys.stderr)


def pip_install(ros: str, *arguments: str) -> None:
    pins = ["--constraint", "requirements/lock.txt"]
    if ros != "wheels":
        # A system ROS's messages are compiled against the system's NumPy, which the lock would replace.
        numpy = subprocess.check_output([PYTHON, "-c", "import numpy; print(numpy.__version__)"], text=True)
        pins = [f"numpy>={numpy.strip()},<{int(numpy.split('.')[0]) + 1}"]
    run(PYTHON, "-m", "pip", "install", *pins, *arguments)


def install_flight(ros: str, onboard: bool = False) -> None:
    if not ROS_SOURCE.exists():
        run(sys.executable, "-m", "venv", *([] if ros == "wheels" else ["--system-site-packages"]), VENV)
        ROS_SOURCE.write_text(ros)
    tools = ["-r", "requirements/colcon.txt", *(["-r", "requirements/ros.txt"] if ros == "wheels" else [])]
    if onboard:
        # PyPI's build would hide one with CUDA and TensorRT.
        probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('onnxruntime'))"
        has_runtime = not subprocess.run([PYTHON, "-c", probe]).returncode
        runtime = [] if has_runtime else ["onnxruntime>=1.17"]
        run(PYTHON, "-m", "pip", "install", "-r", "requirements/onboard.txt", *runtime, *tools)
    else:
        pip_install(ros, "-e", ".", *tools)
    if ros == "wheels":
        for shell in ("sh", "bash"):
            (VENV / f"local_setup.{shell}").write_text(WHEELS_SETUP.format(venv=shlex.quote(str(VENV))))
        # The wheels name include folders of the machine that built them, and CMake refuses missing ones.
        for export in VENV.glob("share/*/cmake/export_*__rosidl_generator_pyExport.cmake"):
            export.write_text(re.sub(r'(INTERFACE_INCLUDE_DIRECTORIES) "/[^"]*"', r'\1 ""', export.read_text()))


def build_workspace(ros: str, selection: str = "") -> None:
    underlay = VENV / "local_setup.bash" if ros == "wheels" else Path(ros, "local_setup.bash")
    paths = "src firmware tools/wheels" if ros == "wheels" else "src firmware"
    colcon = f"python -m colcon build --base-paths {paths} --symlink-install {selection}"
    script = f'source "$1" && source .venv/bin/activate && {colcon}'
    run("bash", "-c", script, "bash", underlay)
    # The liqnav command finds the workspace through this, so it works with nothing sourced.
    link = VENV / "liqnav-workspace"
    link.unlink(missing_ok=True)
    link.symlink_to("../install")


def main(extent: str) -> None:
    ros = ros_source()
    if problem := missing_prerequisite(system_ros=ros != "wheels"):
        raise SystemExit(f"liqnav: {problem}")
    if re.search(r"\s", str(ROOT)):
        raise SystemExit(f"liqnav: colcon cannot work in a path with spaces; move {ROOT} somewhere without")
    if ROS_SOURCE.exists() and ROS_SOURCE.read_text() != ros:
        raise SystemExit(f"liqnav: .venv was set up for ROS from {ROS_SOURCE.read_text()}, not {ros}; run `make clean`")
    LOG.parent.mkdir(exist_ok=True)
    LOG.write_text("")
    if not VENV.exists():
        for stale in ("build", "install"):  # they hold paths into the old environment
            shutil.rmtree(ROOT / stale, ignore_errors=True)

    packages = [ROOT / "pyproject.toml", *ROOT.glob("requirements/*.txt")]
    built = (
        "src/*/package.xml",
        "src/*/setup.*",
        "src/*/CMakeLists.txt",
        "src/*/msg/*",
        "src/*/action/*",
        "src/**/kernel/*.*",
        "firmware/*.*",
        "firmware/core/*",
        "firmware/ports/host/*.*",
        "tools/wheels/*/*.*",
        "colcon.meta",
    )
    sources = [path for pattern in built for path in ROOT.glob(pattern)]
    if extent == "onboard":
        build = functools.partial(build_workspace, ros, f"--packages-up-to liqnav --packages-ignore {NOT_ONBOARD}")
        step(".venv/onboard.stamp", "installing Python packages", packages, lambda: install_flight(ros, onboard=True))
        step("install/onboard.stamp", "building with colcon", packages + sources, build)
        return
    step(".venv/flight.stamp", "installing Python packages and ROS 2", packages, lambda: install_flight(ros))
    step("install/workspace.stamp", "building with colcon", packages + sources, lambda: build_workspace(ros))
    if extent != "flight":
        label = "installing what training, the experiments and the tests need"
        step(
            ".venv/everything.stamp",
            label,
            packages,
            lambda: pip_install(ros, "-e", ".[train,cluster,cuda,experiments,dev]"),
        )
    if extent == "tensorflow":
        step(
            ".venv/tensorflow.stamp", "installing TensorFlow", packages, lambda: pip_install(ros, "-e", ".[tensorflow]")
        )


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except KeyboardInterrupt:
        raise SystemExit("\nliqnav: set-up interrupted; run it again to go on") from None
