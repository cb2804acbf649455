"""The simulated world: a vehicle and its camera on a hike through a splat scene."""

import math

import numpy as np

from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.geometry import Command, Pose
from liqnav_sim.course import Course, Target
from liqnav_sim.render.cpu import SplatObject
from liqnav_sim.render.frame import Frame
from liqnav_sim.render.interface import make_renderer
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.scenes.targets import Colour, target_splats
from liqnav_sim.settings import SimSettings
from liqnav_sim.task import Hike
from liqnav_sim.timing import TICK_RATE, irregular_frame_ticks, steady_frame_ticks
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.control import RateLoop, VelocityLoop
from liqnav_sim.vehicle.firmware_vehicle import FirmwareVehicle
from liqnav_sim.vehicle.gap import named_gap
from liqnav_sim.vehicle.physics import Multirotor
from liqnav_sim.vehicle.state import Axes, VehicleState


class World:
    def __init__(self, settings: SimSettings, scene: Scene | None = None) -> None:
        self.settings = settings
        self.camera = POLICY_CAMERA
        airframe = load_airframe(settings.airframe)
        self.firmware = FirmwareVehicle(airframe, named_gap(settings.gap)) if settings.rate_loop == "firmware" else None
        self.vehicle = self.firmware.body if self.firmware else Multirotor(airframe, TICK_RATE)
        self.scene = scene or load_scene(settings.scene, settings.up)
        self.reset(settings.seed)
        self.renderer = make_renderer(self.scene, settings.renderer, settings.threads or None)
        self.target_splats = {
            colour: target_splats(rgb, settings.target_shape)
            for colour, rgb in ((Colour.RED, settings.red), (Colour.BLUE, settings.blue))
        } | self.scene.targets
        self._target_models = {colour: PackedSplats(splats) for colour, splats in self.target_splats.items()}
        self._distractors = [(PackedSplats(item.splats), item) for item in self.scene.distractors]

    def reset(self, seed: int, run: int = 0) -> None:
        """Begin a run. The same seed and run number give the same start."""
        settings, airframe, space = self.settings, self.vehicle.airframe, self.scene.free_space
        course = Course(space, np.random.default_rng([seed, run, 0]), settings.target_count, airframe.radius)
        try:
            start, first = course.first(corner=settings.task == "corner")
        except InputError as error:
            raise InputError(f"{self.scene.name}: {error}") from error
        self.hike = Hike(course, first, settings.target_count, self.camera)
        self.vehicle.reset(start.position.tolist(), start.yaw)
        if self.firmware:
            self.firmware.reset(start.position.tolist(), start.yaw, np.random.default_rng([seed, run, 2]))
        self._velocity_loop = VelocityLoop(airframe, 1 / TICK_RATE)
        self._rate_loop = RateLoop(airframe, 1 / TICK_RATE)
        self.seed, self.tick, self.crashed = seed, 0, False
        self._clear_centre, self._clear_radius = self.state.position, 0.0
        self._frame_ticks = (
            irregular_frame_ticks(np.random.default_rng([seed, run, 1]))
            if settings.irregular
            else steady_frame_ticks(settings.rate)
        )
        self._frame_tick = next(self._frame_ticks)

    @property
    def time(self) -> float:
        return self.tick / TICK_RATE

    @property
    def state(self) -> VehicleState:
        return self.vehicle.state

    @property
    def frame_is_due(self) -> bool:
        return self.tick == self._frame_tick

    @property
    def camera_pose(self) -> Pose:
        return Pose(np.array(self.state.position), np.array(self._camera_axes()).T)

    def step(self, command: Command) -> None:
        """Fly one tick. A crashed vehicle stays where it hit."""
        if self.frame_is_due:
            self._frame_tick = next(self._frame_ticks)
        self.tick += 1
        self._move(command)
        if self.crashed:
            return
        self.crashed = self._touches_scene()
        self.hike.update(self.time, self.state, self._camera_axes(), self.crashed)

    def observe(self) -> Frame:
        return self.view(self.camera, self.camera_pose, self.hike.target, self.time)

    def view(self, camera: Camera, pose: Pose, target: Target | None, time: float = 0.0) -> Frame:
        """The scene from anywhere, with or without a target, and with its distractors where they are at `time`."""
        shown = [SplatObject(model, item.pose_at(time)) for model, item in self._distractors]
        if target:
            shown.append(SplatObject(self._target_models[target.colour], Pose.level(target.position, target.facing)))
        return self.renderer.render(camera, pose, shown)

    def _move(self, command: Command) -> None:
        if self.firmware:
            for _ in range(RATE_LOOP_HZ // TICK_RATE):
                if self.crashed:
                    self.firmware.idle()
                else:
                    self.firmware.tick(command)
        elif not self.crashed:
            thrust, rates = self._velocity_loop.update(command, self.state)
            self.vehicle.step(self._rate_loop.update(thrust, rates, self.state.rates))

    def _camera_axes(self) -> Axes:
        return self.state.level_axes if self.settings.mount == "gimbal" else self.state.axes

    def _touches_scene(self) -> bool:
        """Ask the scene again only on leaving the ball that was last found clear."""
        position = self.state.position
        if math.dist(position, self._clear_centre) >= self._clear_radius:
            self._clear_centre = position
            self._clear_radius = float(self.scene.free_space.clearance(position)) - self.vehicle.airframe.radius
        return self._clear_radius <= 0
