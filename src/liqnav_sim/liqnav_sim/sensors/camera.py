"""One of a rig's cameras: where it looks, and what it does to a perfect picture."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from liqnav_core.geometry import Floats, Pixels, Pose, Vector3
from liqnav_sim.sensors.lens import Lens
from liqnav_sim.sensors.rig_file import CameraSpec
from liqnav_sim.settings import Mount
from liqnav_sim.vehicle.state import VehicleState, along
from liqnav_sim.vehicle.track import Track


class MountedCamera:
    def __init__(self, name: str, spec: CameraSpec, default_mount: Mount) -> None:
        self.name, self.spec, self.calibration = name, spec, spec.calibration
        self.lens, self.is_level = Lens(self.calibration), (spec.mount or default_mount) == "gimbal"
        turned = Rotation.from_euler("xyz", spec.angles_deg, degrees=True).as_matrix()
        self.mounting = Pose(np.array(spec.position, float), turned)  # in the level heading frame, or the body's
        self.is_noisy = bool(spec.noise or (spec.depth and (spec.depth.noise or spec.depth.holes)))
        self._is_plain = self.calibration.is_pinhole and not any(spec.position + spec.angles_deg)

    def pose(self, state: VehicleState) -> Pose:
        carrier = np.array(state.level_axes if self.is_level else state.axes).T
        if self._is_plain:
            return Pose(np.array(state.position), carrier)
        return Pose(state.position + carrier @ self.mounting.position, carrier @ self.mounting.rotation)

    def sees(self, state: VehicleState, offset: Vector3) -> bool:
        """Whether a point this far from the vehicle, along the world's axes, is in the frame."""
        camera = self.calibration.camera
        if self.is_level:  # as `along` would, in fewer calls: a judge asks on every tick
            (x, y, up), yaw = offset, state.yaw
            cos, sin = math.cos(yaw), math.sin(yaw)
            forward, left = cos * x + sin * y, cos * y - sin * x
        else:
            forward, left, up = along(state.axes, offset)
        if self._is_plain:
            return camera.sees(forward, left, up)
        column, row = self.calibration.project(self.mounting.to_local([(forward, left, up)]))[0]
        return bool(0 <= column <= camera.width and 0 <= row <= camera.height)

    def sees_along(self, track: Track, offsets: Floats) -> NDArray[np.bool_]:
        """`sees` on each tick, for offsets [T, 3]."""
        if self.is_level:
            (x, y, up), cos, sin = offsets.T, np.cos(track.yaw), np.sin(track.yaw)
            forward, left = cos * x + sin * y, cos * y - sin * x
        else:
            forward, left, up = np.einsum("tij,tj->it", track.axes, offsets)
        camera = self.calibration.camera
        if self._is_plain:
            ahead = np.where(forward > 0, forward, np.nan)
            column, row = camera.cx - camera.fx * left / ahead, camera.cy - camera.fy * up / ahead
        else:
            column, row = self.calibration.project(self.mounting.to_local(np.column_stack([forward, left, up]))).T
        return np.asarray((column >= 0) & (column <= camera.width) & (row >= 0) & (row <= camera.height))

    def developed(self, rgb: Pixels, rng: Generator | None) -> Pixels:
        """Without `rng`, it has no noise."""
        pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if self.spec.image == "grey" else rgb
        if self.spec.noise and rng:
            pixels = cv2.add(pixels, self.spec.noise * rng.standard_normal(pixels.shape, np.float32), dtype=cv2.CV_8U)
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels, np.uint8)
