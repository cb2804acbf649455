"""The schema of an airframe file. Units are SI; positions are forward and left of the centre of mass."""

from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from liqnav_core.geometry import Floats
from liqnav_core.settings import Settings, Version1

GRAVITY = 9.81
MAX_DELAY = 0.04  # s


class Rotor(Settings):
    position: tuple[float, float]
    spin: Literal["cw", "ccw"]  # seen from above


class Motor(Settings):
    thrust_coefficient: PositiveFloat  # N per (rad/s)²
    torque_per_thrust: PositiveFloat  # m
    max_speed: PositiveFloat  # rad/s
    lag: PositiveFloat  # s
    # Speed at a command u in [0, 1] is proportional to a + b·u + c·u², and is max_speed at u = 1.
    speed_curve: tuple[NonNegativeFloat, PositiveFloat, float] = (0.0, 1.0, 0.0)
    rotor_inertia: NonNegativeFloat = 0.0  # kg m², of the propeller and the bell; used for power alone
    efficiency: float = Field(default=0.75, gt=0, le=1)  # shaft power over electrical power
    # These two act under the firmware and autopilots, and not under the simulator's own rate loop.
    delay: float = Field(default=0.0, ge=0, le=MAX_DELAY)  # s from a command to its motor
    yaw_lead: float = Field(default=0.0, ge=0, le=2)  # s; a rotor that speeds up kicks the body at once

    def speed_share(self, commands: Floats) -> Floats:
        """The steady speed for each command, as a share of the top speed."""
        idle, linear, square = self.speed_curve
        return (idle + commands * (linear + square * commands)) / (idle + linear + square)

    def speed_share_slope(self, commands: Floats) -> Floats:
        _, linear, square = self.speed_curve
        return (linear + 2 * square * commands) / sum(self.speed_curve)

    def command_for(self, share: float) -> float:
        commands = np.linspace(0, 1, 4097)
        return float(np.interp(share, self.speed_share(commands), commands))

    @model_validator(mode="after")
    def _speeds_up(self) -> "Motor":
        if self.speed_curve[1] + 2 * self.speed_curve[2] < 0:
            raise ValueError("speed_curve: the speed must rise all the way from command 0 to command 1")
        return self


class Gains(Settings):
    """Gains in units of acceleration, so that they carry over between airframes of different mass."""

    velocity: PositiveFloat
    velocity_integral: NonNegativeFloat
    max_tilt_deg: float = Field(gt=0, le=60)
    attitude: PositiveFloat
    rate: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    rate_integral: NonNegativeFloat
    rate_derivative: NonNegativeFloat


class Airframe(Settings):
    version: Version1 = 1
    name: str
    mass: PositiveFloat
    inertia: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    radius: PositiveFloat
    drag: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]  # N per m/s, along the body axes
    rotors: tuple[Rotor, ...]
    motor: Motor
    gains: Gains
    gyro_noise_deg: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0.0, 0.0, 0.0)  # °/s, one σ

    @property
    def max_rotor_thrust(self) -> float:
        return self.motor.thrust_coefficient * self.motor.max_speed**2

    @property
    def thrust_to_weight(self) -> float:
        return len(self.rotors) * self.max_rotor_thrust / (self.mass * GRAVITY)

    @property
    def hover_speed(self) -> float:
        """As a share of the top speed."""
        return self.thrust_to_weight**-0.5

    def allocation(self) -> Floats:
        """[4, rotors]: total thrust and the roll, pitch and yaw torques, per newton of each rotor."""
        reaction = {"cw": self.motor.torque_per_thrust, "ccw": -self.motor.torque_per_thrust}
        return np.array([[1.0, r.position[1], -r.position[0], reaction[r.spin]] for r in self.rotors]).T

    @model_validator(mode="after")
    def _can_fly(self) -> "Airframe":
        if len(self.rotors) < 4 or np.linalg.matrix_rank(self.allocation()) < 4:
            raise ValueError("rotors: these positions and spins cannot control thrust, roll, pitch and yaw")
        if self.thrust_to_weight <= 1.1:
            raise ValueError(f"mass and motor: thrust-to-weight is {self.thrust_to_weight:.2f}; it must exceed 1.1")
        return self
