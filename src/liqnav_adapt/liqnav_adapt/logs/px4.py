"""Flights from PX4's ULog files."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pyulog import ULog
from scipy.spatial.transform import Rotation

from liqnav_adapt.logs.recording import FROM_FRD, MAX_MOTORS, Recording, Series
from liqnav_core.airframe import GRAVITY
from liqnav_core.errors import InputError

START = b"ULog\x01\x125"
QUAD_X = np.array([[-1.0, 1, 1, -1], [-1, 1, -1, 1], [-1, -1, 1, 1]])
PWM = 1000, 2000
TOPICS = (
    *("vehicle_angular_velocity", "sensor_combined", "actuator_motors", "actuator_outputs", "vehicle_torque_setpoint"),
    *("actuator_controls_0", "vehicle_rates_setpoint", "vehicle_attitude_setpoint"),
)


def read_ulog(path: Path) -> Iterator[Recording]:
    try:
        with contextlib.redirect_stdout(io.StringIO()), path.open("rb") as file:
            log = ULog(file, list(TOPICS))
    except Exception as error:  # damage shows as nearly any kind
        raise InputError(f"a damaged ULog ({error!r:.100})") from error
    topics = {each.name: each.data for each in log.data_list if each.multi_id == 0}

    def series(topic: str, fields: Sequence[str], scale: object = 1) -> Series | None:
        data = topics.get(topic, {})
        if not (fields and all(field in data for field in fields)):
            return None
        # A reading's own time, since the delay is from the command to the motion.
        times = data.get("timestamp_sample" if topic == TOPICS[0] else "", data["timestamp"]) / 1e6
        return Series(times, np.column_stack([data[field] for field in fields]).astype(float) * scale)

    def driven(topic: str, name: str, least: float) -> Series | None:
        fields = [each for each in _indexed(name, MAX_MOTORS) if each in topics.get(topic, {})]
        return series(
            topic, [each for each in fields if len(set(topics[topic][each][topics[topic][each] > least])) > 9]
        )

    to_degrees, notes = np.degrees(FROM_FRD), ["damaged parts were passed over"] * log.file_corruption
    gyros = series(TOPICS[0], _indexed("xyz"), to_degrees), series(TOPICS[1], _indexed("gyro_rad"), to_degrees)
    if not any(gyros):
        raise InputError("it has no gyro")
    if motors := driven("actuator_motors", "control", 0):
        # These are thrusts, which the driver turns into commands by f·u² + (1 - f)·u.
        if curve := log.initial_parameters.get("THR_MDL_FAC", 0):
            roots = np.sqrt((1 - curve) ** 2 + 4 * curve * motors.values.clip(min=0))
            motors = Series(motors.times, (roots + curve - 1) / (2 * curve))
    elif pulses := driven("actuator_outputs", "output", PWM[0]):
        motors = Series(pulses.times, (pulses.values - PWM[0]) / (PWM[1] - PWM[0]))
    else:
        raise InputError("it has no motors that run")
    attitudes = series("vehicle_attitude_setpoint", [f"q_d[{number}]" for number in (1, 2, 3, 0)])
    yield Recording(
        min(filter(None, gyros), key=lambda gyro: max(gyro.interval, 0.005)),  # the first has the loop's own filters
        motors,
        QUAD_X,
        demands=series("vehicle_torque_setpoint", _indexed("xyz"), FROM_FRD)
        or series("actuator_controls_0", _indexed("control"), FROM_FRD),
        setpoints=series("vehicle_rates_setpoint", ("roll", "pitch", "yaw"), to_degrees),
        causes=attitudes and _angles(attitudes.within(-1.01, 1.01)),
        lift=series("sensor_combined", ["accelerometer_m_s2[2]"], -1 / GRAVITY),
        notes=tuple(notes),
    )


def _indexed(name: str, count: int = 3) -> list[str]:
    return [f"{name}[{number}]" for number in range(count)]


def _angles(attitudes: Series) -> Series | None:
    if (kept := np.linalg.norm(attitudes.values, axis=1) > 0.5).sum() < 2:
        return None
    angles = Rotation.from_quat(attitudes.values[kept]).as_euler("xyz")
    return Series(attitudes.times[kept], np.degrees(np.unwrap(angles, axis=0)))
