"""A vehicle's sensors. The rig draws; whoever uses a picture resamples it."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from liqnav_core.calibration import Calibration
from liqnav_core.camera import Camera
from liqnav_core.geometry import Pose
from liqnav_core.observation import DEPTH, IMAGE, IMU, ODOMETRY, VELOCITY, Observation, is_depth, of_camera
from liqnav_sim.disturbances import CameraFaults
from liqnav_sim.render.frame import Frame
from liqnav_sim.sensors.camera import MountedCamera
from liqnav_sim.sensors.changes import ChangedCamera
from liqnav_sim.sensors.depth import measured
from liqnav_sim.sensors.imu import Imu
from liqnav_sim.sensors.odometry import Odometry
from liqnav_sim.sensors.rig_file import RigFile
from liqnav_sim.settings import Changes, SimSettings
from liqnav_sim.timing import TICK_RATE, steady_frame_ticks
from liqnav_sim.vehicle.state import VehicleState, along
from liqnav_sim.vehicle.track import Track

FAULTS, INERTIA, DRIFT, NOISE, CHANGES = 5, 6, 7, 8, 10  # random streams, after those of the world


class Wanted(NamedTuple):
    camera: Camera
    pose: Pose
    time: float
    colour: bool


class Shot(NamedTuple):
    tick: int
    state: VehicleState


class _OwnClock:
    """The latest shot of a camera that has a rate of its own."""

    def __init__(self, rate: float, first: Shot) -> None:
        self.shot, self._ticks = first, (tick for tick in steady_frame_ticks(rate) if tick > first.tick)
        self._tick, self._due = first.tick, next(self._ticks)

    def sense(self, state: VehicleState) -> None:
        self._tick += 1
        if self._tick == self._due:
            self.shot, self._due = Shot(self._tick, state), next(self._ticks)


class Rig:
    """Cameras, an IMU and odometry.

    Attributes:
        pictures: The camera behind each image and depth, by the observation's name.
        main: The camera that gives `image`, or failing that `depth`.
        provides: Every name that `observe` takes.
    """

    def __init__(self, spec: RigFile, settings: SimSettings) -> None:
        self.spec, self._settings = spec, settings
        self.cameras = [MountedCamera(name, camera, settings.mount) for name, camera in spec.cameras.items()]
        self._is_changed = any(getattr(settings, name) for name in Changes.model_fields)
        self.pictures: dict[str, MountedCamera] = {}
        for camera in self.cameras:
            for name in [IMAGE] * (camera.spec.image != "none") + [DEPTH] * bool(camera.spec.depth):
                self.pictures[of_camera(camera.name, name) if name in self.pictures else name] = camera
        self.main = self.pictures.get(IMAGE) or self.pictures[DEPTH]
        self.provides = (*self.pictures, VELOCITY, ODOMETRY, *[IMU] * bool(spec.imu))

    @property
    def calibrations(self) -> dict[str, Calibration]:
        return {name: camera.calibration for name, camera in self.pictures.items()}

    def reset(self, state: VehicleState, tick: int, seed: Sequence[int]) -> None:
        spec, self._seed, self._tick, self._state, now = self.spec, seed, tick, state, Shot(tick, state)
        self._adopted: VehicleState | None = None
        self._faults = CameraFaults(self._settings, np.random.default_rng([*seed, FAULTS]))
        self._changed = {
            camera: ChangedCamera(camera, self._settings, np.random.default_rng([*seed, CHANGES, number]))
            for number, camera in enumerate(self.cameras if self._is_changed else ())
        }
        self.imu = Imu(spec.imu, state, tick, np.random.default_rng([*seed, INERTIA])) if spec.imu else None
        self._odometry = (
            Odometry(spec.odometry, state, np.random.default_rng([*seed, DRIFT])) if spec.odometry else None
        )
        self._clocks = {camera: _OwnClock(camera.spec.rate, now) for camera in self.cameras if camera.spec.rate}
        self._senses = [part.sense for part in (self._odometry, *self._clocks.values()) if part]

    def sense(self, state: VehicleState, tick: int) -> None:
        self._tick, self._state = tick, state
        if self.imu:
            self.imu.sense(state)
        for sense in self._senses:
            sense(state)

    def sense_along(self, track: Track) -> None:
        """As `sense` on each tick."""
        if self.imu:
            self.imu.sense_along(track)
        for state in map(track.state, range(len(track))) if self._senses else ():
            for sense in self._senses:
                sense(state)
        self._tick, self._state = self._tick + len(track), track.state(-1)

    def amend(self, state: VehicleState) -> None:
        """The vehicle was stopped dead within this tick."""
        self._state = state

    def end_frame(self) -> None:
        if self.imu:
            self.imu.end_frame()

    def estimate(self) -> VehicleState:
        """The state as the odometry has it."""
        return self._adopted or (self._odometry.estimate(self._state) if self._odometry else self._state)

    def adopt(self, estimate: VehicleState) -> None:
        """An autopilot's estimate stands for the odometry, until the next or a reset."""
        self._adopted = estimate

    def shot(self, camera: MountedCamera) -> Shot:
        return self._clocks[camera].shot if camera in self._clocks else Shot(self._tick, self._state)

    def wanted(self, names: Collection[str]) -> list[Wanted]:
        """The pinhole pictures that `observe` needs for these names."""
        has_colour: dict[MountedCamera, bool] = {}
        for name, camera in self.pictures.items():
            if name in names:
                has_colour[camera] = has_colour.get(camera) or not is_depth(name)
        return [
            Wanted(*view, self.shot(camera).tick / TICK_RATE, colour)
            for camera, colour in has_colour.items()
            for view in self._changed.get(camera, camera).lens.views(self._pose_of(camera))
        ]

    def _pose_of(self, camera: MountedCamera) -> Pose:
        pose = camera.pose(self.shot(camera).state)
        return self._changed[camera].pose(pose) if self._changed else pose

    def observe(self, drawn: Iterator[Frame], names: Collection[str]) -> Observation:
        """Those of these names that it provides, from the `wanted` frames. Asked twice at a tick, it answers alike."""
        observation, frames = Observation(), dict[MountedCamera, Frame]()
        for number, (name, camera) in enumerate(self.pictures.items()):
            if name in names:
                tick = self.shot(camera).tick
                if camera not in frames:
                    frames[camera] = self._changed.get(camera, camera).lens.assembled(drawn)
                rng = np.random.default_rng([*self._seed, NOISE, number, tick]) if camera.is_noisy else None
                if is_depth(name) and (sensor := camera.spec.depth):
                    observation[name] = measured(frames[camera].depth, sensor, camera.calibration.camera.fx, rng)
                else:
                    frame, changed = frames[camera], self._changed.get(camera)
                    rgb = changed.seen(frame, self._pose_of(camera)) if changed else frame.rgb
                    observation[name] = camera.developed(self._faults(rgb, tick / TICK_RATE), rng)
        estimate = self.estimate()
        if VELOCITY in names:
            observation[VELOCITY] = np.array(along(estimate.level_axes, estimate.velocity), np.float32)
        if ODOMETRY in names:
            observation[ODOMETRY] = np.array(estimate.position + estimate.quaternion, np.float32)
        if IMU in names and self.imu:
            observation[IMU] = self.imu.mean().astype(np.float32)
        return observation
