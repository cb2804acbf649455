"""Which way each motor turns each axis. Logs seldom say, but it shows in how the motors answer the rate loop."""

import itertools

import numpy as np
from scipy.ndimage import uniform_filter1d

from liqnav_adapt.logs.recording import Recording
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

SPAN = 0.02  # s over which changes are compared, so that trims and integrators drop out
NO_PART = 0.2  # of the largest share in an axis


def mixer_of(recording: Recording) -> tuple[Floats, bool]:
    """[3, motors] from -1 to 1, and whether it was found and not assumed."""
    motors, signals = recording.motors, list[Floats]()
    if recording.demands:
        signals.append(recording.demands.at(motors.times))
    if recording.setpoints:
        errors = recording.setpoints.at(motors.times) - (gyro := recording.gyro.at(motors.times))
        signals.append(np.column_stack([errors, np.gradient(errors, axis=0), np.gradient(gyro, axis=0)]))
    step, differences = max(round(SPAN / motors.interval), 1), motors.values - motors.values.mean(1, keepdims=True)
    for signal, smoothing in itertools.product(signals, (1, step)):  # smoothed, if vibration hides it
        smooth = (uniform_filter1d(each, smoothing, axis=0) for each in (signal, differences))
        changes = (each[step:] - each[:-step] for each in smooth)
        shares = np.linalg.lstsq(*changes, rcond=None)[0][:3]  # type: ignore[call-overload]
        shares /= np.abs(shares).max(1, keepdims=True) + 1e-30
        if _is_a_mixer(np.sign(mixer := shares * (np.abs(shares) > NO_PART))):
            return mixer, True
    if (count := motors.values.shape[1]) != recording.quad.shape[1]:
        raise InputError(
            f"it does not show how its {count} motors are mixed; log the PID's terms, and move every stick"
        )
    return recording.quad, False


def _is_a_mixer(signs: Floats) -> bool:
    """Balanced, so that no axis moves the throttle, and with three axes that are not alike."""
    products = signs @ signs.T
    are_apart = np.abs(np.triu(products, 1)).max() <= (signs.shape[1] - 4)
    return bool(products.diagonal().min() >= 4 and not signs.sum(1).any() and are_apart)
