"""The decisions of the back ends that fly through another project's ROS driver."""

import math

import numpy as np
import pytest

from liqnav_core.geometry import Command, wrap_angle
from liqnav_policy.autopilots.crazyflie import Crazyflie
from liqnav_policy.autopilots.dji import dji_state
from liqnav_policy.autopilots.driver import Driver
from liqnav_policy.autopilots.settings import vehicle_settings
from liqnav_policy.permit import Order

IN_FLIGHT, ON_THE_GROUND, LOCKED = 2 + 8 + 16, 2 + 8, 64


@pytest.mark.parametrize(
    ("state", "detail"),
    [
        (dji_state(2, 17, 4, 1), ""),
        (dji_state(2, 6, 4, 1), ""),
        (dji_state(2, 6, 0, 1), "authority"),
        (dji_state(2, 6, 4, 0), "authority"),
        (dji_state(2, 15, 4, 1), "of its own"),
        (dji_state(1, 41, 4, 1), "on the ground"),
        (dji_state(0, 6, 4, 1), "not armed"),
    ],
)
def test_who_is_flying(state, detail):
    assert state.obeying == (not detail)
    assert detail in state.detail
    assert bool(state.hazard) == (detail not in ("", "authority"))


class Flight:
    """A Crazyflie with the gains of its Mellinger controller, which follows only positions. It notes its requests."""

    def __init__(self, **changes):
        settings = vehicle_settings(backend="crazyflie", **changes)
        self.crazyflie = Crazyflie(self, settings)
        self.driver = Driver(self.crazyflie, settings)
        self.supervisor, self.can_land, self.heard, self.stuck = IN_FLIGHT, True, True, False
        self.now, self.yaw, self.permit = 0.0, math.pi / 2, None
        self.position = np.array([0.0, 0.0, 0.8])
        self.setpoints, self.requests = [], []

    def go_to(self, position, yaw):
        self.setpoints.append((*position, yaw))
        if not self.stuck:
            self.position += (position - self.position) * self.driver.period * np.array([2, 2, 3.1])
            self.yaw += wrap_angle(yaw - self.yaw) / 2

    def land(self, height, seconds):
        self.requests.append(("land", height, seconds))

    def end_setpoints(self):
        self.requests.append("end")

    def run(self, seconds, command=None):
        for _ in range(round(seconds / self.driver.period)):
            self.now += self.driver.period
            if self.heard:
                orientation = (math.cos(self.yaw / 2), 0, 0, math.sin(self.yaw / 2))
                self.crazyflie.receive_status(self.supervisor, self.now)
                self.crazyflie.receive_pose(tuple(self.position.tolist()), orientation, self.now, self.now)
            self.permit = self.permit or (not self.driver.permit.refusal and self.driver.permit.id)
            if command:
                self.driver.accept(Order(self.permit or 0, command), self.now)
            self.motion = self.driver.step(self.now)
        return self


@pytest.mark.parametrize("command", [Command(0.2, 0.1, 0.25), Command(yaw_rate=0.5), Command(yaw_rate=-0.5)])
def test_a_crazyflie_flies_each_axis_from_where_it_was(command):
    flight = Flight().run(9, command)
    assert math.dist(flight.setpoints[0], (0, 0, 0.8, math.pi / 2)) < 0.2
    assert [*flight.motion.velocity, flight.motion.rates[2]] == pytest.approx(command, abs=1e-3)
    assert flight.driver.state.obeying


def test_a_crazyflies_setpoint_neither_runs_away_nor_reaches_the_floor():
    flight = Flight(crazyflie_floor=0.2)
    flight.stuck = True
    assert flight.run(9, Command(up=0.4, yaw_rate=0.5)).setpoints[-1] == pytest.approx((0, 0, 1.6, math.pi / 2 + 0.5))
    flight.stuck = False
    assert flight.run(6, Command(up=-0.4)).position[2] == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("lost", ["commands", "pose"])
def test_a_crazyflie_hovers_then_lands_and_flies_again_only_when_engaged(lost):
    flight = Flight().run(2, Command(0.2))
    flight.heard, north = lost != "pose", flight.position[1]
    flight.run(1.5, None if lost == "commands" else Command(0.2))
    landing = ("land", 0.04, pytest.approx(0.76 / 0.3))
    assert flight.setpoints[-1] == pytest.approx((0, north, 0.8, math.pi / 2), abs=0.1)
    assert (flight.requests, flight.driver.state.obeying) == ([landing, "end", landing], False)
    flight.heard, flight.position[2], sent = True, 0.5, len(flight.setpoints)
    assert len(flight.run(0.5, Command(0.2)).setpoints) == sent
    flight.permit = None
    flight.run(0.2, Command(0.2))
    assert (flight.setpoints[-1][2], flight.driver.state.obeying) == (0.5, True)


@pytest.mark.parametrize(
    ("changes", "detail"),
    [
        ({"supervisor": ON_THE_GROUND}, "take off first"),
        ({"position": np.array([0, 0, 0.03])}, "take off first"),
        ({"supervisor": IN_FLIGHT + 32}, "tumbled"),
        ({"can_land": False}, "services are missing"),
    ],
)
def test_a_crazyflies_motors_are_never_started(changes, detail):
    flight = Flight()
    vars(flight).update(changes)
    flight.run(1, Command(up=0.3)).run(2)
    assert (flight.setpoints, flight.requests) == ([], [])
    assert detail in flight.driver.state.detail


def test_a_crazyflies_emergency_stop_is_an_override():
    flight = Flight().run(1, Command(0.2))
    flight.supervisor, sent = LOCKED, len(flight.setpoints)
    flight.run(1, Command(0.2))
    assert (len(flight.setpoints), flight.requests) == (sent, ["end"])
    assert (flight.driver.state.connected, flight.driver.state.obeying) == (True, False)
