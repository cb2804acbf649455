"""key, firmware-config, vehicle and graph, through pyserial and a pseudo-terminal."""

import hashlib
import json
import os
import subprocess
from contextlib import closing

import numpy as np
import pytest

from helpers import LIQNAV, liqnav, simulated_vehicle, wait_until
from liqnav.cli.main import main
from liqnav_adapt.link.ports import SerialPort
from liqnav_core.airframe_id import AirframeId
from liqnav_core.errors import InputError
from liqnav_core.key import create_key, key_path, read_key
from liqnav_firmware.uart import PtyWire
from liqnav_sim.vehicle.airframe import load_airframe
from rigs import random_graph, random_network
from tflite_builder import linear

DIGITS = bytes(range(100, 132)).hex()


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "g.tflite").write_bytes(random_graph(0).file)
    return tmp_path


def test_a_key_is_random_private_and_never_replaced(here):
    assert json.loads(liqnav("key", "--json").stdout) == {"file": str(key_path()), "created": True}
    first = read_key(key_path())
    assert key_path().stat().st_mode & 0o777 == 0o600
    assert "already holds a key" in liqnav("key").stdout
    assert create_key(here / "other")
    assert read_key(key_path()) == first != read_key(here / "other")


@pytest.mark.parametrize("text", [DIGITS, f"\ufeff{DIGITS.upper()}\r\n", f" {DIGITS[:32]}\n{DIGITS[32:]} \n\n"])
def test_a_key_survives_editors(here, text):
    (here / "key").write_text(text, "utf-8")
    assert read_key(here / "key").hex() == DIGITS


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "64 hex"), (DIGITS[2:].encode(), "64 hex"), (DIGITS.encode("utf-16"), "UTF-8"), (b"0" * 64, "no secret")],
)
def test_a_bad_key_is_refused_without_showing_it(here, content, cause):
    (here / "key").write_bytes(content)
    with pytest.raises(InputError, match=cause) as refusal:
        read_key(here / "key")
    assert DIGITS[8:16] not in str(refusal.value)


def test_the_firmwares_header_needs_a_key_and_an_airframe_and_is_private(here, capsys):
    command = ["firmware-config", "--airframe", "heavy", "-o", "c.h"]
    assert main(command) == 2
    assert "liqnav key" in capsys.readouterr().err
    assert main(["key"]) == 0
    assert main(["firmware-config", "-o", "c.h"]) == 2
    assert "--airframe" in capsys.readouterr().err
    assert main(command) == 0
    assert f"{AirframeId.of(load_airframe('heavy')).number:#010x}" in (here / "c.h").read_text()
    assert (here / "c.h").stat().st_mode & 0o777 == 0o600


ROWS = np.random.default_rng(0).integers(-3, 4, (6, 13))


