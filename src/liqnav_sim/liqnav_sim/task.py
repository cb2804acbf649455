"""A run of any of the four tasks: a course, judged checkpoint by checkpoint."""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from liqnav_core.camera import Camera
from liqnav_sim.course import Course, Target
from liqnav_sim.judge import Judge, Outcome, Situation
from liqnav_sim.vehicle.state import Axes, VehicleState, along


class HikeState(str, Enum):
    FLYING = "flying"
    COMPLETE = "complete"
    FAILED = "failed"
    OUT_OF_ROOM = "out_of_room"


@dataclass
class Checkpoint:
    target: Target
    shown_at: float  # s since the run began
    ended_at: float = math.inf
    outcome: Outcome = Outcome.PENDING


class Hike:
    def __init__(self, course: Course, first: Target, length: int, camera: Camera) -> None:
        self._course, self._camera = course, camera
        self.length = length
        self.state = HikeState.FLYING
        self.checkpoints: list[Checkpoint] = []
        self._show(first, 0.0)

    @property
    def target(self) -> Target | None:
        """The target on show. A passed one vanishes."""
        last = self.checkpoints[-1]
        return None if last.outcome is Outcome.PASSED else last.target

    def update(self, time: float, vehicle: VehicleState, camera_axes: Axes, hit_scene: bool) -> None:
        if self.state is not HikeState.FLYING:
            return
        current, (x, y, z) = self.checkpoints[-1], vehicle.position
        offset = (self._position[0] - x, self._position[1] - y, self._position[2] - z)
        distance, speed = math.hypot(*offset), math.hypot(*vehicle.velocity[:2])
        in_frame = self._camera.sees(*along(camera_axes, offset))
        current.outcome = self._judge.update(
            Situation(time - current.shown_at, distance, speed, in_frame, vehicle.yaw, vehicle.yaw_rate, hit_scene)
        )
        if current.outcome is not Outcome.PENDING:
            current.ended_at = time
            self.state = self._after(current, vehicle)

    def _after(self, ended: Checkpoint, vehicle: VehicleState) -> HikeState:
        if ended.outcome.failed:
            return HikeState.FAILED
        if len(self.checkpoints) == self.length:
            return HikeState.COMPLETE
        assert self._judge.arrival_heading is not None
        target = self._course.next(np.array(vehicle.position), self._judge.arrival_heading, ended.target.colour)
        if target is None:
            return HikeState.OUT_OF_ROOM
        self._show(target, ended.ended_at)
        return HikeState.FLYING

    def _show(self, target: Target, time: float) -> None:
        self.checkpoints.append(Checkpoint(target, time))
        self._position: list[float] = target.position.tolist()
        self._judge = Judge(target.colour.turn)
