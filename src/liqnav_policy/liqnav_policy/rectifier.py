"""Turns any camera's picture into what the policy's own camera would have seen from the same place.

A policy takes range from apparent size and bearing from position, so a plain resize would mislead it.
"""

import functools
import re
from typing import Any, NamedTuple

import cv2
import numpy as np

from liqnav_core.calibration import COEFFICIENTS, FISHEYE, Calibration
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.settings import validate

UNSEEN = (128, 128, 128)  # where the camera's view is narrower than the policy's; unseen depth is NaN
ASPECT_TOLERANCE = 0.01
RECTIFIED = re.compile(r"(^|[/_])(rect|rectified|undistorted)(_\w*)?(/image\w*)?(/compressed)?$")
LEAST_COVERAGE = 0.9  # of the policy's view; less is worth a warning


class _Sampling(NamedTuple):
    halvings: int  # first, so that no pixel is skipped
    places: Floats  # [H, W, 2]: x and y in the halved picture
    coverage: float


class Rectifier:
    """`camera` is the policy's; with none, pictures pass as they are. `fov` stands in until a calibration comes."""

    def __init__(self, camera: Camera | None = POLICY_CAMERA, fov: float = 0.0) -> None:
        self._camera, self._fov = camera, fov
        self._info: object = None
        self.calibration: Calibration | None = None
        self.coverage = 1.0  # the share of the policy's view that the last picture filled

    @property
    def is_ready(self) -> bool:
        return bool(self.calibration or self._fov or not self._camera)

    def calibrate(self, info: Any, topic: str = "") -> None:
        """From a CameraInfo. Drivers that have no calibration send one full of zeros, which counts as none.

        K and D describe the raw picture, and P the rectified one. Only the pictures' `topic` tells which they are.
        """
        lens = tuple(info.k), tuple(info.d), info.distortion_model
        if RECTIFIED.search(topic):
            lens = tuple(np.reshape(info.p, (3, 4))[:, :3].flat) if info.p[0] else lens[0], (), "plumb_bob"
        roi, binning = info.roi, (info.binning_x or 1, info.binning_y or 1)
        window = roi.x_offset, roi.y_offset, roi.width or info.width, roi.height or info.height
        # Drivers repeat it just before each image, which would wait for it to be worked out again.
        if (stated := (*lens, window, binning)) != self._info:
            self.calibration, self._info = _calibration(*stated) if lens[0][0] else None, stated

    def rectify(self, picture: Any) -> Any:
        """Of RGB [H, W, 3], or of depth [H, W], whose values are never blended."""
        height, width = picture.shape[:2]
        if not self.is_ready:
            raise InputError("the camera has no calibration; publish its CameraInfo, or state its fov in degrees")
        if self._camera is None:
            return picture
        lens = self.calibration or Calibration(camera=Camera.from_fov(width, height, self._fov))
        if (
            lens.is_pinhole
            and lens.camera == self._camera
            and (width, height) == (lens.camera.width, lens.camera.height)
        ):
            self.coverage = 1.0
            return picture
        halvings, places, self.coverage = _sampling(lens, width, height, self._camera, picture.ndim == 3)
        if picture.ndim == 2:
            return cv2.remap(picture, places[..., 0], places[..., 1], cv2.INTER_NEAREST, borderValue=(np.nan,))
        for _ in range(halvings):
            height, width = height // 2, width // 2
            picture = cv2.resize(picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        return cv2.remap(picture, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderValue=UNSEEN)


def _calibration(
    k: tuple[float, ...], distortion: tuple[float, ...], model: str, window: tuple[int, ...], binning: tuple[int, int]
) -> Calibration:
    (left, top, width, height), (across, down) = window, binning
    if not (np.isfinite([*k, *distortion]).all() and min(k[0], k[4], width // across, height // down) > 0):
        raise InputError("CameraInfo: its size and focal lengths must be positive, and its numbers finite")
    model = FISHEYE if model in ("fisheye", "kannala_brandt") else model
    if not any(distortion) and model != FISHEYE:
        model, distortion = "plumb_bob", (0.0,) * 5
    while len(distortion) not in COEFFICIENTS.get(model, ()) and len(distortion) > 4 and not distortion[-1]:
        distortion = distortion[:-1]  # drivers pad them to five or eight
    if len(distortion) not in COEFFICIENTS.get(model, ()):
        known = ", ".join(f"{name} ({' or '.join(map(str, counts))})" for name, counts in COEFFICIENTS.items())
        raise InputError(f"CameraInfo: {model!r} with {len(distortion)} coefficients is not one of {known}")
    camera = {"width": width // across, "height": height // down, "fx": k[0] / across, "fy": k[4] / down}
    camera |= {"cx": (k[2] + 0.5 - left) / across, "cy": (k[5] + 0.5 - top) / down}  # ROS puts centres on integers
    return validate(Calibration, {"camera": camera, "model": model, "distortion": distortion}, "CameraInfo")


def _scaled(matrix: Floats, factors: Floats) -> Floats:
    """K for the same view with more or fewer pixels."""
    scaled = matrix * np.append(factors, 1)[:, None]
    scaled[:2, 2] += (factors - 1) / 2
    return scaled


@functools.lru_cache(maxsize=8)
def _sampling(lens: Calibration, width: int, height: int, camera: Camera, may_halve: bool) -> _Sampling:
    factors = np.array([width / lens.camera.width, height / lens.camera.height])
    if abs(factors[0] / factors[1] - 1) > ASPECT_TOLERANCE:
        raise InputError(f"it is {width}x{height}, and its CameraInfo is for {lens.camera.width}x{lens.camera.height}")
    matrix, halvings = _scaled(np.reshape(lens.camera.ros_matrix(), (3, 3)), factors), 0
    while may_halve and matrix[0, 0] >= 2 * camera.fx and min(width, height) >= 4:
        matrix, halvings, width, height = _scaled(matrix, np.full(2, 0.5)), halvings + 1, width // 2, height // 2
    undistort = cv2.fisheye.initUndistortRectifyMap if lens.model == FISHEYE else cv2.initUndistortRectifyMap
    wanted, size = np.reshape(camera.ros_matrix(), (3, 3)), (camera.width, camera.height)
    places = np.dstack(undistort(matrix, np.array(lens.distortion), np.eye(3), wanted, size, cv2.CV_32FC1))
    edge = np.array([width - 1, height - 1])
    inside = ((places > -1) & (places < edge + 1)).all(axis=-1, keepdims=True)
    places = np.where(inside, places.clip(0, edge), -2).astype(np.float32)
    return _Sampling(halvings, places, float(inside.mean()))