@pytest.mark.parametrize(
    "saved",
    [ROWS, ROWS.astype(">f8"), np.asfortranarray(ROWS, "f2"), ROWS[:, None].astype("f4"), ROWS[0], ROWS[:0]],
    ids=["int", "big-endian", "fortran", "batch axis", "one row", "no rows"],
)
def test_graph_run_takes_rows_however_they_were_saved(here, saved):
    np.save("in.npy", saved)
    assert main(["graph", "run", "g.tflite", "--inputs", "in.npy", "-o", "out.npy"]) == 0
    np.testing.assert_allclose(np.load("out.npy"), random_network(0)(saved.reshape(-1, 13).astype("f4")), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run g.tflite --inputs wide.npy -o out.npy", "(6, 26), and the graph takes rows of 13"),
        ("run g.tflite --inputs objects.npy -o out.npy", "not a whole .npy file"),
        ("run g.tflite --inputs cut.npy -o out.npy", "not a whole .npy file"),
        ("run g.tflite --inputs g.tflite -o out.npy", "not a whole .npy file"),
        ("run g.tflite --inputs header.npy -o out.npy", "not a whole .npy file"),
        ("push c.npz --port none", "liqnav graph export"),
        ("run g.tflite --inputs text.npy -o out.npy", "not real numbers"),
        ("run g.tflite --inputs none.npy -o out.npy", "none.npy: No such file"),
        ("run g.tflite --inputs wide.npy -o wide.npy", "would replace its input"),
        ("run wide.npy --inputs wide.npy -o out.npy", "not a .tflite file"),
        ("run big.tflite --inputs wide.npy -o out.npy", "big.tflite: too large"),
        ("push big.tflite --port none", "big.tflite: too large"),
        ("push g.tflite --port none", "none: no such port"),
        ("push g.tflite --port g.tflite", "not a serial port"),
        ("push g.tflite --port none --baud 5", "from 9600"),
        ("export g.tflite -o out.tflite", "g.tflite"),
        ("export -o out.npz", "must end in .tflite"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(here, capsys, arguments, cause):
    for name, values in {"wide": np.ones((6, 26)), "objects": [{}], "text": ["a"] * 13, "cut": ROWS}.items():
        np.save(name, values)
    os.truncate("cut.npy", 200)
    (here / "header.npy").write_bytes((here / "wide.npy").read_bytes().replace(b"}", b"("))
    (here / "big.tflite").write_bytes(linear(np.ones((70, 70))).file())
    before = {path: path.read_bytes() for path in here.iterdir()}
    assert main(["graph", *arguments.split()]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert {path: path.read_bytes() for path in here.iterdir()} == before


def test_graphs_are_pushed_reverted_and_rolled_back_on_a_flying_vehicle(here, capsys):
    def graph(*arguments):
        status, printed = main(["graph", *arguments, "--json"]), capsys.readouterr()
        return status, json.loads(printed.out) if printed.out else printed.err

    version = graph("export", "-o", "good.tflite")[1]["graph"]
    assert hashlib.sha256((here / "good.tflite").read_bytes()).hexdigest().startswith(version)
    (here / "sine.tflite").write_bytes(random_graph(0, (1, 1)).file)
    create_key(here / "other")
    with simulated_vehicle("port", "--gap", "none", "--loss", 0.0005):
        status, pushed = graph("push", "good.tflite", "--port", "port")
        assert (status, pushed["outcome"], pushed["active"]) == (0, "confirmed", version)
        status, pushed = graph("push", "g.tflite", "--port", "port")
        assert (status, pushed["outcome"], pushed["active"]) == (1, "poor_tracking", version)
        assert "already failed" in graph("push", "g.tflite", "--port", "port")[1]
        assert "wrong key" in graph("push", "g.tflite", "--port", "port", "--key", "other")[1]
        assert "no such key file" in graph("push", "g.tflite", "--port", "port", "--key", "none")[1]
        assert "needs 13 or 27 to 4" in graph("push", "sine.tflite", "--port", "port")[1]
        with closing(SerialPort("port")):
            assert "busy" in graph("rollback", "--port", "port")[1]
        assert "it exists" in liqnav("vehicle", "--port", "port").stderr
        assert graph("rollback", "--port", "port") == (0, {"active": "PID"})
    assert not os.path.lexists("port")


def test_a_killed_vehicles_port_leads_to_no_other_terminal(here):
    with subprocess.Popen([LIQNAV, "vehicle", "--port", "port"], stderr=subprocess.DEVNULL) as killed:
        wait_until((here / "port").exists)
        killed.kill()
    with closing(PtyWire()):
        assert not os.path.exists("port")
    assert main(["vehicle", "--port", "port", "--seconds", "1"]) == 0


def test_a_vehicle_that_cannot_be_held_says_so(here, caplog):
    (here / "gap.yaml").write_text("motor_gains: [0.3, 0.3, 0.3, 0.3]")
    assert main(["vehicle", "--airframe", "heavy", "--gap", "gap.yaml", "--seconds", "3"]) == 0
    assert "cannot hold it" in caplog.text
