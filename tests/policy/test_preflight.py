"""The preflight check's findings, each for an aircraft that has one thing wrong."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest

from liqnav_core.calibration import Calibration
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_policy.autopilots.mavlink import MavlinkBackend
from liqnav_policy.autopilots.settings import vehicle_settings
from liqnav_policy.preflight.autopilot import AutopilotCheck
from liqnav_policy.preflight.camera import CameraCheck
from liqnav_policy.preflight.streams import Arrival
from liqnav_policy.settings import guard_settings, policy_settings
from mavlink_endpoint import ON_GROUND, WITHOUT_GPS, Endpoint
from mavlink_packets import UdpWire

# As each autopilot ships.
DEFAULTS = {
    "px4": {"COM_OF_LOSS_T": 1.0, "COM_OBL_RC_ACT": 0, "COM_RC_IN_MODE": 3, "COM_RC_OVERRIDE": 1, "COM_RCL_EXCEPT": 0}
    | {"NAV_RCL_ACT": 2, "COM_LOW_BAT_ACT": 0},
    "ardupilot": {"FS_THR_ENABLE": 1, "FS_OPTIONS": 16, "FS_EKF_ACTION": 1, "FS_EKF_THRESH": 0.8, "GUID_OPTIONS": 0}
    | {"BATT_MONITOR": 0, "BATT_FS_LOW_ACT": 0},
}
ADVISED = {"px4": {"COM_RC_OVERRIDE": 3, "COM_LOW_BAT_ACT": 2}, "ardupilot": {"BATT_MONITOR": 4, "BATT_FS_LOW_ACT": 1}}


def to_change(findings):
    return {finding.name: finding.detail for finding in findings if finding.remedy}


def check_autopilot(udp, autopilot, parameters, backend=None, **state):
    wire, endpoint = UdpWire(udp), Endpoint(autopilot)
    vars(endpoint).update({"armed": False, "landed": ON_GROUND, "parameters": parameters} | state)
    settings = vehicle_settings(backend=backend or autopilot, connection=wire.connection)
    with contextlib.closing(MavlinkBackend(settings)) as link:
        check, now = AutopilotCheck(link, settings, 0.0), 0.0
        while not check.is_done(now := now + 0.01):
            check.step(now)
            wire.write(endpoint.exchange(wire.read(), now))
    assert endpoint.setpoints == []
    return check.findings(guard_settings())


@pytest.mark.parametrize("autopilot", DEFAULTS)
def test_an_autopilot_as_it_ships_is_told_what_to_change_and_then_passes(udp, autopilot):
    assert to_change(check_autopilot(udp, autopilot, DEFAULTS[autopilot])).keys() == ADVISED[autopilot].keys()
    findings = check_autopilot(udp, autopilot, DEFAULTS[autopilot] | ADVISED[autopilot])
    assert [(each.remedy, each.checked) for each in findings] == [("", True)] * 10


@pytest.mark.parametrize(
    ("autopilot", "name", "value"),
    [
        *(("px4", *change) for change in [("COM_OF_LOSS_T", 5.0), ("COM_OBL_RC_ACT", 7), ("COM_RCL_EXCEPT", 6)]),
        *(("ardupilot", *change) for change in [("FS_OPTIONS", 20), ("GUID_OPTIONS", 64), ("BATT_FS_LOW_ACT", 5)]),
    ],
)
def test_an_unsafe_parameter_is_named_with_its_value(udp, autopilot, name, value):
    found = to_change(check_autopilot(udp, autopilot, DEFAULTS[autopilot] | ADVISED[autopilot] | {name: value}))
    assert (list(found), found[name].partition(":")[0]) == ([name], f"{value:g}")


def test_a_wrong_back_end_a_lost_estimator_and_unread_parameters_are_each_found(udp):
    assert "heard px4" in to_change(check_autopilot(udp, "px4", {}, backend="ardupilot"))["link"]
    assert list(to_change(check_autopilot(udp, "px4", {}, flags=WITHOUT_GPS))) == ["estimator", "failsafes"]
    unknown = [each.name for each in check_autopilot(udp, "px4", {"NAV_RCL_ACT": 3}) if not each.checked]
    assert len(unknown) == 6


@pytest.mark.parametrize(
    ("change", "name", "words"),
    [
        ({}, None, ""),
        ({"count": 0}, "camera", "nothing came on /image"),
        ({"pixels": lambda rng: np.full((360, 640, 3), 90, np.uint8) * np.uint8([1, 2, 1])}, "camera", "frozen"),
        ({"pixels": lambda rng: rng.integers(0, 256, (360, 640, 1), np.uint8).repeat(3, 2)}, "camera", "grey"),
        ({"lens": None}, "camera calibration", "none came"),
        ({"lens": Camera.from_fov(640, 480, 80)}, "camera calibration", "its CameraInfo is for 640x480"),
        ({"lens": Camera.from_fov(640, 360, 40)}, "camera calibration", "fills only"),
        ({"age": 0.6}, "camera stamps", "0.6 s old"),
        ({"age": -3600}, "camera stamps", "in the future"),
        ({"gaps": [1.0]}, "camera rate", "1.0 Hz"),
        ({"gaps": [0.03, 0.03, 0.03, 0.4]}, "camera rate", "gaps of up to 0.40 s"),
    ],
)
def test_each_fault_of_a_camera_is_found_alone(change, name, words):
    camera = {"count": 20, "gaps": [0.1], "age": 0.03, "lens": Camera.from_fov(640, 360, 80)}
    camera |= {"pixels": lambda rng: rng.integers(0, 256, (360, 640, 3), np.uint8)} | change
    check, rng = CameraCheck("image", "/image", policy_settings(), POLICY_CAMERA), np.random.default_rng(0)
    for at in 5000 + np.resize(camera["gaps"], camera["count"]).cumsum():
        image = SimpleNamespace(width=640, height=360, step=1920, encoding="rgb8", is_bigendian=False)
        image.data = camera["pixels"](rng).tobytes()
        check.see(image, Arrival(at, at - camera["age"]))
    found = to_change(check.findings(camera["lens"] and Calibration(camera=camera["lens"]), guard_settings()))
    assert list(found) == [name] * bool(name)
    assert words in found.get(name, "")
