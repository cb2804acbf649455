"""SimulatedBoard under a plant that shares no code with ours."""

import json
import os
import subprocess

import numpy as np
import pytest

from helpers import BRIEF_TRIAL, LIQNAV, command, mild_adaptation
from liqnav import board as board_module
from liqnav.board import SimulatedBoard
from liqnav_adapt.graph import version_text
from liqnav_core.errors import InputError
from liqnav_core.key import create_key


class OwnPlant:
    """The racer on a gimbal, from its published figures, with one weak motor."""

    INERTIA = np.array([7.69e-4, 10.43e-4, 15.52e-4])

    def __init__(self, board):
        self.board, self.ticks, self.rates = board, 0, np.zeros(3)
        rotors = board.airframe.rotors
        self.arms = np.array([[r.position[1], -r.position[0], 0.0086 if r.spin == "cw" else -0.0086] for r in rotors])
        self.speeds, self.rng = self.steady(np.full(4, board.hover_throttle)), np.random.default_rng(0)

    @staticmethod
    def steady(commands):
        return (-14229.32 * commands**2 + 39125.59 * commands + 86.67) * np.pi / 30

    def tick(self):
        """The error in following the sticks, in °/s."""
        step, self.ticks = 1 / self.board.rate, self.ticks + 1
        setpoint = 60 * np.sin(self.ticks * step * np.array([3.1, 2.3, 1.7]))
        gyro = np.degrees(self.rates) + self.rng.normal(0, 1, 3)
        self.speeds += (
            step / 0.042 * (self.steady(self.board.tick(setpoint, gyro, self.board.hover_throttle)) - self.speeds)
        )
        torque = (9.375e-7 * self.speeds**2 * [1, 0.92, 1.05, 1]) @ self.arms
        self.rates += step * torque / self.INERTIA
        return np.abs(np.degrees(self.rates) - setpoint).mean()

    def fly_during(self, *arguments):
        """As fast as the board allows."""
        with subprocess.Popen([LIQNAV, *map(str, arguments), "--json"], stdout=subprocess.PIPE) as ground:
            while ground.poll() is None:
                self.tick()
            assert ground.returncode == 0
            return json.loads(ground.stdout.read())


@pytest.fixture
def board(tmp_path):
    create_key(tmp_path / "key")
    with SimulatedBoard("racer", tmp_path / "port", tmp_path / "key") as board:
        yield board
    assert not os.path.lexists(tmp_path / "port")


def test_the_pid_holds_up_and_steers_a_users_plant(board):
    plant = OwnPlant(board)
    assert 4 * 9.375e-7 * plant.speeds[0] ** 2 == pytest.approx(0.391 * 9.81, rel=0.01)
    assert np.mean([plant.tick() for _ in range(2000)][500:]) < 8  # ignoring the sticks would give 38
    assert board.active_version == 0
    assert board.tick((0, 0, 0), (0, 0, 0), 0.5, armed=False).tolist() == [0] * 4


def test_a_graph_is_pushed_and_adapted_while_a_users_plant_flies(board, tmp_path, capsys):
    plant, link = OwnPlant(board), ("--port", board.port, "--key", tmp_path / "key")
    version = command(capsys, "graph", "export", "-o", tmp_path / "shipped.tflite")["graph"]
    assert plant.fly_during("graph", "push", tmp_path / "shipped.tflite", *link)["outcome"] == "confirmed"
    assert version_text(board.active_version) == version
    _, settings = mild_adaptation(tmp_path, steps=1)
    plant.fly_during("adapt", *link, "--config", settings, "-o", tmp_path / "out", *BRIEF_TRIAL)
    fitted = json.loads((tmp_path / "out/run-001/log.json").read_text())["steps"][-1]["fitted_gap"]
    # Rotors that spin alike. Between the two pairs, so short a flight tells little.
    assert np.subtract(fitted["motor_gains"][2:], fitted["motor_gains"][:2]) == pytest.approx([0.05, 0.08], abs=0.04)


def test_ticks_wait_for_the_clock_only_while_the_ground_talks(board, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    def seconds_for(ticks):
        began = clock.now
        for _ in range(ticks):
            board.tick((0, 0, 0), (0, 0, 0), 0.3)
        return clock.now - began

    monkeypatch.setattr(board_module, "time", clock := Clock())
    assert seconds_for(720) == 0
    ground = os.open(board.port, os.O_WRONLY | os.O_NOCTTY)
    os.write(ground, b"\0")
    os.close(ground)
    while not seconds_for(1):  # until the terminal has passed the byte on
        pass
    assert seconds_for(720) == pytest.approx(1)
    assert seconds_for(7200) == pytest.approx(4, abs=0.01)


def test_bad_input_is_refused_and_leaves_no_port(board, tmp_path):
    for arguments, cause in [
        (("nothing", tmp_path / "other", tmp_path / "key"), "not a shipped airframe"),
        (("racer", tmp_path / "other", tmp_path / "none"), "no such key file"),
        (("racer", board.port, tmp_path / "key"), "it exists"),
    ]:
        with pytest.raises(InputError, match=cause):
            SimulatedBoard(*arguments)
    assert not os.path.lexists(tmp_path / "other")
    with pytest.raises(InputError, match="three rates each"):
        board.tick((0, 0), (0, 0, 0, 0), 0.3)
    board.close()
    with pytest.raises(InputError, match="closed"):
        board.tick((0, 0, 0), (0, 0, 0), 0.3)
