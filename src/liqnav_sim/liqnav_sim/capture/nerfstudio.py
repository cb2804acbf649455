"""The cameras of a transforms.json, as a COLMAP model with no points."""

import json
import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field, PositiveFloat
from scipy.spatial.transform import Rotation

from liqnav_core.errors import InputError
from liqnav_core.settings import Settings, validate
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.photos import check_count, open_photo

TRANSFORMS = "transforms.json"
MAX_BYTES = 20_000_000
OPTICAL_FROM_OPENGL = np.diag([1.0, -1.0, -1.0])

Row = tuple[float, float, float, float]


class _Lens(Settings):
    """These keys may stand at the top, and in each frame."""

    model_config = ConfigDict(extra="ignore")

    camera_model: Literal["OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"] = "OPENCV"
    w: float | None = Field(None, ge=1, le=100_000)
    h: float | None = Field(None, ge=1, le=100_000)
    fl_x: PositiveFloat | None = None
    fl_y: PositiveFloat | None = None
    camera_angle_x: float | None = Field(None, gt=0.001, lt=math.pi)
    cx: float | None = None
    cy: float | None = None
    k1: float = 0.0
    k2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0
    p1: float = 0.0
    p2: float = 0.0


class _Frame(_Lens):
    file_path: str = Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")
    transform_matrix: Annotated[list[Row], Field(min_length=3, max_length=4)]


class _Transforms(_Lens):
    frames: list[_Frame]


def read_transforms(path: Path) -> pycolmap.Reconstruction:
    """Its images are named by their paths from the file's folder."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: may be {MAX_BYTES // 1_000_000} MB at most")
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error})") from error
    transforms = validate(_Transforms, values, str(path))
    check_count(len(transforms.frames), path)
    shared = transforms.model_dump(exclude={"frames"})
    model, cameras = pycolmap.Reconstruction(), dict[_Lens, int]()
    for number, frame in enumerate(transforms.frames, 1):
        name = frame.file_path.replace("\\", "/")
        name += "" if Path(name).suffix else ".png"  # as Blender's data sets name them
        lens = _Lens(**shared | frame.model_dump(exclude_unset=True))
        try:
            if lens not in cameras:
                cameras[lens] = len(cameras) + 1
                model.add_camera_with_trivial_rig(_camera(lens, cameras[lens], path.parent / name))
            image = pycolmap.Image(name=name, camera_id=cameras[lens], image_id=number)
            model.add_image_with_trivial_frame(image, _camera_from_world(frame))
        except InputError as error:
            raise InputError(f"{path}: frames.{number - 1}: {error}") from error
    return model


def _camera(lens: _Lens, number: int, photo: Path) -> pycolmap.Camera:
    width, height = (round(lens.w), round(lens.h)) if lens.w and lens.h else open_photo(photo).size
    focal = lens.fl_x or (lens.camera_angle_x and width / 2 / math.tan(lens.camera_angle_x / 2))
    if not focal:
        raise InputError("has no focal length; give fl_x or camera_angle_x")
    centre = (width / 2 if lens.cx is None else lens.cx, height / 2 if lens.cy is None else lens.cy)
    if lens.camera_model == "OPENCV_FISHEYE":
        kind, distortion = "OPENCV_FISHEYE", [lens.k1, lens.k2, lens.k3, lens.k4]
    else:
        kind, distortion = "FULL_OPENCV", [lens.k1, lens.k2, lens.p1, lens.p2, lens.k3, 0, 0, 0]
    parameters = [focal, lens.fl_y or focal, *centre, *distortion]
    return pycolmap.Camera(
        model=kind, width=width, height=height, params=parameters, camera_id=number, has_prior_focal_length=True
    )


def _camera_from_world(frame: _Frame) -> pycolmap.Rigid3d:
    matrix = np.array(frame.transform_matrix)[:3]
    axes = matrix[:, :3] @ OPTICAL_FROM_OPENGL
    with np.errstate(all="ignore"):
        axes = axes / np.cbrt(abs(np.linalg.det(axes)))  # some exporters scale the whole matrix
        if not (np.allclose(axes.T @ axes, np.eye(3), atol=0.02) and np.linalg.det(axes) > 0):
            raise InputError("transform_matrix is not a rotation and a translation")
    turn = Rotation.from_matrix(axes.T)
    return pycolmap.Rigid3d(pycolmap.Rotation3d(turn.as_quat()), -turn.apply(matrix[:, 3]))
