"""The real PX4's and ArduPilot's recorded messages: what the driver makes of them, and whether the stand-in agrees."""

import contextlib
import math

import numpy as np
import pytest

import mavlink_packets as mavlink
from liqnav_core.geometry import HOVER, Command
from liqnav_policy.autopilots.driver import Driver
from liqnav_policy.autopilots.mavlink import MavlinkBackend
from liqnav_policy.autopilots.settings import vehicle_settings
from liqnav_policy.permit import Order
from mavlink_endpoint import MODES, Endpoint
from mavlink_packets import UdpWire
from record_autopilots import recording

both_autopilots = pytest.mark.parametrize("autopilot", ["px4", "ardupilot"])
AHEAD, STEP = Command(0.5), 0.05
SOURCES = {"GPS is lost": "gps"}


def in_steps(packets):
    for now in np.arange(packets[0].at, packets[-1].at, STEP):
        yield float(now), [each for each in packets if now - STEP < each.at <= now]


def told_to(packets, autopilot, udp, theirs):
    """When the driver last sent a motion, and why it ended the flight. `theirs` gives the autopilot's bytes."""
    wire = UdpWire(udp)
    settings = vehicle_settings(backend=autopilot, connection=wire.connection)
    engaged_at = next(each.at for each in packets if each.kind == mavlink.SETPOINT)
    driver, permit, moved_at, ending = Driver(MavlinkBackend(settings), settings), None, -math.inf, ""
    with contextlib.ExitStack() as stack:
        stack.callback(driver.close, 0.0)
        for now, due in in_steps(packets):
            wire.read()
            wire.write(theirs(now, due))
            if permit is None and now >= engaged_at and not driver.permit.refusal:
                permit = driver.permit.id
            if permit:
                driver.accept(Order(permit, AHEAD), now)
            driver.step(now)
            moved_at = now if driver.sent not in (None, HOVER) else moved_at
            ending = ending or (driver.permit.last_end if permit not in (None, driver.permit.id) else "")
    return moved_at, ending


@pytest.mark.parametrize(
    ("autopilot", "fault", "within", "reason"),
    [
        *((autopilot, "pilot takes over", 0.2, "took over") for autopilot in MODES),
        *((autopilot, "odometry jumps 2 m", 0.4, "rejects") for autopilot in MODES),
        *((autopilot, "GPS is lost", 0.5, "lost its GPS") for autopilot in MODES),
        ("px4", "odometry is lost", 0.7, "lost its position source"),
        ("ardupilot", "odometry is lost", 0.5, "lost its external odometry"),
        ("px4", "setpoints are lost", 1.2, "failsafe"),
        ("ardupilot", "setpoints are lost", 1.3, "does not hear"),
        ("px4", "battery runs low", 3.2, "failsafe"),
        ("ardupilot", "battery runs low", 10.4, "took over"),
    ],
)
def test_the_driver_flies_until_the_fault_and_then_stops_for_good(udp, autopilot, fault, within, reason):
    def theirs(_, due):
        return b"".join(each.data for each in due if not each.is_ours)

    moved_at, ending = told_to(recording(autopilot, fault), autopilot, udp, theirs)
    assert -0.1 <= moved_at <= within
    assert reason in ending


def replayed(autopilot, fault):
    """Rows of the time, and the latest of each message from the real autopilot and from the stand-in."""
    packets, endpoint = recording(autopilot, fault), Endpoint(autopilot)
    endpoint.source = SOURCES.get(fault, "odometry")
    real, stood_in, is_placed = {}, {}, False
    for now, due in in_steps(packets):
        real |= dict(mavlink.unpack(each.data) for each in due if each.data[6] == 1)
        if (
            now < -0.5
            and real.get(mavlink.CURRENT_MODE, real.get(mavlink.HEARTBEAT, [0]))[0] == MODES[autopilot]["computer"]
        ):
            endpoint.select("computer", now)
            if not is_placed:
                is_placed, endpoint.heading = True, real[mavlink.ATTITUDE][3]
                endpoint.position[:] = real[mavlink.LOCAL_POSITION_NED][1:4]
        if now >= 0 and fault.endswith("is lost"):
            endpoint.source_lost_at = 0.0
        endpoint.fly(now)
        answers = endpoint.exchange(b"".join(each.data for each in due if each.is_ours), now)
        stood_in |= dict(map(mavlink.unpack, mavlink.split(answers)[0]))
        if is_placed:
            yield now, dict(real), dict(stood_in)


def first_time(rows, side, condition):
    return next(row[0] for row in rows if row[0] > 0 and condition(row[side]))


@both_autopilots
@pytest.mark.parametrize("fault", ["commands stop for good", "computer loses power"])
def test_the_stand_in_flies_our_recorded_setpoints_as_the_real_one_did(autopilot, fault):
    rows = list(replayed(autopilot, fault))
    real, stood_in = (np.array([row[side][mavlink.LOCAL_POSITION_NED][1:4] for row in rows]) for side in (1, 2))
    assert math.dist(real[0], real[-1]) > 1.5
    assert np.linalg.norm(real - stood_in, axis=1).max() < 0.15
    assert rows[-1][1][mavlink.HEARTBEAT][:3] == rows[-1][2][mavlink.HEARTBEAT][:3]


@pytest.mark.parametrize("fault", ["commands stop for good", "computer loses power"])
def test_the_stand_in_fails_safe_when_px4_did_and_still_intends_offboard(fault):
    rows, wanted = list(replayed("px4", fault)), (MODES["px4"]["failsafe"], MODES["px4"]["computer"])
    real, stood_in = (first_time(rows, side, lambda seen: seen[mavlink.CURRENT_MODE] == wanted) for side in (1, 2))
    assert stood_in == pytest.approx(real, abs=0.25)


@both_autopilots
@pytest.mark.parametrize("fault", ["GPS is lost", "odometry is lost"])
def test_the_stand_in_calls_itself_healthy_without_a_source_for_as_long_as_the_real_one(autopilot, fault):
    rows, report = (
        list(replayed(autopilot, fault)),
        {"px4": mavlink.ESTIMATOR_STATUS}.get(autopilot, mavlink.EKF_STATUS_REPORT),
    )
    real, stood_in = (first_time(rows, side, lambda seen: not seen[report][1] & 0b11000) for side in (1, 2))
    assert real > 4
    assert stood_in == pytest.approx(real, abs=0.5)
