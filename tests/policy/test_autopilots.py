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

import mavlink_packets as mavlink
from fault_sequences import Sequence
from liqnav_core.errors import InputError
from liqnav_core.geometry import Command
from liqnav_policy.autopilots.channels import open_channel
from liqnav_policy.autopilots.driver import Driver
from liqnav_policy.autopilots.last_word import LastWord
from liqnav_policy.autopilots.mavlink import MavlinkBackend
from liqnav_policy.autopilots.settings import DEFAULT_CONNECTIONS, vehicle_settings
from liqnav_policy.permit import Order
from mavlink_endpoint import HEALTHY, IN_AIR, MODES, ON_GROUND, TAKEOFF, WITHOUT_GPS, Endpoint
from mavlink_packets import UdpWire, heartbeat, loopback_socket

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
    """It is the guard, too: its orders carry the permit that it took when it last engaged."""

    def __init__(self, autopilot, wire, connection, **changes):
        settings = vehicle_settings(**{"backend": autopilot, "connection": connection} | changes)
        self.endpoint, self.wire = Endpoint(autopilot), wire
        self.driver = Driver(MavlinkBackend(settings), settings)
        self.now, self.motion, self.permit = 0.0, None, 0
        self.hears_autopilot = self.reaches_autopilot = True

    @property
    def state(self):
        return self.driver.state

    @property
    def moving(self):
        return self.endpoint.is_told_to_move(self.now)

    @property
    def refusal(self):
        return self.driver.permit.refusal

    def step(self, command=None):
        self.now += self.driver.period
        if command:
            self.driver.accept(Order(self.permit, command), self.now)
        self.motion = self.driver.step(self.now) or self.motion
        self.serve()

    def serve(self):
        received = self.wire.read()
        self.endpoint.fly(self.now)
        answer = self.endpoint.exchange(received if self.reaches_autopilot else b"", self.now)
        if self.hears_autopilot:
            self.wire.write(answer)

    def run(self, seconds, command=None):
        """Returns how far it went."""
        start = self.endpoint.position.copy()
        for _ in range(round(seconds / self.driver.period)):
            self.step(command)
        return math.dist(start, self.endpoint.position)

    def until(self, condition, command=None):
        """Returns how long it took on the bench's own clock."""
        began = self.now
        while not condition():
            assert self.now - began < 200, (self.state, self.driver.permit)
            self.step(command)
        return self.now - began

    def engage(self):
        self.permit = self.driver.permit.id
        return True

    def hand_to_computer(self):
        self.endpoint.select("pilot", self.now)
        self.run(0.3)
        self.until(lambda: not self.refusal)
        self.until(lambda: self.engage() and self.endpoint.select("computer", self.now) and self.moving, MOVE)
        self.until(lambda: self.state.obeying, MOVE)
        return self

    def stays_stopped(self):
        """Although the orders go on."""
        for _ in range(100):
            self.step(MOVE)
            assert not self.moving
        return self.driver.activity == "silent"


@pytest.fixture
def bench():
    with contextlib.ExitStack() as stack:

        def make(autopilot="px4", wire=None, connection=None, **changes):
            wire = wire or UdpWire(loopback_socket())
            stack.callback(wire.close)
            made = Bench(autopilot, wire, connection or wire.connection, **changes)
            stack.callback(made.driver.close, 0.0)
            return made

        yield make


@both_autopilots
@pytest.mark.parametrize("command", [MOVE._replace(yaw_rate=0.0), Command(up=0.2, yaw_rate=-0.5), Command(0.01)])
def test_every_axis_keeps_its_meaning_at_any_heading_in_a_steady_stream(bench, autopilot, command):
    link = bench(autopilot)
    link.endpoint.place(xyzw=Rotation.from_euler("z", 2.0).as_quat())
    link.hand_to_computer().run(6, command)
    setpoints, heartbeats = len(link.endpoint.setpoints), link.endpoint.heartbeats
    for _ in range(25):
        link.run(0.05, command)
        link.run(0.15)
    assert link.state[:5] == (True, True, True, {"px4": "OFFBOARD", "ardupilot": "GUIDED"}[autopilot], "")
    assert [*link.motion.velocity, link.motion.rates[2]] == pytest.approx(command, rel=0.06, abs=0.002)
    assert len(link.endpoint.setpoints) - setpoints == 100
    assert link.endpoint.heartbeats - heartbeats in (4, 5)


