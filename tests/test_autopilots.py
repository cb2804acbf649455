"""The MAVLink back ends over real sockets and terminals, with time passed in."""

import contextlib
import math
import os
import socket
import time
import tty

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mavlink_endpoint as mavlink
from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command
from liqnav_policy.vehicles.channels import open_channel
from liqnav_policy.vehicles.driver import Driver
from liqnav_policy.vehicles.mavlink import MavlinkBackend
from liqnav_policy.vehicles.settings import DEFAULT_CONNECTIONS, vehicle_settings
from mavlink_endpoint import Endpoint, UdpWire, heartbeat, loopback_socket

MOVE = Command(0.25, 0.125, -0.375, 0.5)
both_autopilots = pytest.mark.parametrize("autopilot", ["px4", "ardupilot"])


class TcpWire:
    def __init__(self):
        self.server, self.client = loopback_socket(socket.SOCK_STREAM), None
        self.server.listen()
        self.connection = f"tcp:127.0.0.1:{self.server.getsockname()[1]}"

    def read(self):
        with contextlib.suppress(OSError):
            accepted = self.server.accept()[0]
            self.unplug()
            self.client = accepted
            self.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            return self.client.recv(65536, socket.MSG_DONTWAIT) if self.client else b""
        return b""

    def write(self, data):
        with contextlib.suppress(OSError):
            if self.client:
                self.client.send(data)

    def unplug(self):
        if self.client:
            self.client.close()
        self.client = None

    def close(self):
        self.unplug()
        self.server.close()


class SerialWire:
    def __init__(self, path):
        self.path, self.ends, self.connection = path, (), f"{path}:57600"

    def plug_in(self):
        self.ends = os.openpty()
        tty.setraw(self.ends[1])
        os.set_blocking(self.ends[0], False)
        self.path.symlink_to(os.ttyname(self.ends[1]))

    def read(self):
        time.sleep(0.001)  # a terminal passes bytes on in the background
        with contextlib.suppress(BlockingIOError):
            return os.read(self.ends[0], 65536) if self.ends else b""
        return b""

    def write(self, data):
        if self.ends:
            os.write(self.ends[0], data)

    def close(self):
        self.path.unlink(missing_ok=True)
        for end in self.ends:
            os.close(end)
        self.ends = ()


class Bench:
    def __init__(self, autopilot, wire, connection, **changes):
        settings = vehicle_settings(**{"backend": autopilot, "connection": connection} | changes)
        self.endpoint, self.wire = Endpoint(autopilot), wire
        self.driver = Driver(MavlinkBackend(settings), settings)
        self.now, self.motion = 0.0, None
        self.hears_autopilot = self.reaches_autopilot = True

    @property
    def state(self):
        return self.driver.state

    @property
    def flown(self):
        return self.endpoint.flies(self.now)

    def step(self, command=None):
        self.now += self.driver.period
        if command:
            self.driver.accept(command, self.now)
        self.motion = self.driver.step(self.now) or self.motion
        self.serve()

    def serve(self):
        received = self.wire.read()
        answer = self.endpoint.exchange(received if self.reaches_autopilot else b"", self.now)
        if self.hears_autopilot:
            self.wire.write(answer)

    def run(self, seconds, command=None):
        for _ in range(round(seconds / self.driver.period)):
            self.step(command)

    def until(self, condition, command=None):
        """Returns how long it took on the bench's own clock."""
        began = self.now
        while not condition():
            assert self.now - began < 200, self.state
            self.step(command)
        return self.now - began

    def hand_to_computer(self):
        self.until(lambda: self.endpoint.select("computer", self.now) and self.state.obeying, MOVE)
        self.until(lambda: self.flown == MOVE and self.motion, MOVE)
        return self


@pytest.fixture
def bench():
    with contextlib.ExitStack() as stack:

        def make(autopilot="px4", wire=None, connection=None, **changes):
            wire = wire or UdpWire(loopback_socket())
            stack.callback(wire.close)
            if isinstance(wire, UdpWire):
                connection = connection or f"udpout:127.0.0.1:{wire.socket.getsockname()[1]}"
            made = Bench(autopilot, wire, connection or wire.connection, **changes)
            stack.callback(made.driver.close, 0.0)
            return made

        yield make


@both_autopilots
def test_every_axis_keeps_its_meaning_at_any_heading_in_a_steady_stream(bench, autopilot):
    link = bench(autopilot).hand_to_computer()
    assert link.state == (True, True, True, {"px4": "OFFBOARD", "ardupilot": "GUIDED"}[autopilot], "")
    link.endpoint.place(xyzw=Rotation.from_euler("z", 2.0).as_quat())
    setpoints, heartbeats = len(link.endpoint.setpoints), link.endpoint.heartbeats
    for _ in range(25):
        link.run(0.05, MOVE)
        link.run(0.15)
    assert [setpoint for _, setpoint in link.endpoint.setpoints[setpoints:]] == [MOVE] * 100
    assert link.endpoint.heartbeats - heartbeats in (4, 5)


