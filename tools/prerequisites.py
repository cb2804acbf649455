"""What the machine must have before set-up can start. It must run on old Pythons, to say that they are too old."""

import importlib.util
import os
import platform
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

WHEEL_PYTHONS = ((3, 10), (3, 13))
WHEEL_GLIBC = (2, 28)
WITHOUT_WHEELS = (
    "Install ROS 2 Humble or later and source its setup.bash, or fly without ROS: `pip install .`, then `liqnav fly`"
)


def missing_prerequisite(system_ros: bool) -> str:
    """A message that says what to install, or an empty string."""
    version = sys.version_info[:2]
    if version < WHEEL_PYTHONS[0]:
        return f"Python {platform.python_version()} is too old. Install 3.10 to 3.13; run `make PYTHON=python3.10`"
    if system_ros and importlib.util.find_spec("numpy") is None:
        return f"{sys.executable} has no NumPy, so it is not your ROS's Python. Run `make PYTHON=/usr/bin/python3`"
    if not system_ros:
        libc, libc_version = platform.libc_ver()
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            return (
                f"the ROS 2 wheels are for x86-64 Linux, not {platform.machine()} {platform.system()}. {WITHOUT_WHEELS}"
            )
        if libc != "glibc" or tuple(map(int, libc_version.split(".")[:2])) < WHEEL_GLIBC:
            return f"the ROS 2 wheels need glibc 2.28 or later. {WITHOUT_WHEELS}"
        if version > WHEEL_PYTHONS[1]:
            return "the ROS 2 wheels are for Python 3.10 to 3.13. Install one of those and run `make PYTHON=python3.13`"
    c_compiler, cxx_compiler = (
        shlex.split(os.environ.get(name) or tool)[0] for name, tool in (("CC", "cc"), ("CXX", "c++"))
    )
    needs = [
        (f"a C compiler ({c_compiler})", "build-essential", shutil.which(c_compiler)),
        (f"a C++ compiler ({cxx_compiler})", "build-essential", shutil.which(cxx_compiler)),
        ("Python's headers", "python3-dev", Path(sysconfig.get_path("include"), "Python.h").exists()),
        ("Python's venv module", "python3-venv", importlib.util.find_spec("ensurepip")),
        ("CMake", "cmake", not system_ros or shutil.which("cmake")),
    ]
    missing = {what: package for what, package, found in needs if not found}
    if missing:
        packages = " ".join(sorted(set(missing.values())))
        return f"this machine lacks {' and '.join(missing)}. On Debian or Ubuntu: sudo apt install {packages}"
    return ""