def test_odometry_comes_back_in_ros_frames(bench):
    link, rng = bench(), np.random.default_rng(0)
    link.endpoint.fly = lambda now: None
    link.until(lambda: link.motion)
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
def test_when_orders_stop_it_hovers_and_then_waits_for_a_new_engage(bench, autopilot):
    link = bench(autopilot).hand_to_computer()
    assert link.until(lambda: not link.moving) <= 0.3 + 1e-9
    link.run(0.3)
    link.run(0.2, MOVE)
    assert link.moving
    link.until(lambda: not link.moving)
    hovering_from = link.now
    link.run(5)
    assert link.endpoint.setpoints[-1].at - hovering_from == pytest.approx(0.5, abs=0.06)
    assert link.state.mode == {"px4": "POSCTL", "ardupilot": "GUIDED"}[autopilot]
    assert link.stays_stopped()
    link.hand_to_computer()


@both_autopilots
def test_a_stalled_process_hovers_and_does_not_fly_on(bench, autopilot):
    link = bench(autopilot).hand_to_computer()
    link.now += 0.9
    assert link.stays_stopped()


@both_autopilots
def test_it_obeys_no_order_without_its_permit_and_none_after_a_release(bench, autopilot):
    link = bench(autopilot)
    link.endpoint.mode = "computer" if autopilot == "ardupilot" else "pilot"
    assert (link.stays_stopped(), link.endpoint.setpoints) == (True, [])
    link.hand_to_computer()
    assert link.driver.accept(Order(link.permit, MOVE, release=True), link.now)
    assert link.stays_stopped()


@both_autopilots
def test_it_has_limits_of_its_own(bench, autopilot):
    link = bench(autopilot).hand_to_computer()
    link.run(8, Command(30.0, 40.0, -1e39))
    assert link.motion.velocity == pytest.approx((0.6, 0.8, -0.8), rel=0.05)
    assert "limits" in link.driver.activity


def test_a_longer_time_out_bridges_slow_commands(bench):
    link = bench(command_timeout=0.5).hand_to_computer()
    for _ in range(5):
        link.run(0.3)
        link.step(MOVE)
    assert all(setpoint.moving for setpoint in link.endpoint.setpoints)


@pytest.mark.parametrize("bad", [math.nan, -math.inf])
def test_a_command_that_is_not_a_speed_means_hover(bench, bad):
    link = bench().hand_to_computer()
    for axis in Command._fields:
        link.step(MOVE._replace(**{axis: bad}))
        assert not link.moving


@both_autopilots
def test_it_waits_for_the_pilot_and_reports_an_override(bench, autopilot):
    link = bench(autopilot)
    link.endpoint.armed = False
    link.until(lambda: link.engage() and link.now > 3, MOVE)  # the endpoint fails on any attempt to arm or change mode
    assert (link.state.detail, link.refusal, link.endpoint.setpoints) == ("not armed", "not armed", [])
    link.endpoint.armed = True
    link.hand_to_computer()
    link.endpoint.select("pilot", link.now)
    assert link.until(lambda: not link.state.obeying, MOVE) < 0.15
    assert link.stays_stopped()
    assert link.state[:4] == (True, True, False, {"px4": "POSCTL", "ardupilot": "LOITER"}[autopilot])


@pytest.mark.parametrize(("autopilot", "lacks"), [("px4", None), ("px4", mavlink.CURRENT_MODE), ("ardupilot", None)])
@pytest.mark.parametrize("phase", [0.0, 0.35, 0.7])
def test_a_take_over_of_a_tenth_of_a_second_ends_the_flight(bench, autopilot, lacks, phase):
    link = bench(autopilot)
    link.endpoint.offers.discard(lacks)
    link.hand_to_computer().run(3 + phase, MOVE)
    link.endpoint.select("pilot", link.now)
    link.run(0.1, MOVE)
    link.endpoint.select("computer", link.now)
    link.step(MOVE)
    assert link.stays_stopped()
    assert (mavlink.HIGH_LATENCY2 in link.endpoint.intervals) == bool(lacks)


