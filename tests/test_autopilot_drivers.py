"""The decisions of the back ends that fly through another project's ROS driver."""

import math

import pytest

from liqnav_core.geometry import Command
from liqnav_policy.vehicles.crazyflie import Crazyflie
from liqnav_policy.vehicles.driver import Driver
from liqnav_policy.vehicles.settings import vehicle_settings
from liqnav_policy.vehicles.states import dji_state, mavros_state

IN_FLIGHT, ON_THE_GROUND, LOCKED = 2 + 8 + 16, 2 + 8, 64


@pytest.mark.parametrize(
    ("state", "detail"),
    [
        (mavros_state(True, True, "OFFBOARD"), ""),
        (mavros_state(True, True, "GUIDED"), ""),
        (mavros_state(True, True, "GUIDED_NOGPS"), "not in"),
        (mavros_state(True, True, "AUTO.RTL"), "not in"),
        (mavros_state(True, False, "OFFBOARD"), "not armed"),
        (mavros_state(False, True, "OFFBOARD"), "cannot hear"),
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


class Flight:
    """A Crazyflie that holds its setpoints exactly, and notes its requests."""

    def __init__(self, server_yaw_sign=1, **changes):
        settings = vehicle_settings(backend="crazyflie", **changes)
        self.crazyflie = Crazyflie(self, settings)
        self.driver = Driver(self.crazyflie, settings)
        self.server_yaw_sign, self.supervisor = server_yaw_sign, IN_FLIGHT
        self.can_land, self.heard, self.stuck = True, True, False
        self.now, self.north, self.height, self.yaw = 0.0, 0.0, 0.8, math.pi / 2
        self.setpoints, self.requests = [], []

    def hover(self, forward, left, yaw_rate, height):
        self.setpoints.append((forward, left, yaw_rate, height))
        self.north += forward * self.driver.period
        self.yaw += self.server_yaw_sign * yaw_rate * self.driver.period
        self.height = self.height if self.stuck else height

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
                self.crazyflie.receive_pose((0, self.north, self.height), orientation, self.now, self.now)
            if command:
                self.driver.accept(command, self.now)
            self.motion = self.driver.step(self.now)
        return self


def test_a_crazyflie_climbs_from_the_height_it_was_at():
    flight = Flight().run(1.05, Command(0.2, 0.1, 0.25))
    assert flight.setpoints[0] == (0.2, 0.1, 0, 0.8)
    assert flight.height == pytest.approx(1.05)
    assert flight.motion.velocity == pytest.approx((0.2, 0, 0.25))
    assert flight.driver.state.obeying


def test_a_crazyflies_height_neither_runs_away_nor_reaches_the_floor():
    flight = Flight(crazyflie_floor=0.2)
    flight.stuck = True
    assert flight.run(5, Command(up=0.4)).setpoints[-1][3] == pytest.approx(1.1)
    flight.stuck = False
    assert flight.run(9, Command(up=-0.4)).height == pytest.approx(0.3)


@pytest.mark.parametrize("lost", ["commands", "pose"])
def test_a_crazyflie_hovers_then_lands_and_can_resume(lost):
    flight = Flight().run(1, Command(0.2))
    flight.heard = lost != "pose"
    flight.run(1.5, None if lost == "commands" else Command(0.2))
    landing = ("land", 0.04, pytest.approx(0.76 / 0.3))
    assert (flight.setpoints[-1], flight.requests) == ((0, 0, 0, 0.8), [landing, "end", landing])
    assert not flight.driver.state.obeying
    flight.heard, flight.height = True, 0.5
    flight.run(0.2, Command(0.2))
    assert (flight.setpoints[-1], flight.driver.state.obeying) == ((0.2, 0, 0, 0.5), True)


@pytest.mark.parametrize(
    ("changes", "detail"),
    [
        ({"supervisor": ON_THE_GROUND}, "take off first"),
        ({"height": 0.03}, "take off first"),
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


@pytest.mark.parametrize("server_yaw_sign", [1, -1])
@pytest.mark.parametrize("yaw_rate", [0.3, -0.3])
def test_a_crazyflie_turns_the_right_way_or_lands(server_yaw_sign, yaw_rate):
    right = Flight(server_yaw_sign, crazyflie_reverse_yaw=server_yaw_sign < 0).run(10, Command(yaw_rate=yaw_rate))
    assert (right.motion.rates[2], right.requests) == (pytest.approx(yaw_rate), [])
    wrong = Flight(server_yaw_sign, crazyflie_reverse_yaw=server_yaw_sign > 0).run(10, Command(yaw_rate=yaw_rate))
    assert (abs(wrong.yaw - math.pi / 2) < 0.6, len(wrong.requests)) == (True, 3)
    assert "crazyflie_reverse_yaw" in wrong.driver.state.detail