def test_odometry_comes_back_in_ros_frames(bench):
    link, rng = bench().hand_to_computer(), np.random.default_rng(0)
    for _ in range(10):
        position, velocity, rates, angles = rng.uniform(-1, 1, (4, 3))
        body = Rotation.from_euler("ZYX", angles * [3, 1, 1])
        link.endpoint.place(position, body.as_quat(), velocity, rates)
        link.run(0.2)
        motion = link.motion
        assert [*motion.position, *motion.velocity, *motion.rates] == pytest.approx(
            [*position, *velocity, *rates], abs=1e-5
        )
        assert (Rotation.from_quat(np.roll(motion.orientation, -1)) * body.inv()).magnitude() < 1e-5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_an_estimate_that_is_not_finite_gives_no_odometry(bench, bad):
    link = bench().hand_to_computer()
    link.hears_autopilot = False
    link.run(0.1)
    link.motion = None
    for attitude, position in ((bad, 0), (0, bad)):
        link.wire.write(mavlink.packet(mavlink.ATTITUDE, 0, *[attitude] * 6))
        link.wire.write(mavlink.packet(mavlink.LOCAL_POSITION_NED, 0, *[position] * 6))
        link.step()
    assert link.motion is None


@both_autopilots
def test_when_commands_stop_it_hovers_then_falls_silent_and_resumes(bench, autopilot):
    link = bench(autopilot).hand_to_computer()
    assert link.until(lambda: link.flown == HOVER) <= 0.3 + 1e-9
    hovering_from = link.now
    link.run(5)
    last_at, last = link.endpoint.setpoints[-1]
    assert (last, last_at - hovering_from) == (HOVER, pytest.approx(0.5, abs=0.06))
    assert link.state.mode == {"px4": "LOITER", "ardupilot": "GUIDED"}[autopilot]
    link.hand_to_computer()


def test_a_stalled_process_still_hovers_before_it_falls_silent(bench):
    link = bench("ardupilot").hand_to_computer()
    link.now += 2
    link.step()
    assert link.flown == HOVER


def test_a_longer_time_out_bridges_slow_commands(bench):
    link = bench(command_timeout=0.5).hand_to_computer()
    for _ in range(5):
        link.run(0.3)
        link.step(MOVE)
    assert {setpoint for _, setpoint in link.endpoint.setpoints} == {MOVE}


@pytest.mark.parametrize("bad", [math.nan, -math.inf, 1e39])
def test_a_command_that_is_not_a_speed_means_hover(bench, bad):
    link = bench().hand_to_computer()
    for axis in Command._fields:
        link.step(MOVE._replace(**{axis: bad}))
        assert link.flown == HOVER


@both_autopilots
def test_it_waits_for_the_pilot_and_reports_an_override(bench, autopilot):
    link = bench(autopilot)
    link.endpoint.armed = False
    link.run(3)
    assert (link.state.detail, link.endpoint.setpoints) == ("not armed", [])
    assert link.endpoint.select("computer", link.now) == (autopilot == "ardupilot")
    link.run(3, MOVE)  # the endpoint fails on any attempt to arm or change mode
    assert not link.state.obeying
    link.endpoint.armed = True
    link.hand_to_computer()
    link.endpoint.select("pilot", link.now)
    assert link.until(lambda: not link.state.obeying, MOVE) < 0.35
    link.run(3, MOVE)
    assert link.state[:4] == (True, True, False, {"px4": "POSCTL", "ardupilot": "LOITER"}[autopilot])


def test_shutting_down_sends_a_hover_unless_it_has_handed_over(bench):
    flying, idle = bench().hand_to_computer(), bench()
    idle.run(1)
    for link in (flying, idle):
        link.driver.close(link.now)
        link.serve()
    assert (flying.flown, idle.endpoint.setpoints) == (HOVER, [])


@both_autopilots
def test_an_autopilot_that_cannot_be_heard_is_told_to_hover_within_half_a_second(bench, autopilot):
    link = bench(autopilot).hand_to_computer()
    link.hears_autopilot = False
    assert link.until(lambda: link.flown == HOVER, MOVE) <= 0.5 + 1e-9
    assert not link.state.connected
    link.run(8, MOVE)
    assert link.now - link.endpoint.setpoints[-1][0] > 7
    assert "no heartbeat" in link.state.detail
    link.hears_autopilot = True
    link.hand_to_computer()


