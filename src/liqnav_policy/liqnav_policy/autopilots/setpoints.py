"""Turns velocity commands into setpoints that neither drift nor run on."""

import math
from typing import NamedTuple

import numpy as np

from liqnav_core.geometry import HOVER, Command, Floats, Vector3, wrap_angle, yaw_rotation
from liqnav_policy.autopilots.motion import Motion

CREEP = 0.02  # m/s; a slower command is no match for the drift
SETTLED = 0.08  # m/s
LONGEST_BRAKING = 1.5  # s
HEIGHT_GAIN, MOST_SAG = 1.0, 0.1  # per second and m, of the height's correction in level flight
LEAD = 0.5  # s ahead that a moving point is set, against a position loop's lag
LEADS = np.array([LEAD, LEAD, LEAD / 2])  # ArduPilot's height follows sooner, and would swing under a policy
LEASH = 0.5  # m, and rad, that a setpoint may get from a vehicle that does not follow it
SNAP = 0.25  # m past the leash, which only a jump of the estimate reaches in one period
LONGEST_STEP = 0.15  # s; a pause must not add up to one jump


class Setpoint(NamedTuple):
    """In ENU. With a position alone, it has a yaw too."""

    command: Command
    position: Vector3 | None = None
    velocity: Vector3 | None = None
    yaw: float | None = None


class _Point:
    """A point that moves as commanded, and stays near the vehicle."""

    def __init__(self) -> None:
        self._at: Floats | None = None
        self._moved_at = 0.0

    def reset(self) -> None:
        self._at = None

    def _move(self, command: Command, motion: Motion, now: float) -> tuple[Floats, Floats, float]:
        """Returns the point, its velocity, and the time since its last move."""
        velocity, flown = yaw_rotation(motion.yaw) @ command[:3], np.array(motion.position)
        elapsed, self._moved_at = 0.0 if self._at is None else min(now - self._moved_at, LONGEST_STEP), now
        offset = np.zeros(3) if self._at is None else self._at + velocity * elapsed - flown
        distance, leash = math.hypot(*offset), LEASH + LEAD * math.hypot(*velocity)
        self._at = flown if distance > leash + SNAP else flown + offset * leash / max(distance, leash)
        return self._at, velocity, elapsed


class Hold(_Point):
    """Velocities while it travels. When they stop it brakes, and then holds a position, since zero velocity drifts."""

    def __init__(self) -> None:
        super().__init__()
        self._holds_from = math.inf

    def reset(self) -> None:
        super().reset()
        self._holds_from = math.inf

    def setpoint(self, command: Command, motion: Motion, now: float) -> Setpoint:
        point, velocity, _ = self._move(command, motion, now)
        if abs(command.up) > CREEP:
            point[2] = motion.position[2]
        if math.hypot(command.forward, command.left) > CREEP:
            self._holds_from, point[:2] = math.inf, motion.position[:2]
            sag = min(max(point[2] - motion.position[2], -MOST_SAG), MOST_SAG)
            return Setpoint(command._replace(up=command.up + HEIGHT_GAIN * float(sag)))
        coasting = math.hypot(*motion.velocity) > SETTLED + abs(command.up)
        self._holds_from = min(self._holds_from, now + LONGEST_BRAKING * coasting)
        if now < self._holds_from:
            point[:] = motion.position
            return Setpoint(command)
        return Setpoint(command, _vector(point), _vector(velocity))


class Carrot(_Point):
    """Positions and headings alone. A vehicle that hears no more of them stops at the last, a short way ahead."""

    def __init__(self) -> None:
        super().__init__()
        self._yaw = 0.0

    def setpoint(self, command: Command, motion: Motion, now: float) -> Setpoint:
        yaw = motion.yaw if self._at is None else self._yaw
        point, velocity, elapsed = self._move(command, motion, now)
        turn = wrap_angle(yaw + command.yaw_rate * elapsed - motion.yaw)
        self._yaw = wrap_angle(motion.yaw + min(max(turn, -LEASH), LEASH))
        return Setpoint(command, _vector(point + LEADS * velocity), yaw=self._yaw)


class MavlinkSetpoints:
    """PX4 gives up on a velocity after a second. ArduPilot flies on for three, so it gets none but zero."""

    def __init__(self) -> None:
        self._hold, self._carrot = Hold(), Carrot()

    def setpoint(self, command: Command | None, motion: Motion | None, ardupilot: bool, now: float) -> Setpoint | None:
        shaper, idle = (self._carrot, self._hold) if ardupilot and command != HOVER else (self._hold, self._carrot)
        idle.reset()
        if command is None or motion is None:
            shaper.reset()
            return None if command is None else Setpoint(HOVER)
        return shaper.setpoint(command, motion, now)


def _vector(values: Floats) -> Vector3:
    x, y, z = values.tolist()
    return x, y, z
