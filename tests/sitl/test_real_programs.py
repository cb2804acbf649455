"""Against the autopilots' own code. Betaflight's must hold our glue for the racer, and LIQNAV_BETAFLIGHT_KEY's key."""

import os
import signal

import numpy as np
import pytest

from helpers import command, liqnav, refusal
from ros_helpers import in_a_terminal, need_upstream_launch

both_autopilots = pytest.mark.parametrize("autopilot", ["px4", "ardupilot"])
ROUTE = "--task", "goto", "--up", "+z", "--start", -2, 0, 1.2, "--goal", 1.5, 1, 1.8


@pytest.mark.parametrize(
    ("autopilot", "options"),
    [
        *((name, ["--positioning", source]) for name in ("px4", "ardupilot") for source in ("odometry", "gps")),
        *((name, ["--airframe", "racer", "--gap", "default", "--wind", 1]) for name in ("px4", "ardupilot")),
        ("betaflight", ["--airframe", "crazyflie"]),
    ],
)
def test_the_shipped_policy_arrives(capsys, built, room_file, autopilot, options):
    score = command(capsys, "eval", *ROUTE, "--scene", room_file, "--runs", 1, *built(autopilot), *options)
    assert (score["outcomes"], score["autopilot"]) == (["passed"], autopilot)


@both_autopilots
def test_fly_goes_through_the_nodes_and_logs_the_autopilots_own_estimate(
    workspace, built, room_file, tmp_path, autopilot
):
    done = liqnav("fly", *ROUTE, "--scene", room_file, "--video-size", 128, 64, "-o", tmp_path, *built(autopilot))
    assert done.stdout.startswith("passed"), done.stderr
    series = np.genfromtxt(tmp_path / "flight.csv", delimiter=",", names=True)
    assert 0 < max(np.abs(series[axis] - series[f"odom_{axis}"]).max() for axis in "xyz") < 0.2


@both_autopilots
def test_upstream_launch_takes_off_and_flies(workspace, built, room_file, autopilot):
    need_upstream_launch(workspace)
    given = {"autopilot": autopilot, "sitl": built(autopilot)[-1], "scene": room_file, "up": "+z", "task": "single"}
    launch = ["ros2", "launch", "liqnav_sim", "sim.launch.py", *(f"{name}:={value}" for name, value in given.items())]
    with in_a_terminal(launch, env=workspace.environment) as process:
        ending = next(line for line in process.stdout if "call reset" in line or "ERROR" in line)
        os.killpg(process.pid, signal.SIGINT)
        assert ("passed; run complete" in ending, process.wait(30)) == (True, 0), ending


@both_autopilots
def test_the_faults_that_depend_on_the_autopilot_are_handled(capsys, built, autopilot):
    table = command(capsys, "rehearse", *built(autopilot), "--only", "is lost", "0.3 s", "fence, ahead")["faults"]
    assert (table["pilot takes over for 0.3 s"]["missed"], len(table)) == (0, 5)


@pytest.mark.parametrize(
    ("autopilot", "line", "reason"),
    [
        ("px4", "COM_ARM_MIS_REQ 1", "PX4 refused to arm: "),
        ("ardupilot", "BATT_ARM_VOLT 20", "ArduPilot refused to arm: Arm: Battery 1 below minimum arming voltage"),
        ("betaflight", "set min_check = 800", "Betaflight refused to arm: THROTTLE"),
        ("betaflight", "set p_rol = 3", "Betaflight refuses `set p_rol = 3`: INVALID NAME"),
    ],
)
def test_its_refusal_comes_in_its_own_words(capsys, built, room_file, tmp_path, autopilot, line, reason):
    (file := tmp_path / "changes").write_text(line)
    options = *built(autopilot), "--sitl-params", file
    assert reason in refusal(capsys, "eval", *ROUTE, "--scene", room_file, "--runs", 1, *options)


def test_betaflight_swaps_and_reverts_graphs_and_wins_the_motors_back(capsys, built):
    options = *built("betaflight"), "--key", os.environ.get("LIQNAV_BETAFLIGHT_KEY", "~/.config/liqnav/key")
    table = command(capsys, "rehearse", *options)["faults"]
    assert (table["a graph is swapped in"]["missed_ticks"], table["radio signal is lost"]["stopped"]) == (0, True)
