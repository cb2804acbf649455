"""liqnav doctor: each check uses the thing that it reports on."""

import importlib
import platform
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable

from liqnav import __version__
from liqnav.cli.result import Result
from liqnav.cli.tools import doctor_onboard
from liqnav.ros.workspace import Workspace
from liqnav_core.errors import InputError
from liqnav_core.ros.discovery import node_environment, stays_local
from liqnav_core.ros.graph import SIM_GRAPH

ROS_PROBE = "import rclpy.utilities, liqnav_msgs.msg; print(rclpy.utilities.get_rmw_implementation_identifier())"


def _renderer() -> str:
    from liqnav_sim.render.cpu import CpuRenderer, instruction_sets
    from liqnav_sim.splats.cloud import Splats

    renderer = CpuRenderer(Splats.plain([(1, 0, 0)], 0.1, 1.0))
    return f"C kernel, {renderer.instruction_set} (of {', '.join(instruction_sets())}), {renderer.threads} threads"


def _cuda() -> str:
    from liqnav_sim.render.interface import cuda_problem

    if problem := cuda_problem():
        raise InputError(problem)
    return _versions("gsplat", "torch")


def _physics() -> str:
    from liqnav_sim.timing import TICK_RATE
    from liqnav_sim.vehicle.airframe import load_airframe
    from liqnav_sim.vehicle.physics import Multirotor

    return f"PyBullet, {Multirotor(load_airframe(), TICK_RATE).airframe.name} at {TICK_RATE} Hz"


def _policy() -> str:
    from liqnav_policy.policy_file import Policy

    policy = Policy()
    return f"{policy.path.name}, format {policy.metadata['format_version']}, on {policy.provider}"


def _versions(*modules: str) -> str:
    return ", ".join(f"{name} {importlib.import_module(name).__version__}" for name in modules)


def _training() -> str:
    try:
        importlib.import_module("liqnav_policy.learn.export")
    except ImportError as error:
        raise InputError(f'{error}; run `make setup` or `pip install ".[train]"`') from error
    return _versions("torch", "onnx")


def _rate_controller() -> str:
    from liqnav_adapt.controller import SHIPPED_CONTROLLER, RateController

    return f"{SHIPPED_CONTROLLER.name} for {RateController.load().airframe.name}, {_versions('gymnasium')}"


def _firmware() -> str:
    from liqnav_adapt.controller import RateController
    from liqnav_adapt.graph import Graph
    from liqnav_core.key import key_path

    graph, key = Graph.of(RateController.load().network()), key_path()
    return f"C core, {len(graph.file):,}-byte graph; " + (f"key {key}" if key.exists() else "no key: run `liqnav key`")


def _experiments() -> str:
    from liqnav.cli.control.experiment import check_installed

    check_installed()
    return _versions("mujoco", "optuna")


def _ros() -> str:
    workspace = Workspace.find()
    environment = workspace.environment
    for node in SIM_GRAPH:
        workspace.prefix(node.package)
    probe = subprocess.run([sys.executable, "-c", ROS_PROBE], env=environment, capture_output=True, text=True)
    if probe.returncode:
        raise InputError((probe.stderr.strip().splitlines() or ["rclpy crashed"])[-1])
    launcher = "ros2 launch" if shutil.which("ros2", path=environment.get("PATH")) else "no ros2 launch: use fly --ros"
    rmw = probe.stdout.strip()
    with node_environment(environment, rmw):  # refuses an rmw that the nodes would refuse
        discovery = "on this machine" if stays_local(environment) else "as ROS's variables say"
    return f"{environment.get('ROS_DISTRO', 'wheels')}, {rmw}, discovery {discovery}, {launcher}"


# The flag says whether `liqnav fly` needs it.
CHECKS: dict[str, tuple[bool, Callable[[], str]]] = {
    "liqnav": (
        True,
        lambda: f"{__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}",
    ),
    "renderer": (True, _renderer),
    "physics": (True, _physics),
    "policy": (True, _policy),
    "reports": (True, lambda: _versions("cv2", "matplotlib")),
    "ros": (False, _ros),
    "cuda": (False, _cuda),
    "capture": (False, lambda: _versions("pycolmap")),
    "view": (False, lambda: _versions("viser")),
    "training": (False, _training),
    "adaptation": (False, _rate_controller),
    "firmware": (False, _firmware),
    "experiments": (False, _experiments),
}


def run(arguments: Namespace) -> Result:
    if arguments.onboard:
        return doctor_onboard.run(arguments)
    if arguments.launch_arguments:
        raise InputError(f"{arguments.launch_arguments[0]}: launch arguments need --onboard")
    report, lines, healthy = {}, [], True
    for name, (required, check) in CHECKS.items():
        try:
            ok, detail = True, check()
        except Exception as error:  # a broken install can fail in any way, and the report must go on
            ok, detail = False, str(error)
        healthy &= ok or not required
        report[name] = {"ok": ok, "required": required, "detail": detail}
        lines.append(f"{name:11} {'ok' if ok else 'BROKEN' if required else 'absent':7} {detail}")
    return Result({"ok": healthy, **report}, "\n".join(lines), status=0 if healthy else 1)