@pytest.mark.parametrize("outage", [1, 10])
def test_a_restarted_autopilot_is_asked_for_telemetry_again(bench, outage):
    link = bench().hand_to_computer()
    link.hears_autopilot = link.reaches_autopilot = False
    link.run(outage, MOVE)
    link.endpoint, link.motion = Endpoint("px4"), None
    link.hears_autopilot = link.reaches_autopilot = True
    link.hand_to_computer()


def test_only_the_autopilots_own_heartbeats_count(bench):
    link, offboard = bench(), mavlink.MODES["px4"]["computer"]
    link.hears_autopilot = False
    for stranger, hint in [
        (heartbeat(8, offboard, vehicle=6, system=255, component=190), "no heartbeat"),  # a ground station
        (heartbeat(12, offboard, component=154), "no heartbeat"),  # a gimbal
        (heartbeat(8, offboard), "no heartbeat"),
        (heartbeat(12, offboard, system=2), "heard px4 as system 2"),
        (heartbeat(3, 4), "heard ardupilot as system 1"),
    ]:
        for _ in range(3):
            link.step(MOVE)
            link.wire.write(stranger)
        assert (link.state.connected, link.endpoint.setpoints) == (False, [])
        assert hint in link.state.detail


def test_a_plane_in_mode_four_is_not_guided(bench):
    link = bench("ardupilot")
    link.hears_autopilot = False
    link.step()
    link.wire.write(heartbeat(3, 4, vehicle=1))
    link.step()
    assert link.state == (True, True, False, "ACRO", "not a copter")


def test_it_outlives_noise_on_the_line(bench):
    link, rng = bench().hand_to_computer(), np.random.default_rng(0)
    for _ in range(200):
        link.wire.write(rng.bytes(rng.integers(1, 600)))
        link.step(MOVE)
    link.run(2, MOVE)
    link.hand_to_computer()


def test_listening_it_answers_the_autopilot_and_no_one_else(bench):
    with loopback_socket() as finder:
        address = finder.getsockname()
    link = bench(wire=UdpWire(loopback_socket(), address), connection=f"udpin:127.0.0.1:{address[1]}")
    link.hand_to_computer()
    with loopback_socket() as station:
        for _ in range(40):
            station.sendto(heartbeat(8, 0, vehicle=6, system=255, component=190), address)
            link.step(MOVE)
        assert (UdpWire(station).read(), link.flown) == (b"", MOVE)


def test_tcp_reconnects_after_a_close_and_after_silence(bench):
    link = bench("ardupilot", TcpWire()).hand_to_computer()
    link.wire.unplug()
    link.until(lambda: not link.state.connected or link.wire.client, MOVE)
    link.endpoint = Endpoint("ardupilot")
    link.hand_to_computer()
    first, link.hears_autopilot = link.wire.client, False
    link.until(lambda: link.wire.client is not first)
    link.hears_autopilot = True
    link.hand_to_computer()


def test_a_serial_port_may_come_late_and_be_unplugged(bench, tmp_path):
    link = bench(wire=SerialWire(tmp_path / "ttyACM0"))
    for _ in range(2):
        link.until(lambda: "No such file" in link.state.detail, MOVE)
        link.wire.plug_in()
        link.endpoint = Endpoint("px4")
        link.hand_to_computer()
        with pytest.raises(InputError, match="busy"):
            open_channel(link.wire.connection)
        link.wire.close()


@pytest.mark.parametrize(
    ("connection", "cause"),
    [
        ("com3", "expected udpin:HOST:PORT"),
        ("udpin:127.0.0.1", "expected"),
        ("tcp:127.0.0.1:70000", "expected"),
        ("udpin::14540", "expected"),
        ("{folder}/port:12", "baud rate"),
        ("{folder}", "not a serial port"),
        ("udpin:127.0.0.1:{port}", "already in use"),
    ],
)
def test_an_impossible_connection_says_why(tmp_path, connection, cause):
    with loopback_socket() as taken, pytest.raises(InputError, match=cause):
        open_channel(connection.format(folder=tmp_path, port=taken.getsockname()[1]))


@pytest.mark.parametrize("changes", [{"backend": "tello"}, {"command_timeout": 0.05}, {"setpoint_rate": 1}])
def test_a_bad_setting_is_named(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        vehicle_settings(**changes)


@both_autopilots
def test_the_default_connection_stays_on_this_machine(autopilot):
    assert vehicle_settings(backend=autopilot).address == DEFAULT_CONNECTIONS[autopilot]
    assert DEFAULT_CONNECTIONS[autopilot].startswith("udpin:127.0.0.1:")
