"""The firmware on an emulated Cortex-M7, under the fuzzers, and with a graph from TensorFlow's converter."""

import importlib.util
import re
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

import cortex_m7
from fuzz import fuzz
from helpers import ROOT, need, simulated_vehicle
from liqnav_adapt.controller import RateController
from liqnav_adapt.graph import Graph
from liqnav_adapt.link.client import Link
from liqnav_adapt.link.ports import SerialPort
from liqnav_core.errors import InputError
from liqnav_core.key import read_key
from liqnav_firmware.results import Result
from rigs import KEY, random_graph

CORE = sorted((ROOT / "firmware/core").glob("*.c"))


def test_the_core_is_strict_c11_and_needs_no_heap_or_system(tmp_path):
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wvla", "-Wdouble-promotion", "-Werror"]
    plain = ["-fno-stack-protector", "-U_FORTIFY_SOURCE"]
    subprocess.run(["cc", "-std=c11", "-O2", *warnings, *plain, "-r", *CORE, "-o", tmp_path / "core.o"], check=True)
    needed = subprocess.check_output(["nm", "--undefined-only", tmp_path / "core.o"], text=True).split()[1::2]
    assert set(needed) <= {"memcpy", "memmove", "memset", "memcmp", "fmaf"}


def test_the_core_refuses_to_build_blind_to_nan():
    done = subprocess.run(["cc", "-ffast-math", "-fsyntax-only", *CORE], capture_output=True, text=True)
    assert "build it with -fno-fast-math" in done.stderr


def test_the_cortex_m7_takes_uploads_and_answers_within_its_budgets():
    need(all(map(shutil.which, cortex_m7.TOOLS)), "Debian's gcc-arm-none-eabi and qemu-system-arm")
    shipped, blocks = Graph.of(RateController.load().network()), []
    with cortex_m7.emulated_board() as board, closing(SerialPort(board.port)) as port:
        with pytest.raises(InputError, match="wrong key"):
            Link(port, KEY).push(shipped)
        link = Link(port, read_key(board.key), blocks.append)
        link.explore(0.1)
        link.push(random_graph(0, (13, 7, 10, 4), tanh=False))  # the known pairs test every remainder of the layers
        assert link.await_trial(link.push(shipped), 60) is Result.CONFIRMED
        costs = board.worst_costs()
    assert (blocks[-1].version, link.status.missed_ticks) == (shipped.version, 0)
    assert 4000 < costs["control"] < 12_000
    assert costs["stack"] < 1900
    assert board.memory["FLASH"] < 32_000
    assert board.memory["RAM"] < 48_000


@pytest.mark.parametrize(("target", "runs", "least_coverage"), [("graph", 200_000, 120), ("link", 3000, 300)])
def test_a_short_seeded_fuzzing_run_finds_nothing(tmp_path, monkeypatch, capfd, target, runs, least_coverage):
    need(shutil.which("clang"), "Debian's clang and libclang-rt-dev")
    monkeypatch.chdir(tmp_path)
    status, log = fuzz(target, [f"-runs={runs}", "-detect_leaks=0"]).returncode, capfd.readouterr().err
    assert status == 0, log[-3000:]
    assert int(re.search(r"DONE +cov: (\d+)", log)[1]) > least_coverage


def test_the_keras_example_converts_pushes_and_flies(tmp_path):
    need(importlib.util.find_spec("tensorflow"), "TensorFlow, from `make tensorflow`")
    with simulated_vehicle(tmp_path / "port", "--gap", "none"):
        command = [sys.executable, ROOT / "examples/keras_to_vehicle.py", tmp_path / "port"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert "past its trial" in done.stdout, done.stdout + done.stderr
    assert float(re.search(r"differs from Keras by (\S+)", done.stdout)[1]) < 1e-5
