"""An airframe that hovers, and answers its commands, as a logged vehicle did."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.stats import theilslopes

from liqnav_adapt.logs.flight_log import FlightLog
from liqnav_adapt.sysid.findings import Finding
from liqnav_adapt.sysid.response import AXES, Response
from liqnav_adapt.sysid.spectra import GROUNDED
from liqnav_core.airframe import GRAVITY, MAX_DELAY, Airframe
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.settings import validate

# What a log cannot tell is taken from a racer with five-inch propellers, and scaled.
USUAL_MASS, USUAL_SIZE, USUAL_IDLE = 0.6, 0.225, 0.1  # kg; m between opposite motors; the speed at 0, in commands
GYRATION, PROPELLER, TORQUE_ARM = 0.22, 0.56, 0.04  # of the size
THRUST_COEFFICIENT = 0.0047  # N per (rad/s)², for each m⁴ of a propeller's diameter
FLATNESS, DRAG = 0.87, (0.2, 0.2, 0.25)  # the yaw's inertia over the other two's sum; N per m/s, for each kg
USABLE_DOUBT = 0.25


class Estimate(NamedTuple):
    airframe: Airframe
    guesses: list[str]


def airframe_from(
    log: FlightLog, findings: Mapping[str, Finding], name: str, mass: float | None = None, size: float | None = None
) -> Estimate:
    """A delay past an airframe's limit goes into its motors' lag."""
    trusted = [each.fit.response for axis in AXES[:2] if (each := findings[axis]).fit and each.trusted]
    if not trusted:
        raise InputError(f"no airframe is written, since neither roll nor pitch is trusted: {findings['roll'].problem}")
    usable = {axis: fit.response for axis, (fit, _) in findings.items() if fit and fit.doubt[0] < USABLE_DOUBT}
    if not (log.is_mixer_known or {"roll", "pitch"} <= usable.keys()):
        raise InputError(
            "no airframe is written, since the log neither shows where each motor is nor bears out the usual order; "
            "log the PID's terms, and move every stick"
        )
    roll, pitch, yaw = usable.get("roll", trusted[0]), usable.get("pitch", trusted[0]), usable.get("yaw")
    guesses = [
        f"{axis} is {'uncertain' if axis in usable else 'a guess'}" for axis in AXES if not findings[axis].trusted
    ]
    hover, idle = _thrust_curve(log, roll.throttle) or (roll.throttle, USUAL_IDLE)
    lag, delay = np.mean([(each.lag, each.delay) for each in trusted], 0).tolist()
    gains = [math.radians(_gain_at(each, hover)) for each in (roll, pitch)]
    if size is None:
        size = float(np.clip(GRAVITY / (math.sqrt(2) * (idle + hover) * GYRATION**2 * gains[0]), 0.06, 1.5))
        guesses.append(f"the size is guessed from how quickly it rolls, at {size:.2f} m; give --size")
    if mass is None:
        mass = USUAL_MASS * (size / USUAL_SIZE) ** 2.2
        guesses.append(f"the mass is guessed from the size, at {mass:.3g} kg; give --mass")
    guesses.append("the propellers' size and speed, the drag and the efficiency are typical ones")

    signs, count = log.signs, log.signs.shape[1]
    outward = (signs if count == 4 else log.mixer)[1::-1] * [[-1], [1]]
    positions = size / 2 * outward / (np.linalg.norm(outward, axis=0) + 1e-9)
    thrust, diameter = mass * GRAVITY / count, PROPELLER * size * math.sin(math.pi / count) / math.sin(math.pi / 4)
    # A unit of an axis's command is shared among the motors that turn it.
    forces = 2 * thrust / (idle + hover) * count / np.abs(signs).sum(1)
    inertia = forces[:2] * np.abs(positions[::-1] * signs[:2]).sum(1) / gains
    yaw_inertia, speed = FLATNESS * inertia.sum(), math.sqrt(thrust / (THRUST_COEFFICIENT * diameter**4))
    arm = math.radians(_gain_at(yaw, hover)) * yaw_inertia / (forces[2] * count) if yaw else TORQUE_ARM * size
    lead = yaw.lead if yaw else 5 * lag
    motor = {"thrust_coefficient": thrust / speed**2, "torque_per_thrust": arm, "lag": lag + max(delay - MAX_DELAY, 0)}
    motor |= {"delay": min(delay, MAX_DELAY), "yaw_lead": min(lead, 2.0)}
    motor |= {"max_speed": speed * (idle + 1) / (idle + hover), "rotor_inertia": 2 * lead * arm * thrust / speed}
    values = {
        "name": name,
        "mass": mass,
        "inertia": [*inertia, yaw_inertia],
        "radius": (size + diameter) / 2,
        "drag": [mass * each for each in DRAG],
        "rotors": [
            {"position": list(at), "spin": "cw" if turn > 0 else "ccw"}
            for at, turn in zip(positions.T, signs[2], strict=True)
        ],
        "motor": motor | {"speed_curve": [idle, 1.0, 0.0]},
        "gyro_noise_deg": list(_gyro_noise(log)),
        "gains": _loop_gains(lag, delay, lead),
    }
    return Estimate(validate(Airframe, _rounded(values), "the airframe that the log gives"), guesses)  # type: ignore[arg-type]


def _gain_at(response: Response, throttle: float) -> float:
    return response.gain * max(1 + response.growth * (throttle - response.throttle), 0.5)


def _thrust_curve(log: FlightLog, usual: float) -> tuple[float, float] | None:
    """The command at which it hovers, and the idle. The root of the lift is taken to rise in line with the command."""
    smooth = [
        uniform_filter1d(np.array([each.throttle, np.nan_to_num(each.lift)]), max(round(0.3 / log.interval), 1))
        for each in log.stretches
    ]
    throttle, lift = np.hstack(smooth)
    rows = np.flatnonzero((throttle > GROUNDED * usual) & (lift > 0.1))
    if len(rows := rows[:: 1 + len(rows) // 1000]) < 20:
        return None
    throttle, root = throttle[rows], np.sqrt(lift[rows])
    idle, (slope, at_zero, least, _) = USUAL_IDLE, theilslopes(root, throttle, method="joint")
    if least > 0.8 * slope > 0:
        idle = float(np.clip(at_zero / slope, 0, 0.5))
    hover = float(np.median((throttle + idle) / root)) - idle
    return (hover, idle) if 0.5 * usual < hover < min(1.5 * usual, 0.85) else None


def _gyro_noise(log: FlightLog) -> Floats:
    """As if it were white, from second differences, which hold little of the motion."""
    bends = np.concatenate([np.diff(each.gyro, 2, axis=0) for each in log.stretches])
    return 1.48 * np.median(np.abs(bends), 0) / math.sqrt(6)


def _loop_gains(lag: float, delay: float, lead: float) -> dict[str, object]:
    """The rotors' kick makes yaw answer at once, which bounds its gain."""
    rate, kick = min(0.55 / (lag + 1.5 * delay), 28), max(lead / lag, 1)
    attitude = min(rate / 2.6, 9)
    return {
        "velocity": min(attitude / 3, 2.8),
        "velocity_integral": attitude / 90,
        "max_tilt_deg": 25,
        "attitude": attitude,
        "rate": [rate, rate, min(rate / 2, 0.4 / (kick * (delay + 0.004)))],
        "rate_integral": rate / 14,
        "rate_derivative": 0.5,
    }


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.4g}") if isinstance(value, float) else value
