"""Posed photos as pinhole views, with the points that COLMAP found in them."""

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from liqnav_core.camera import OPTICAL_FROM_FLU, Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pixels, Pose
from liqnav_sim.capture.colmap import pycolmap

HOLD_OUT_EVERY = 8
STANDARD_DEPTH = 4.0
AMPLE_PHOTOS = 8
WIDEST_TANGENT = 1.2  # fisheyes are cut down to 100°


@dataclass(frozen=True, eq=False)
class View:
    name: str
    camera: Camera
    pose: Pose
    planes: Pixels  # [3, H, W]
    points: NDArray[np.intp]  # the survey's points that it sees
    gain: Floats = field(default_factory=lambda: np.ones(3))  # of its red, green and blue over the scene's
    masked: NDArray[np.bool_] | None = None  # [H, W]: pixels that teach nothing
    is_blurred: bool = False  # and so is of use only while the photos are shrunk

    @property
    def rgb(self) -> Pixels:
        return np.ascontiguousarray(self.planes.transpose(1, 2, 0))

    def colours_at(self, pixels: Floats) -> Floats:
        return self.planes.transpose(1, 2, 0)[self.cells(pixels)] / 255

    def shows(self, pixels: Floats) -> NDArray[np.bool_]:
        return np.ones(len(pixels), bool) if self.masked is None else ~self.masked[self.cells(pixels)]

    def cells(self, pixels: Floats) -> tuple[NDArray[np.intp], ...]:
        return tuple(pixels.clip(0, (self.camera.width - 1, self.camera.height - 1)).astype(int).T[::-1])

    def pixels(self, step: int = 1) -> Floats:
        """The centres [N, 2] of squares of this side, row by row."""
        rows, columns = np.indices((max(1, self.camera.height // step), max(1, self.camera.width // step)))
        return step * (np.column_stack([columns.ravel(), rows.ravel()]) + 0.5)

    def locate(self, points: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The pixel positions and depths of points in the world [N, 3], and which are in the frame."""
        camera = self.camera
        depths, left, up = self.pose.rotation.T @ (points - self.pose.position).T
        with np.errstate(all="ignore"):
            x, y = camera.cx - camera.fx * left / depths, camera.cy - camera.fy * up / depths
        inside = (depths > 0) & (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
        return np.stack([x, y], 1), depths, inside

    def unproject(self, pixels: Floats, depths: Floats) -> Floats:
        """Points in the world [N, 3] behind pixel positions [N, 2]."""
        camera = self.camera
        rays = np.column_stack([np.ones(len(pixels)), ((camera.cx, camera.cy) - pixels) / (camera.fx, camera.fy)])
        return self.pose.position + depths[:, None] * rays @ self.pose.rotation.T

    def moved(self, origin: Floats, unit: float) -> "View":
        return replace(self, pose=Pose((self.pose.position - origin) / unit, self.pose.rotation))

    def shrunk(self, factor: int) -> "View":
        camera = self.camera
        width, height = camera.width // factor, camera.height // factor
        whole = np.s_[: height * factor, : width * factor]
        planes = [cv2.resize(plane[whole], (width, height), interpolation=cv2.INTER_AREA) for plane in self.planes]
        if (masked := self.masked) is not None:
            masked = masked[whole].reshape(height, factor, width, factor).max(axis=(1, 3))
        smaller = camera.scaled(1 / factor).model_copy(update={"width": width, "height": height})
        return replace(self, camera=smaller, planes=np.stack(planes), masked=masked)


@dataclass(frozen=True, eq=False)
class Survey:
    views: Sequence[View]  # in the order of their names
    points: Floats  # [N, 3]

    @functools.cached_property
    def held_out(self) -> list[View]:
        """The first of every eight, as splat benchmarks take them: placed with the rest, and never trained on."""
        return list(self.views[::HOLD_OUT_EVERY])

    @functools.cached_property
    def training(self) -> list[View]:
        return [view for view in self.views if view not in self.held_out]

    @functools.cached_property
    def is_sparse(self) -> bool:
        """Whether the typical point is in the frame of only a few training photos."""
        points = self.points[:: 1 + len(self.points) // 2000]
        frames = np.sum([view.locate(points)[2] for view in self.training], axis=0)
        return bool(np.median(frames) < AMPLE_PHOTOS)

    @functools.cached_property
    def typical_depth(self) -> float:
        depths = np.concatenate([view.pose.to_local(self.points[view.points])[:, 0] for view in self.views])
        return float(np.median(np.abs(depths)))

    def middle_and_unit(self) -> tuple[Floats, float]:
        """The origin and unit in which the photos' points lie about 4 away, as training's rates expect."""
        return np.median([view.pose.position for view in self.views], axis=0), self.typical_depth / STANDARD_DEPTH

    def moved(self, origin: Floats, unit: float) -> "Survey":
        return Survey([view.moved(origin, unit) for view in self.views], (self.points - origin) / unit)


def read_survey(model: pycolmap.Reconstruction, images: Path) -> Survey:
    rows = {number: row for row, number in enumerate(sorted(model.points3D))}
    lens_of = functools.lru_cache(4)(lambda number, size: _Lens(resized(model.camera(number), size)))
    views = []
    for image in sorted(map(model.image, model.reg_image_ids()), key=lambda image: image.name):
        with Image.open(images / image.name) as opened:
            lens = lens_of(image.camera_id, opened.size)
            planes = np.ascontiguousarray(lens.straightened(np.asarray(opened)).transpose(2, 0, 1))
        masked = planes[3] < 128 if len(planes) == 4 else None
        seen = np.array([rows[point.point3D_id] for point in image.get_observation_points2D()], np.intp)
        views.append(View(image.name, lens.pinhole, pose_of(image), planes[:3], seen, masked=masked))
    return Survey(views, np.array([model.points3D[number].xyz for number in rows]).reshape(-1, 3))


def resized(camera: pycolmap.Camera, size: tuple[int, int]) -> pycolmap.Camera:
    camera = copy.copy(camera)
    camera.rescale(*size)
    return camera


def pose_of(image: pycolmap.Image) -> Pose:
    return Pose(image.projection_center(), image.cam_from_world().rotation.matrix().T @ OPTICAL_FROM_FLU)


class _Lens:
    """The widest pinhole camera, of the same size, whose picture lies inside a distorted one's."""

    def __init__(self, camera: pycolmap.Camera) -> None:
        width, height = camera.width, camera.height
        focal = np.array([camera.focal_length_x, camera.focal_length_y])
        centre = np.array([camera.principal_point_x, camera.principal_point_y])
        pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) + 0.5
        edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])

        def sources(wanted: Floats, zoom: float) -> Floats:
            return camera.img_from_cam(np.pad((wanted - centre) / (zoom * focal), ((0, 0), (0, 1)), constant_values=1))

        widest = float((np.array([width, height]) / 2 / focal).max())
        least = 1.0 if camera.is_undistorted() else max(1.0, widest / WIDEST_TANGENT)
        zooms = (z for z in least * 1.005 ** np.arange(250) if _inside(sources(edge, z), width, height))
        if (zoom := next(zooms, None)) is None:
            raise InputError(f"the lens model {camera.model.name} {camera.params.tolist()} cannot be straightened")
        self.pinhole = Camera(
            width=width, height=height, fx=zoom * focal[0], fy=zoom * focal[1], cx=centre[0], cy=centre[1]
        )
        self._map = (sources(pixels.reshape(-1, 2), zoom).reshape(pixels.shape) - 0.5).astype(np.float32)

    def straightened(self, rgb: Pixels) -> Pixels:
        x, y = self._map[..., 0], self._map[..., 1]
        return np.asarray(cv2.remap(rgb, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def _inside(pixels: Floats, width: int, height: int) -> bool:
    return bool(((pixels >= 0) & (pixels <= (width, height))).all())
