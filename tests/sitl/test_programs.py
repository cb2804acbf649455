"""Starting, isolating and ending an autopilot's program, and what is said when it is the wrong one."""

import contextlib
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from helpers import LIQNAV, refusal, wait_until
from liqnav_core.errors import InputError
from liqnav_sim.sitl import program as programs
from liqnav_sim.sitl.parameter_file import read_parameters
from liqnav_sim.sitl.program import Program
from ros_helpers import in_a_terminal

ECHO = """
import socket
own = socket.socket(type=socket.SOCK_DGRAM)
own.bind(("127.0.0.1", {port}))
own.sendto(" ".join(name for _, name in socket.if_nameindex()).encode(), ("127.0.0.1", {ours}))
"""


def running_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            found += [int(link.parent.name)] * os.readlink(link).startswith(str(folder))
    return found


@pytest.fixture
def flight(room_file):
    return "eval", "--task", "single", "--scene", room_file, "--up", "+z", "--runs", 1


def test_a_program_has_only_a_loopback_of_its_own_where_no_port_is_busy(udp):
    program = Program(Path(sys.executable), "Python")
    ours = program.open()
    program.start(["-c", ECHO.format(port=udp.getsockname()[1], ours=ours.getsockname()[1])])
    assert program.receive(ours)[0] == b"lo"
    program.close()
    assert not program.folder.exists()


@pytest.mark.parametrize("autopilot", ["ardupilot", "betaflight"])
def test_a_program_that_ends_is_named_with_its_last_words(capsys, flight, script, autopilot):
    wrong = script("echo 'no such option' >&2; exit 3")
    assert refusal(capsys, *flight, "--autopilot", autopilot, "--sitl", wrong).strip() == "no such option"


@pytest.mark.parametrize("autopilot", ["px4", "ardupilot", "betaflight"])
def test_a_program_that_never_answers_is_given_up_and_ended(capsys, flight, script, tmp_path, monkeypatch, autopilot):
    monkeypatch.setattr(programs, "PATIENCE", 0.5)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    script("", "etc/init.d-posix/rcS"), script("", "etc/init.d-posix/airframes/1_other")
    silent = script("exec env -u LD_PRELOAD sleep 600", "bin/silent")
    assert "has not answered the simulator" in refusal(capsys, *flight, "--autopilot", autopilot, "--sitl", silent)
    assert running_in(tmp_path) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--autopilot", "px4"], "name your software-in-the-loop build of px4"),
        (["--sitl", "true"], "need an autopilot"),
        (["--autopilot", "px4", "--sitl", "no/such/px4"], "no such file"),
        (["--autopilot", "px4", "--sitl", __file__], "not a program that can be run"),
        (["--autopilot", "px4", "--sitl", "true"], "it must be PX4's build/px4_sitl_default/bin/px4"),
        (["--autopilot", "px4", "--sitl", "true", "--lag", "1"], "which px4 replaces"),
        (["--autopilot", "betaflight", "--sitl", "true", "--positioning", "gps"], "needs the autopilot px4 or"),
        (["--autopilot", "ardupilot", "--sitl", "true", "--sitl-params", "absent.parm"], "no such file"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cause(capsys, flight, options, cause):
    assert cause in refusal(capsys, *flight, *options)


def test_an_autopilot_that_will_not_arm_gives_its_own_reason(capsys, flight, unarmable):
    reason = refusal(capsys, *flight, "--autopilot", "ardupilot", "--sitl", unarmable)
    assert reason == "liqnav: ArduPilot refused to arm: PreArm: the accelerometer reads -10"


def test_a_parameter_that_the_autopilot_lacks_is_refused(capsys, flight, unarmable, tmp_path):
    (file := tmp_path / "mine.parm").write_text("FS_THR_ENABEL 1\n")
    options = "--autopilot", "ardupilot", "--sitl", unarmable, "--sitl-params", file
    assert refusal(capsys, *flight, *options).endswith("has no parameter FS_THR_ENABEL")


@pytest.mark.parametrize("way", ["eval", "nodes"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_or_file_outlives_an_interrupted_flight(workspace, flight, unarmable, tmp_path, way, number):
    (scratch := tmp_path / "scratch").mkdir()
    start = flight if way == "eval" else ("fly", *flight[1:-2], "-o", tmp_path / "out")
    command = [LIQNAV, *map(str, start), "--autopilot", "ardupilot", "--sitl", unarmable]
    with in_a_terminal(command, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        wait_until(lambda: len(running_in(scratch)) == 3)  # its keeper, the program and the program's child
        os.killpg(process.pid, number)
        assert process.wait(30) == (130 if number == signal.SIGINT else -number)
    wait_until(lambda: not running_in(scratch) and not list(scratch.glob("liqnav-sitl-*")), 5)


def test_the_simulators_own_socket_says_when_its_port_is_busy():
    program = Program(Path(sys.executable), "Python")
    program.open(socket.SOCK_DGRAM, 9001)
    with pytest.raises(InputError, match="port 9001, which the autopilot needs, is busy"):
        program.open(socket.SOCK_DGRAM, 9001)
    program.close()


@pytest.mark.parametrize(
    "text",
    [
        "A_B 1\nC -2.5e-1",
        "\ufeffA_B,1\r\nC,-0.25\r\n",
        "# Onboard\n1\t1\tA_B\t1\t6\n1\t1\tC\t-0.25\t9\n",
        " A_B = 1 # why\n\nC\t-.25",
    ],
)
def test_parameter_files_of_each_ground_station_read_alike(tmp_path, text):
    (file := tmp_path / "file").write_text(text, newline="")
    assert read_parameters(str(file)) == {"A_B": 1, "C": -0.25}


@pytest.mark.parametrize(
    "line", ["A", "A 1; reboot", "$(x) 1", "A 1.2.3", "A 1e999", "A 0,5", "A 1 2", "A" * 17 + " 1"]
)
def test_a_line_that_is_no_parameter_is_named(tmp_path, line):
    (file := tmp_path / "file").write_text(f"B 1\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        read_parameters(str(file))


def test_a_parameter_file_with_nothing_in_it_is_refused(tmp_path):
    (file := tmp_path / "file").write_text("# not saved yet\n")
    with pytest.raises(InputError, match="holds no parameters"):
        read_parameters(str(file))
