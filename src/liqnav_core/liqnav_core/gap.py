"""The reality gap: how a vehicle differs from its airframe file."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from liqnav_core.airframe import MAX_DELAY, Airframe
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.settings import Settings, Version1

RATE_LOOP_HZ = 720

Scale = Annotated[float, Field(ge=0.1, le=10)]
Damping = Annotated[float, Field(ge=0, le=50)]
Gust = Annotated[float, Field(ge=0, le=20_000)]


class Gap(Settings):
    """With no keys, the vehicle is just as its airframe file says."""

    version: Version1 = 1
    delay: float = Field(default=0.0, ge=0, le=MAX_DELAY)  # s from a command to its motor; 0 keeps the airframe's
    inertia_scale: tuple[Scale, Scale, Scale] = (1.0, 1.0, 1.0)
    motor_lag: float | None = Field(default=None, ge=0.002, le=1)  # s
    braking: Scale = 1.0  # the lag in slowing down, over that in speeding up
    yaw_lead: float | None = Field(default=None, ge=0, le=2)  # s
    motor_gains: tuple[Scale, ...] = ()  # multiply each rotor's thrust and torque
    battery_sag: float = Field(default=0.0, ge=0, le=0.5)  # the share of speed lost from no thrust to full thrust
    damping: tuple[Damping, Damping, Damping] = (0.0, 0.0, 0.0)  # of each rate, per second
    turbulence_deg: tuple[Gust, Gust, Gust] = (0.0, 0.0, 0.0)  # °/s², one σ
    turbulence_memory: float = Field(default=0.1, ge=0.002, le=10)  # s
    gyro_filter: float = Field(default=0.0, ge=0, le=0.05)  # s, a lag behind which noise and vibration pass too
    gyro_noise_deg: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] | None = None
    vibration_deg: float = Field(default=0.0, ge=0, le=100)  # °/s, the amplitude of a sine on each gyro axis
    vibration_hz: float = Field(default=160.0, ge=0, le=RATE_LOOP_HZ / 2)
    rotor_vibration_deg: float = Field(default=0.0, ge=0, le=100)  # °/s, that of a sine from each rotor, at its speed
    rotor_hz: float | None = Field(default=None, gt=0, le=2000)  # that sine's frequency in a hover

    def applied_to(self, airframe: Airframe) -> Airframe:
        """The airframe with this inertia, gyro noise, and motors' lag, delay and lead."""
        motor = airframe.motor
        timing = {"lag": self.motor_lag or motor.lag, "delay": self.delay or motor.delay}
        timing["yaw_lead"] = motor.yaw_lead if self.yaw_lead is None else self.yaw_lead
        changes = {
            "inertia": tuple(np.multiply(airframe.inertia, self.inertia_scale).tolist()),
            "motor": motor.model_copy(update=timing),
            "gyro_noise_deg": self.gyro_noise_deg or airframe.gyro_noise_deg,
        }
        return airframe.model_copy(update=changes)

    def top_rotor_speed(self, airframe: Airframe) -> float:
        """In rad/s, as the gyro feels it."""
        return math.tau * self.rotor_hz / airframe.hover_speed if self.rotor_hz else airframe.motor.max_speed

    def gains_for(self, airframe: Airframe) -> tuple[float, ...]:
        rotors = len(airframe.rotors)
        if len(self.motor_gains) not in (0, rotors):
            raise InputError(f"motor_gains: {len(self.motor_gains)} are given, and {airframe.name} has {rotors} rotors")
        return self.motor_gains or (1.0,) * rotors


def response(lag: float, rate: float = RATE_LOOP_HZ) -> float:
    """The share of the way that a lag of so many seconds goes in one step."""
    return 1 - math.exp(-1 / (rate * lag)) if lag else 1.0


class DelayLine:
    """Delays an array by a time that need not be whole steps, by blending its two nearest past values."""

    def __init__(self, delay: float, initial: Floats, rate: float = RATE_LOOP_HZ) -> None:
        whole, self._fraction = divmod(delay * rate, 1)
        self._past = [initial] * (int(whole) + 1)

    def __call__(self, value: Floats) -> Floats:
        self._past.append(value)
        older, newer = self._past.pop(0), self._past[0]
        return newer + self._fraction * (older - newer) if self._fraction else newer
