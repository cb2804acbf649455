"""A flight's video: the camera's view, rendered again from the logged poses, larger and smoother than it was flown."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from liqnav.flight import FlightLog
from liqnav.reports.pictures import write_pictures
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Floats, Pixels, Pose
from liqnav_core.progress import progress_bar
from liqnav_sim.judge import Outcome
from liqnav_sim.task import HikeState
from liqnav_sim.world import World

CAMERA = POLICY_CAMERA.scaled(2)
FPS = 15
MAX_SECONDS = 120  # a longer flight is sped up to fit
CAPTION_HEIGHT = 22


def write_video(path: Path, world: World, log: FlightLog) -> None:
    speed = max(1, math.ceil(log.times[-1] / MAX_SECONDS))
    times = np.append(np.arange(log.times[0], log.times[-1], speed / FPS), log.times[-1])
    write_pictures(path, _frames(world, log, times, speed), CAMERA, len(times), FPS)


def _frames(world: World, log: FlightLog, times: Floats, speed: int) -> Iterator[Pixels]:
    positions = np.column_stack([np.interp(times, log.times, axis) for axis in log.positions.T])
    rotations = Slerp(log.times, Rotation.from_quat(log.quaternions))(times).as_matrix()
    with progress_bar("video", len(times), "frame") as bar:
        for time, position, rotation in zip(times, positions, rotations, strict=True):
            pose = Pose(position, rotation)
            if world.settings.mount == "gimbal":
                pose = Pose.level(position, pose.yaw)
            number = max(1, sum(item.shown_at <= time for item in log.checkpoints))
            current = log.checkpoints[number - 1]
            upcoming = [item.target for item in log.checkpoints[number : number + world.settings.next_in_sight]]
            frame = world.view(CAMERA, pose, current.target, time, upcoming).rgb
            task = f"{current.target.colour.value}: turn {'left' if current.target.colour.turn > 0 else 'right'}"
            if time == times[-1] and log.state is not HikeState.FLYING:
                task = (log.state if current.outcome is Outcome.PASSED else current.outcome).value.replace("_", " ")
            pace = f"   x{speed}" if speed > 1 else ""
            _caption(frame, f"{time:5.1f} s   target {number} of {log.length}   {task}{pace}")
            yield frame
            bar.update()


def _caption(frame: Pixels, text: str) -> None:
    frame[-CAPTION_HEIGHT:] //= 3
    cv2.putText(frame, text, (8, len(frame) - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