@both_autopilots
@pytest.mark.parametrize(("landed", "reason"), [(ON_GROUND, "ground"), (TAKEOFF, "taking off"), (0, "not said")])
def test_it_neither_takes_off_nor_cancels_a_take_off(bench, autopilot, landed, reason):
    link = bench(autopilot)
    link.endpoint.landed = landed
    link.run(3)
    assert reason in link.refusal
    for _ in range(40):  # even for a guard that ignores the refusal
        link.engage()
        link.step(Command(up=0.4) if landed else None)
        link.endpoint.select("computer", link.now)
    assert (link.endpoint.setpoints, link.endpoint.landed) == ([], landed)
    link.endpoint.landed = IN_AIR
    link.hand_to_computer()


@pytest.mark.parametrize("lacks", [None, mavlink.CURRENT_MODE])
def test_engaging_does_not_bring_px4_back_from_its_failsafe(bench, lacks):
    link = bench()
    link.endpoint.offers.discard(lacks)
    link.hand_to_computer().run(3, MOVE)
    link.until(lambda: link.endpoint.mode == "failsafe")
    for _ in range(100):
        link.engage()
        link.step(MOVE)
    assert (link.endpoint.mode, link.endpoint.unasked) == ("failsafe", 0)
    assert "select another mode" in link.refusal
    link.hand_to_computer()


@both_autopilots
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"flags": WITHOUT_GPS}, "estimator"),
        ({"flags": HEALTHY | 1 << 10}, "estimator"),
        ({"rejects": True}, "rejects"),
        ({"stuck": "stamp"}, "live position"),
        ({"stuck": "pose"}, "live position"),
        ({"error": np.array([50.0, 0, 0])}, "jumped"),
    ],
)
def test_a_bad_estimate_stops_it_within_half_a_second_and_for_good(bench, autopilot, fault, reason):
    link = bench(autopilot).hand_to_computer()
    link.run(1, MOVE)
    vars(link.endpoint).update(fault)
    assert link.until(lambda: not link.moving, MOVE) <= 0.5
    link.run(0.7, MOVE)
    link.endpoint.flags, link.endpoint.stuck = HEALTHY, ""
    assert reason in link.driver.permit.last_end
    assert link.stays_stopped()


@both_autopilots
@pytest.mark.parametrize("source", ["gps", "odometry"])
def test_a_lost_position_source_stops_it_before_the_estimator_gives_up(bench, autopilot, source):
    link = bench(autopilot)
    link.endpoint.source = source
    link.hand_to_computer().run(3, MOVE)
    link.endpoint.source_lost_at = link.now
    assert link.until(lambda: not link.moving, MOVE) <= 0.5
    link.run(0.7, MOVE)
    assert "has lost its" in link.driver.permit.last_end
    assert link.stays_stopped()


def test_a_gps_that_comes_and_goes_does_not_stop_ardupilot_on_external_odometry(bench):
    link = bench("ardupilot")
    link.endpoint.source, _ = "odometry", link.endpoint.offers.discard(mavlink.GPS_RAW_INT)
    link.hand_to_computer().run(3, MOVE)
    for fix in (3, 1, 0):
        link.wire.write(mavlink.packet(mavlink.GPS_RAW_INT, fix))
        link.run(1, MOVE)
        assert link.moving


def test_ardupilot_does_not_fly_on_when_it_hears_setpoints_again(bench):
    link = bench("ardupilot").hand_to_computer()
    link.reaches_autopilot = False
    link.run(2, MOVE)
    link.reaches_autopilot = True
    link.run(1, MOVE)
    assert (link.stays_stopped(), link.driver.permit.last_end) == (True, "it does not hear this computer")
    link.hand_to_computer()


@both_autopilots
@pytest.mark.parametrize("command", [Command(), Command(yaw_rate=0.2)])
def test_it_holds_a_position_against_drift_and_takes_a_new_one_when_the_estimate_jumps(bench, autopilot, command):
    link = bench(autopilot).hand_to_computer()
    link.endpoint.drift[:] = 0.013, -0.01, 0.01
    link.run(2, MOVE)
    link.run(6, command)
    assert link.run(30, command) < 0.02
    link.endpoint.error[1] = 50
    assert link.run(3, command) < 0.25  # it lunges until the next setpoint, and coasts


@pytest.mark.parametrize("release", [True, False])
def test_ardupilot_is_not_left_with_a_position_that_a_later_jump_would_send_it_to(bench, release):
    link = bench("ardupilot").hand_to_computer()
    link.run(4, Command())
    assert link.endpoint.keeps_a_position
    link.driver.accept(Order(link.permit, release=release), link.now)
    link.run(2)
    link.endpoint.error[0] = 50
    assert link.run(5) < 0.01


