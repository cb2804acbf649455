"""What goes on an aircraft: the small install, the three nodes together, and the launch files."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

from helpers import ROOT, liqnav, need, wait_until
from liqnav.ros.runner import Runner
from liqnav.ros.workspace import Workspace
from liqnav_core.ros.graph import GUARD, POLICY, SIMULATOR, VEHICLE
from liqnav_sim.settings import sim_settings
from liqnav_sim.world import World
from ros_helpers import PATIENT, autopilot_probe, children, in_a_terminal, is_running, need_upstream_launch, probe

CAMERA = "front/image/compressed"
FLOWN = {
    "unasked": 0,
    "turns left": True,
    "no camera": "silent, for the autopilot's failsafe: commands have stopped",
    "last setpoint": [0, 0, 0, 0],
}
INVENTORY = """
import importlib.util, json, sys, numpy
unwanted = ("torch", "pybullet", "liqnav_sim", "liqnav_adapt")
print(json.dumps([sys.version_info[:2], numpy.__version__[0], list(filter(importlib.util.find_spec, unwanted))]))
"""


def connection(udp):
    return f"udpout:127.0.0.1:{udp.getsockname()[1]}"


def fly_onboard(workspace, udp):
    return autopilot_probe(workspace, "onboard", udp.fileno(), pass_fds=[udp.fileno()])


def test_the_small_install_drives_an_autopilot_on_python_3_10_with_numpy_1(workspace, tmp_path, udp):
    python = os.environ.get("LIQNAV_PYTHON_310", "python3.10")
    need(not subprocess.run(["env", python, "-c", ""], capture_output=True).returncode, "python3.10")
    ignored = shutil.ignore_patterns(".*", "build", "install", "log", "out", "*.egg-info", "__pycache__")
    checkout = shutil.copytree(ROOT, tmp_path / "liqnav", symlinks=True, ignore=ignored)
    sourced = ("PYTHONPATH", "AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH", "COLCON_PREFIX_PATH", "LD_LIBRARY_PATH")
    sourced += ("_ROS_WHEELS_BOOTSTRAP_COMPLETE",)  # with it, the wheels take their library path to be set
    clean = {key: value for key, value in os.environ.items() if key not in sourced}
    done = subprocess.run(["make", "onboard", f"PYTHON={python}"], cwd=checkout, env=clean, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

    listing = subprocess.check_output(["bash", "-c", "source install/setup.bash && env -0"], cwd=checkout, env=clean)
    small = Workspace(dict(entry.split("=", 1) for entry in os.fsdecode(listing).split("\0") if entry))
    inventory = subprocess.check_output([checkout / ".venv/bin/python", "-c", INVENTORY], env=small.environment)
    assert json.loads(inventory) == [[3, 10], "1", []]
    command = [checkout / "install/liqnav/bin/liqnav", "doctor", "--onboard", "backend:=none", "--json"]
    report = json.loads(subprocess.run(command, env=small.environment, stdout=subprocess.PIPE).stdout)
    assert (report["checks"]["policy"]["ok"], report["checks"]["camera"]["ok"]) == (True, False)
    with Runner(small) as runner:
        runner.start_node(POLICY._replace(use_sim_time=False), {"camera": CAMERA})
        runner.start_node(GUARD._replace(use_sim_time=False), {})
        runner.start_node(VEHICLE, {"backend": "ardupilot", "connection": connection(udp), **PATIENT})
        assert fly_onboard(workspace, udp) == FLOWN


def test_cv_bridge_decodes_the_camera_and_rviz_has_what_its_layout_asks_for(workspace, room_file):
    settings = {"scene": str(room_file), "lockstep": True}
    with Runner(workspace) as runner:
        runner.start_node(SIMULATOR, settings)
        seen = probe(workspace, "viewer")
        maps = Path(f"/proc/{runner.processes['simulator'].pid}/maps").read_text()
    # With less shared memory, a subscriber that is killed can leave it too fragmented to send any more.
    spans = re.findall(r"(?m)^(\w+)-(\w+) .*/dev/shm/fast", maps)
    assert max(int(end, 16) - int(start, 16) for start, end in spans) >= 32 << 20
    world = World(sim_settings(**settings))
    assert np.array_equal(seen["picture"], world.observe().rgb)
    assert (seen["depth"], seen["extent"]) == ([144, 256], pytest.approx([8, 7, 3], abs=0.3))
    assert seen["target"] + seen["start"] == pytest.approx(
        [*world.episode.waypoints[0].position, 0.2, *world.state.position]
    )
    layout = yaml.safe_load((ROOT / "config/liqnav.rviz").read_text())["Visualization Manager"]["Displays"]
    assert {f"/{display['Topic']['Value']}" for display in layout} <= {*seen["topics"], "/plan"}  # the policy's


def test_upstream_ros2_launch_flies_onboard_records_and_replays(workspace, tmp_path, udp):
    need_upstream_launch(workspace)
    (tmp_path / "patient.yaml").write_text(
        json.dumps({"vehicle": {"ros__parameters": PATIENT}, "policy": {"ros__parameters": {"camera": CAMERA}}})
    )
    launch, terminal = ["ros2", "launch", "liqnav_policy"], {"env": workspace.environment, "cwd": tmp_path}
    arguments = ["backend:=ardupilot", f"connection:={connection(udp)}", "record:=flight", "params_file:=patient.yaml"]
    with in_a_terminal([*launch, "onboard.launch.py", *arguments], **terminal) as process:
        wait_until((tmp_path / "flight").exists)
        seen, nodes = fly_onboard(workspace, udp), children(process)
        os.killpg(process.pid, signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert seen == FLOWN
    assert (len(nodes), any(map(is_running, nodes)), output.count("finished cleanly")) == (4, False, 4), output
    assert "Traceback" not in output

    replay = [*launch, "replay.launch.py", "bag:=flight", "params_file:=patient.yaml", "record:=again"]
    with in_a_terminal(replay, **terminal) as process:
        output, _ = process.communicate(timeout=120)
    assert (process.returncode, "Traceback" in output) == (0, False), output
    for bag in ("flight", "again"):
        compared = json.loads(liqnav("bag", "replay", bag, "--json", cwd=tmp_path).stdout)
        assert compared["max_difference"] < 1e-5
    replayed = json.loads(liqnav("bag", "info", "again", "--json", cwd=tmp_path).stdout)["topics"]
    assert "/replay/cmd_vel" in {topic["name"] for topic in replayed if topic["messages"]}
