"""A policy's inputs other than pictures, from ROS messages. It reads their fields alone, so a bag's serve too."""

import bisect
import math
from collections.abc import Collection, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pose, quaternion_rotations
from liqnav_core.observation import DEPTH, DT, GOAL, IMAGE, IMU, ODOMETRY, PLACE, VELOCITY, Observation, place_number

ValueT = TypeVar("ValueT")

FROM_TOPICS = (IMAGE, DEPTH, GOAL, PLACE, VELOCITY, IMU, ODOMETRY, DT)  # the inputs that a node can feed
OLDEST_NS = 350_000_000  # a reading further from its frame is not used
KEPT = 20_000  # readings of each kind
ROUNDING_NS = 100


class Motion(NamedTuple):
    """One reading of the odometry."""

    frame: str
    position: Floats
    quaternion: Floats  # x, y, z, w
    velocity: Floats  # in the body frame

    @property
    def body(self) -> Floats:
        return quaternion_rotations(np.roll(self.quaternion, 1) / np.linalg.norm(self.quaternion))

    @property
    def level(self) -> Pose:
        """The level heading frame."""
        return Pose.level(self.position, Pose(self.position, self.body).yaw)

    @property
    def tilt(self) -> float:
        return math.acos(np.clip(self.body[2, 2], -1, 1))


class _History(Generic[ValueT]):
    def __init__(self) -> None:
        self.stamps: list[int] = []
        self.values: list[ValueT] = []

    def add(self, stamp_ns: int, value: ValueT) -> None:
        """Time that goes far back begins a new history."""
        if self.stamps and stamp_ns <= self.stamps[-1]:
            if stamp_ns > self.stamps[-1] - OLDEST_NS:
                return
            del self.stamps[:], self.values[:]
        if len(self.stamps) == 2 * KEPT:
            del self.stamps[:KEPT], self.values[:KEPT]
        self.stamps.append(stamp_ns)
        self.values.append(value)

    def up_to(self, stamp_ns: int, since_ns: int | None, name: str) -> list[ValueT]:
        """Those in between, or else the last before the stamp, or else the first after it."""
        end = max(bisect.bisect_right(self.stamps, stamp_ns), 1)
        if not self.stamps or abs(self.stamps[end - 1] - stamp_ns) > OLDEST_NS:
            raise InputError(f"no {name} is stamped within {OLDEST_NS / 1e9} s of the frame")
        return self.values[
            end - 1 if since_ns is None else min(bisect.bisect_right(self.stamps, since_ns), end - 1) : end
        ]


class Readings:
    """Each input is taken as it was at its frame's stamp, so a replay gives what the flight had."""

    def __init__(
        self, inputs: Collection[str], places: Sequence[str] = (), imu_frame: str = "base_link", goals: bool = True
    ) -> None:
        """Without `goals`, a navigator gives the policy its goal, or if it takes none its place."""
        self._inputs = [name for name in inputs if goals or name != (GOAL if GOAL in inputs else PLACE)]
        self._places, self._imu_frame = places, imu_frame
        self.needs_odometry = any(name in inputs for name in (GOAL, VELOCITY, ODOMETRY))
        self._odometry, self._imu = _History[Motion](), _History[Floats]()
        self._goal: tuple[str, Floats] | None = None
        self._place: int | None = None
        self._frames: tuple[int | None, int | None] = None, None  # the stamps of the last two

    def add_odometry(self, message: Any, stamp_ns: int) -> Motion | None:
        """Returns it, if it is of any use."""
        pose = message.pose.pose
        parts = _numbers(pose.position), _numbers(pose.orientation, "xyzw"), _numbers(message.twist.twist.linear)
        if not (np.isfinite(np.concatenate(parts)).all() and parts[1].any()):
            return None
        self._odometry.add(stamp_ns, motion := Motion(message.header.frame_id, *parts))
        return motion

    def add_imu(self, message: Any, stamp_ns: int) -> None:
        if (frame := message.header.frame_id).rpartition("/")[2] not in ("", self._imu_frame.rpartition("/")[2]):
            raise InputError(f"the IMU is in frame {frame}; if its axes are the body's, name that frame in imu_frame")
        reading = np.append(_numbers(message.angular_velocity), _numbers(message.linear_acceleration))
        if np.isfinite(reading).all():
            self._imu.add(stamp_ns, reading)

    def set_goal(self, message: Any) -> None:
        """A goal that is refused also ends the one before, which its sender meant to replace."""
        self._goal, position = None, _numbers(message.pose.position)
        if not np.isfinite(position).all():
            raise InputError("the goal is NaN or infinite")
        self._goal = message.header.frame_id, position

    def set_place(self, name: str) -> None:
        self._place = None
        self._place = numbered_place(name, self._places)

    def awaited(self, stamp_ns: int, exactly: bool) -> str:
        """What a frame still waits for. Under a simulator it waits `exactly`, for every reading up to its stamp."""
        odometry, imu = self._odometry.stamps, self._imu.stamps
        if self.needs_odometry and not (odometry and (odometry[-1] >= stamp_ns or not exactly)):
            return "odometry"
        following = imu[-1] + max(imu[-1] - imu[-2:][0] - ROUNDING_NS, 1) if imu else -math.inf
        if IMU in self._inputs and not (imu and (following > stamp_ns or not exactly)):
            return "the IMU"
        if GOAL in self._inputs and self._goal is None:
            return "a goal"
        return "a place" if PLACE in self._inputs and self._place is None else ""

    def at(self, stamp_ns: int) -> Observation:
        if stamp_ns != self._frames[1]:
            self._frames = self._frames[1], stamp_ns
        found: Observation = {PLACE: np.array(self._place or 0)}
        if IMU in self._inputs:
            found[IMU] = np.mean(self._imu.up_to(stamp_ns, self._frames[0], "IMU reading"), axis=0).astype(np.float32)
        if self.needs_odometry:
            found |= self._from_odometry(self.motion_at(stamp_ns))
        return {name: value for name, value in found.items() if name in self._inputs}

    def motion_at(self, stamp_ns: int) -> Motion:
        return self._odometry.up_to(stamp_ns, None, "odometry")[0]

    def _from_odometry(self, motion: Motion) -> Observation:
        body, level = motion.body, motion.level.rotation
        found = {VELOCITY: body @ motion.velocity @ level, ODOMETRY: np.append(motion.position, motion.quaternion)}
        if self._goal:
            frame, goal = self._goal
            if frame and frame != motion.frame:
                raise InputError(f"the goal is in frame {frame}, and must be in the odometry's, {motion.frame}")
            goal[2] = goal[2] or motion.position[2]  # RViz sends a height of zero
            found[GOAL] = (goal - motion.position) @ level
        return {name: value.astype(np.float32) for name, value in found.items()}


def numbered_place(name: str, places: Sequence[str]) -> int:
    """By its name, or by its number from 0."""
    is_number = name not in places and name.isdecimal() and len(name) < 10 and (int(name) < len(places) or not places)
    return int(name) if is_number else place_number(name, places, "the policy")


def check_fed_by_topics(name: str, inputs: Collection[str]) -> None:
    if others := [each for each in inputs if each not in FROM_TOPICS]:
        raise InputError(f"{name}: it takes {others[0]}, and ROS topics give a policy only {', '.join(FROM_TOPICS)}")


def _numbers(message: Any, names: str = "xyz") -> Floats:
    return np.array([getattr(message, name) for name in names], float)