def test_level_flight_keeps_its_height_against_drift(bench):
    link = bench().hand_to_computer()
    link.endpoint.drift[2] = 0.015
    link.run(3, Command(0.3))
    height = link.endpoint.position[2]
    link.run(20, Command(0.3))
    assert link.endpoint.position[2] == pytest.approx(height, abs=0.03)


@pytest.mark.parametrize("flying", [True, False])
@pytest.mark.parametrize("kind", ["udpout", "udpin", "tcp", "serial"])
def test_the_last_word_of_a_killed_node_is_a_hover_unless_it_had_handed_over(tmp_path, kind, flying):
    wire = {"tcp": TcpWire, "serial": lambda: SerialWire(tmp_path / "tty")}.get(
        kind, lambda: UdpWire(loopback_socket())
    )()
    if kind == "serial":
        wire.plug_in()
    elif kind == "udpin":
        with loopback_socket() as finder:
            wire.peer = finder.getsockname()
        wire.connection = f"udpin:127.0.0.1:{wire.peer[1]}"
    backend, endpoint = MavlinkBackend(vehicle_settings(connection=wire.connection)), Endpoint("px4")
    last_word = LastWord(wire.connection, backend.hover_packet())
    last_word.note(True)
    last_word.note(flying)
    backend.close()
    last_word._process.stdin.close()  # as the kernel does for a killed node
    with contextlib.closing(wire):
        while last_word._process.poll() is None:
            endpoint.exchange(wire.read(), 0.0)
            wire.write(heartbeat(12, 0))
            time.sleep(0.01)
    assert [setpoint.moving for setpoint in endpoint.setpoints[:1]] == [False] * flying
    assert last_word._process.returncode == 0


def test_ardupilot_stops_soon_when_it_hears_no_more(bench):
    link = bench("ardupilot").hand_to_computer()
    link.run(8, Command(0.5, 0.0, 0.0, 0.1))
    start, heading = link.endpoint.position.copy(), link.endpoint.heading
    for step in range(200):
        link.endpoint.fly(link.now + step * 0.05)
    assert math.dist(start, link.endpoint.position) < 0.6
    assert abs(link.endpoint.heading - heading) < 0.05


def test_shutting_down_sends_a_hover_unless_it_has_handed_over(bench):
    flying, idle = bench().hand_to_computer(), bench()
    idle.run(1)
    for link in (flying, idle):
        link.driver.close(link.now)
        link.serve()
    assert (flying.moving, idle.endpoint.setpoints) == (False, [])


@both_autopilots
def test_an_autopilot_that_cannot_be_heard_is_told_to_hover_within_half_a_second(bench, autopilot):
    link = bench(autopilot).hand_to_computer()
    link.hears_autopilot = False
    assert link.until(lambda: not link.moving, MOVE) <= 0.5 + 1e-9
    link.run(8, MOVE)
    assert link.now - link.endpoint.setpoints[-1].at > 7
    assert (link.state.connected, "no heartbeat" in link.state.detail) == (False, True)
    link.hears_autopilot = True
    assert link.stays_stopped()
    link.hand_to_computer()


@pytest.mark.parametrize("seed", range(8))
def test_faults_restarts_and_service_calls_never_give_motion_that_no_engage_allowed(seed):
    sequence = Sequence(seed).run()
    assert (sequence.breach, sequence.counts["engages"] > 0) == ("", True)


@pytest.mark.parametrize("outage", [1, 10])
def test_a_restarted_autopilot_is_asked_for_telemetry_again(bench, outage):
    link = bench().hand_to_computer()
    link.hears_autopilot = link.reaches_autopilot = False
    link.run(outage, MOVE)
    link.endpoint, link.motion = Endpoint("px4"), None
    link.hears_autopilot = link.reaches_autopilot = True
    link.hand_to_computer()


def test_only_the_autopilots_own_heartbeats_count(bench):
    link, offboard = bench(), MODES["px4"]["computer"]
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
    assert link.state[:5] == (True, True, False, "ACRO", "not a copter")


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
        assert (UdpWire(station).read(), link.moving) == (b"", True)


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
