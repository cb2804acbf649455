"""Small scenes, files and processes that the tests make for themselves."""

import contextlib
import json
import math
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from liqnav.cli.main import main
from liqnav_core.geometry import Pose
from liqnav_sim.scenes.surfaces import box
from liqnav_sim.scenes.textures import tiles
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import BAND_0

SUPPORT = Path(__file__).resolve().parent
ROOT = SUPPORT.parents[1]
LIQNAV = Path(sys.executable).with_name("liqnav")
BRIEF_TRIAL = ("--flights", "2", "--pid-generations", "1")
BRIEF_ADAPTATION = ("--steps", "2", *BRIEF_TRIAL)


def liqnav(*arguments, **options):
    return subprocess.run([LIQNAV, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)


def in_process(capsys, arguments):
    """Saves the seconds that a new process takes to import everything."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    hook = sys.unraisablehook
    try:
        return main([*map(str, arguments), "--json"]), capsys.readouterr()
    finally:
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)


def command(capsys, *arguments):
    status, printed = in_process(capsys, arguments)
    assert status == 0, printed.err
    return json.loads(printed.out)


def refusal(capsys, *arguments):
    status, printed = in_process(capsys, arguments)
    assert (status, printed.out) == (2, "")
    return printed.err.splitlines()[-1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def psnr(first, second):
    return 10 * np.log10(255**2 / max(np.mean((first.astype(float) - second) ** 2), 1e-9))


def reference_views(test_data, scene):
    for view in json.loads((test_data / "views/views.json").read_text()):
        if scene in view["scene"]:
            pose = Pose.level(view["pose"][:3], math.radians(view["pose"][3]))
            yield pose, cv2.imread(str(test_data / view["image"]))[..., ::-1]


def block(base, size, spacing=0.1):
    return box(base, size, tiles(np.random.default_rng(0), np.array([0.7, 0.65, 0.6]), (0.7, 0.7)), spacing)


def room(size=(8, 7, 3)):
    return block((0, 0, 0), size)


def random_splats(rng, count=300, degree=0, centre=(3, 0, 0)):
    quaternions = rng.standard_normal((count, 4))
    parts = (
        rng.normal(centre, 1.2, (count, 3)),
        np.exp(rng.uniform(-5, -0.7, (count, 3))),
        quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True),
        rng.uniform(0.02, 0.999, count),
        rng.uniform(-0.1, 1.2, (count, 3)),
        rng.normal(0, 0.2, (count, (degree + 1) ** 2 - 1, 3)),
    )
    return Splats(*(part.astype(np.float32) for part in parts))


def ply_columns(splats):
    groups = {
        "f_dc": (splats.colours - 0.5) / BAND_0,
        "f_rest": splats.sh_rest.transpose(0, 2, 1).reshape(len(splats), -1),
        "scale": np.log(splats.scales),
        "rot": splats.quaternions,
    }
    columns = dict(zip("xyz", splats.means.T.copy(), strict=True))
    columns["opacity"] = np.log(splats.opacities / (1 - splats.opacities))
    return columns | {
        f"{name}_{i}": column.copy() for name, group in groups.items() for i, column in enumerate(group.T)
    }


def ply_bytes(columns, encoding="binary_little_endian", kind="float", newline="\n", before=(), after=()):
    table = np.column_stack(list(columns.values()))
    lines = ["ply", f"format {encoding} 1.0", *before, f"element vertex {len(table)}"]
    lines += [*(f"property {kind} {name}" for name in columns), *after, "end_header"]
    if encoding == "ascii":
        return newline.join([*lines, *(" ".join(map(repr, row)) for row in table.tolist()), ""]).encode()
    dtype = (">" if "big" in encoding else "<") + ("f8" if kind == "double" else "f4")
    return newline.join([*lines, ""]).encode() + table.astype(dtype).tobytes()


def write_ply(path, splats):
    path.write_bytes(ply_bytes(ply_columns(splats)))
    return path


def need(present, what):
    """CI installs everything, so there a missing tool is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@contextlib.contextmanager
def simulated_vehicle(port, *options):
    """`liqnav vehicle`, with its serial port at `port`."""
    with subprocess.Popen([LIQNAV, "vehicle", "--port", port, *map(str, options)], stderr=subprocess.PIPE) as process:
        try:
            assert b"serial port" in process.stderr.readline()
            yield process
        finally:
            process.terminate()


def mild_adaptation(folder, steps):
    """Files of a gap, and of brief learning that surely gains on it.

    Live telemetry differs from run to run, and across the default gap the gate may rightly refuse a first few steps.
    """
    gap, settings = folder / "mild.yaml", folder / "brief.yaml"
    gap.write_text("{delay: 0.002, motor_lag: 0.042, motor_gains: [1, 0.92, 1.05, 1]}")
    settings.write_text(f"{{steps: {steps}, refinements: 40}}")
    return gap, settings
