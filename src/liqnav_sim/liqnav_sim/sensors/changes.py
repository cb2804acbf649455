"""How a real camera, and the light in a real place, differ from the scan's: drawn for each run, up to the settings."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from liqnav_core.geometry import Floats, Pixels, Pose
from liqnav_sim.disturbances import GAMMA
from liqnav_sim.render.frame import Frame
from liqnav_sim.sensors.camera import MountedCamera
from liqnav_sim.sensors.lens import Lens
from liqnav_sim.settings import Changes

WAVES, WAVELENGTHS = 4, (3.0, 8.0)  # of the light, in metres
TINT = 0.2  # of a wave's strength, by which its channels differ
FARTHEST = 15.0  # m; the sky is lit as if it were there


class ChangedCamera:
    """One of a rig's cameras as it really is. Its calibration and mounting, as others are told them, stay the same."""

    def __init__(self, camera: MountedCamera, levels: Changes, rng: Generator) -> None:
        told = camera.calibration.camera
        roll, pitch, stretch, across, down = rng.uniform(-1, 1, 5)
        turn = Rotation.from_euler("xy", (levels.tilt_deg * roll, levels.tilt_deg * pitch), degrees=True)
        self._mounting = Pose(np.array([0, 0, -levels.camera_drop * rng.random()]), turn.as_matrix())
        scale, shift = 1 + levels.miscalibration * stretch, levels.miscalibration / 2
        centre = {"cx": told.cx + shift * across * told.width, "cy": told.cy + shift * down * told.height}
        true = told.model_copy(update={"fx": scale * told.fx, "fy": scale * told.fy} | centre)
        calibration = camera.calibration.model_copy(update={"camera": true})
        self.lens = Lens(calibration) if levels.miscalibration else camera.lens

        directions = rng.standard_normal((3, WAVES))
        self._waves = math.tau * directions / np.linalg.norm(directions, axis=0) / rng.uniform(*WAVELENGTHS, WAVES)
        self._phases = rng.uniform(0, math.tau, WAVES)
        self._stops = levels.light / math.sqrt(WAVES) * (1 + TINT * rng.standard_normal((WAVES, 3)))
        self._rays: Floats | None = None
        if levels.light:
            rays = np.nan_to_num(calibration.rays())
            self._rays = (rays / np.maximum(rays[..., :1], 0.1)).astype(np.float32).reshape(-1, 3)
        self._hidden, self._paint = _blot(rng, told.width, told.height, levels.occlusion), rng.uniform(0, 160, 3)

    def pose(self, nominal: Pose) -> Pose:
        return Pose(nominal.position + self._mounting.position, nominal.rotation @ self._mounting.rotation)

    def seen(self, frame: Frame, pose: Pose) -> Pixels:
        """Light belongs to the place, so a patch of shade stays on its wall as the camera moves."""
        rgb = frame.rgb
        if self._rays is not None:
            turned, phases = self._waves.T @ pose.rotation, pose.position @ self._waves + self._phases
            waves = turned.astype(np.float32) @ self._rays.T * np.fmin(frame.depth, FARTHEST).ravel()
            gains = np.exp2(
                np.sin(waves + phases.astype(np.float32)[:, None]).T @ (self._stops / GAMMA).astype(np.float32)
            )
            rgb = np.asarray(cv2.multiply(rgb, gains.reshape(rgb.shape), dtype=cv2.CV_8U), np.uint8)
        return rgb if self._hidden is None else np.where(self._hidden[..., None], self._paint.astype(np.uint8), rgb)


def _blot(rng: Generator, width: int, height: int, most: float) -> np.ndarray | None:
    """An ellipse over half to all of that share of the picture, if none of it were outside."""
    if not most:
        return None
    radius, stretch = math.sqrt(most * rng.uniform(0.5, 1) * width * height / math.pi), rng.uniform(1, 2)
    box = (rng.random(2) * (width, height)).tolist(), (2 * radius * stretch, 2 * radius / stretch), rng.uniform(0, 180)
    return np.asarray(cv2.ellipse(np.zeros((height, width), np.uint8), box, (1,), -1), bool)
