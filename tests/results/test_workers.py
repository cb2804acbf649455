import functools
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from helpers import ROOT, command, need, refusal
from liqnav.jobs.workers import Workers
from liqnav_core.errors import InputError


def square_after_dying_once(folder, number):
    if number == 3 and not (folder / "died").exists():
        (folder / "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def always_die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def refuse(number):
    raise InputError(f"no {number}")


def test_a_local_worker_that_dies_loses_nothing(tmp_path):
    results = Workers(2).run(functools.partial(square_after_dying_once, tmp_path), range(9), fork=True)
    assert sorted(results) == [(number, number**2) for number in range(9)]
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize(("job", "cause"), [(always_die, "the workers keep dying"), (refuse, r"no \d")])
def test_a_job_that_cannot_finish_ends_in_one_message(job, cause):
    with pytest.raises(InputError, match=cause):
        list(Workers(2).run(job, range(4), fork=True))


@pytest.mark.parametrize("world", [("--hard",), ("--rate-loop", "firmware", "--airframe", "racer", "--gap", "default")])
def test_eval_gives_the_same_whatever_the_number_of_workers(capsys, room_file, world):
    options = ("eval", "--scene", room_file, "--up", "+z", "--task", "single", "--runs", 3, *world)
    assert command(capsys, *options, "--workers", 1) == command(capsys, *options, "--workers", 2)


def test_a_wrong_ray_address_is_refused_at_once(capsys, room_file):
    options = ("eval", "--scene", room_file, "--up", "+z", "--task", "single", "--runs", 1, "--ray")
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        assert "Connection refused" in refusal(capsys, *options, f"127.0.0.1:{never_listening.getsockname()[1]}")
    assert "an address is HOST:PORT" in refusal(capsys, *options, "127.0.0.1")


def test_on_ray_with_workers_killed_the_results_equal_the_local_ones(tmp_path, capsys, room_file, paper_data):
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    need(subprocess.run([*isolated, "true"]).returncode == 0, "network namespaces")
    (config := tmp_path / "brief.yaml").write_text("{window: 2, shift: 200}")
    scene = ("--scene", str(room_file), "--up", "+z")

    def commands(out):
        return [
            ["collect", *scene, "--expert", "ours", "--episodes", "4", "-o", str(tmp_path / out / "data")],
            ["eval", *scene, "--task", "pair", "--runs", "4", "--hard"],
            [
                "tune",
                "--data",
                str(paper_data),
                "--config",
                str(config),
                "--trials",
                "3",
                "--epochs",
                "2",
                "-o",
                str(tmp_path / out / "tune"),
            ],
        ]

    probe = [*isolated, sys.executable, ROOT / "tests/support/ray_probe.py", json.dumps(commands("ray"))]
    done = subprocess.run(probe, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    reports = json.loads(done.stdout)  # Ray's own messages must not follow the result
    local = [command(capsys, *arguments, "--workers", 1) for arguments in commands("local")]
    assert [report["killed"] for report in reports] == [1, 1, 1]
    assert [report["result"] for report in reports[1:]] == local[1:]
    for file in (tmp_path / "local/data").iterdir():
        assert (tmp_path / "ray/data" / file.name).read_bytes() == file.read_bytes()
