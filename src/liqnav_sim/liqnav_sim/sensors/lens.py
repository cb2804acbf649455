"""Any lens, from a renderer that draws only pinhole pictures."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from liqnav_core.calibration import Calibration
from liqnav_core.camera import MAX_IMAGE_SIDE, Camera
from liqnav_core.geometry import Floats, Pose, yaw_rotation
from liqnav_sim.render.frame import Frame

Draw = Callable[[Camera, Pose], Frame]

ONE_FACE = math.cos(math.radians(60))  # a lens whose rays all lie this near its axis needs one picture
BORDER = 2  # px around what a face is sampled for
_UP = np.array([[0.0, 0.0, -1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]])
CUBE = np.array([*(yaw_rotation(quarter * math.pi / 2) for quarter in range(4)), _UP, _UP.T])


class _Face(NamedTuple):
    camera: Camera
    rotation: Floats
    pixels: NDArray[np.bool_]  # [H, W]: those of the lens that this face serves
    places: Floats  # [H, W, 2] in the face's picture
    along_axis: Floats  # [H, W]: from the face's depth to the lens's


class Lens:
    """It samples the faces of a cube around the camera, each drawn only as far as it is needed."""

    def __init__(self, calibration: Calibration) -> None:
        self._camera, self._faces = calibration.camera, None if calibration.is_pinhole else _faces(calibration)

    def picture(self, draw: Draw, pose: Pose) -> Frame:
        return self.assembled(draw(*view) for view in self.views(pose))

    def views(self, pose: Pose) -> list[tuple[Camera, Pose]]:
        """The pinhole pictures that it needs."""
        if self._faces is None:
            return [(self._camera, pose)]
        return [(face.camera, Pose(pose.position, pose.rotation @ face.rotation)) for face in self._faces]

    def assembled(self, frames: Iterator[Frame]) -> Frame:
        """Takes a frame for each view. Depth is along the optical axis, so there is none at 90° from it or beyond."""
        if self._faces is None:
            return next(frames)
        size = self._camera.height, self._camera.width
        rgb, depth = np.zeros((*size, 3), np.uint8), np.full(size, np.nan, np.float32)
        for face in self._faces:
            seen = next(frames)
            columns, rows = face.places[..., 0], face.places[..., 1]
            np.copyto(rgb, cv2.remap(seen.rgb, columns, rows, cv2.INTER_LINEAR), where=face.pixels[..., None])
            np.copyto(
                depth, cv2.remap(seen.depth, columns, rows, cv2.INTER_NEAREST) * face.along_axis, where=face.pixels
            )
        return Frame(rgb, depth)


def _faces(calibration: Calibration) -> list[_Face]:
    rays, faces = calibration.rays(), []
    lit = np.isfinite(rays).all(2)
    rays[~lit] = (1, 0, 0)
    nearest = (rays @ CUBE[:, :, 0].T).argmax(2) * (rays[..., 0].min() < ONE_FACE)
    for number in np.unique(nearest[lit]):
        pixels, local = lit & (nearest == number), rays @ CUBE[number]
        local[~pixels] = local[pixels][0]
        tangents = -local[..., 1:] / local[..., :1]
        low, span = tangents.min((0, 1)), np.ptp(tangents, axis=(0, 1))
        focal = min(calibration.camera.fx, (MAX_IMAGE_SIDE - 3 * BORDER) / max(span.max(), 1e-9))
        (width, height), (cx, cy) = np.ceil(focal * span).astype(int) + 2 * BORDER, BORDER - focal * low
        camera = Camera(width=width, height=height, fx=focal, fy=focal, cx=cx, cy=cy)
        places = (focal * tangents + (cx - 0.5, cy - 0.5)).astype(np.float32)
        along_axis = np.where(rays[..., 0] > 0, rays[..., 0] / local[..., 0], np.nan).astype(np.float32)
        faces.append(_Face(camera, CUBE[number], pixels, places, along_axis))
    return faces
