"""Holds a controller's real flight against what the fitted plant foretold of it."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from liqnav_adapt.fleet import Draws, Fleet, Flyer, fly_fleet
from liqnav_adapt.loop import mix
from liqnav_adapt.merit import roughness
from liqnav_adapt.sysid.gap_fit import SETTLE_TICKS, Fit
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.airframe import Airframe
from liqnav_core.geometry import Floats

PLANTS, TICKS = 24, 1100
SMOOTHED_TICKS = 8  # they hide the gyro's vibration
# A flight may be this many times as bad as the worst that was foretold, and a little more.
ERROR_TIMES, ERROR_MORE = 1.5, 0.5  # °/s
ROUGHNESS_TIMES, ROUGHNESS_MORE = 2.0, 0.002


class Check(NamedTuple):
    flown: float  # °/s, the mean error by the smoothed gyro
    predicted: float
    objection: str | None


def check_flight(airframe: Airframe, fit: Fit, controller: Flyer, telemetry: Telemetry, seed: int) -> Check:
    """Of a flight without exploration. Plausible plants fly the same sticks, at throttles that it flew at."""
    longest = max(telemetry.stretches(), key=lambda stretch: len(stretch.ticks))
    rng, real = np.random.default_rng(seed), Telemetry._make(values[-TICKS:] for values in longest)
    fleet = Fleet.of(airframe, fit.plausible(airframe, PLANTS, rng), rng.choice(real.throttle, PLANTS))
    ticks = len(real.ticks)
    # One length compiles once. The simulated flights start from rest, and so ease into the sticks.
    ramp = np.minimum(4 * np.arange(TICKS) / SETTLE_TICKS, 1)[:, None]
    sticks = (ramp * np.pad(real.setpoints, ((0, TICKS - ticks), (0, 0)), "edge"))[:, None].repeat(PLANTS, axis=1)
    foretold = fly_fleet(fleet, controller, Draws.of(sticks, len(airframe.rotors), rng))

    def symptoms(errors: Floats, commands: Floats) -> tuple[Floats, Floats]:
        errors, commands = (np.asarray(values)[SETTLE_TICKS:ticks] for values in (errors, commands))
        return np.abs(uniform_filter1d(errors, SMOOTHED_TICKS, axis=0)).mean(axis=(0, -1)), roughness(commands).mean(-1)

    errors, roughs = symptoms(sticks - foretold.gyro, foretold.motor_commands)
    # At one throttle, since the pilot's moves of it are no roughness of the controller's.
    error, rough = symptoms(real.setpoints - real.gyro, mix(real.actions, real.throttle.mean()))
    objection = None
    if not error <= ERROR_TIMES * errors.max() + ERROR_MORE:
        objection = f"it flew with an error of {error:.1f}°/s, where {errors.mean():.1f} was predicted"
    elif not rough <= ROUGHNESS_TIMES * roughs.max() + ROUGHNESS_MORE:
        objection = f"its motors were {rough / roughs.mean():.1f} times as rough as was predicted"
    return Check(float(error), float(errors.mean()), objection)
