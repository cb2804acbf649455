"""The parameters of PX4 and ArduPilot that liqnav's safety leans on."""

import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import all as mav

from liqnav_policy.preflight.finding import Finding


class Rule(NamedTuple):
    holds: Callable[[float], object]
    otherwise: str
    remedy: str


def _among(*allowed: int) -> Callable[[float], bool]:
    return lambda value: value in allowed


def _without(bits: int) -> Callable[[float], bool]:
    return lambda value: not int(value) & bits


FLIES_ON = "the policy would fly on when the pilot's radio is lost"
FLAT = "it would fly until the battery is flat"
RULES = {
    "px4": {
        "COM_OF_LOSS_T": Rule(
            lambda s: 0.2 <= s <= 1, "it flies its last velocity for so long if this computer fails", "set it to 0.5"
        ),
        "COM_OBL_RC_ACT": Rule(
            _among(0, 4, 5), "it would not hold its place after a hand-over", "set it to 0, Position, or 5, Hold"
        ),
        "COM_RC_IN_MODE": Rule(lambda mode: mode != 4, "no pilot could take over", "set it to 0, for a transmitter"),
        "COM_RC_OVERRIDE": Rule(lambda bits: int(bits) & 2, "moving the sticks would not end Offboard", "set it to 3"),
        "COM_RCL_EXCEPT": Rule(_without(4), FLIES_ON, "clear its Offboard bit, of 4"),
        "NAV_RCL_ACT": Rule(
            _among(1, 2, 3), "it would fly on or fall when the pilot's radio is lost", "set it to 3, Land"
        ),
        "COM_LOW_BAT_ACT": Rule(bool, FLAT, "set it to 2, Land"),
    },
    "ardupilot": {
        "FS_THR_ENABLE": Rule(bool, FLIES_ON, "set it to 3, Land"),
        "FS_OPTIONS": Rule(_without(4), FLIES_ON, "clear its Guided bit, of 4"),
        "FS_EKF_ACTION": Rule(bool, "it would go on holding a position that it has lost", "set it to 1, Land"),
        "FS_EKF_THRESH": Rule(bool, "it would go on holding a position that it has lost", "set it to 0.8"),
        "BATT_MONITOR": Rule(bool, FLAT, "set up a battery monitor"),
        "BATT_FS_LOW_ACT": Rule(_among(1, 2, 3, 4, 6, 7), "it would not land on a low battery", "set it to 1, Land"),
        "GUID_OPTIONS": Rule(
            _without(0b111_0000),
            "it would not follow our setpoints as they are meant",
            "clear its bits of 16, 32 and 64",
        ),
    },
}


def parameter_value(message: Any, autopilot: str) -> float:
    """PX4 sends an integer's own bytes in the float's place."""
    if autopilot == "px4" and message.param_type != mav.MAV_PARAM_TYPE_REAL32:
        return float(struct.unpack("<i", struct.pack("<f", message.param_value))[0])
    return float(message.param_value)


def check_failsafes(autopilot: str, values: Mapping[str, float]) -> list[Finding]:
    if not values:
        return [Finding("failsafes", "it answers no request for a parameter", "check the wire to its receiving pin")]
    return [_check(name, rule, values.get(name)) for name, rule in RULES[autopilot].items()]


def _check(name: str, rule: Rule, value: float | None) -> Finding:
    if value is None:
        return Finding.unchecked(name, "it did not send it, and may be a release without it")
    if rule.holds(value):
        return Finding(name, f"{value:g}")
    return Finding(name, f"{value:g}: {rule.otherwise}", rule.remedy)
