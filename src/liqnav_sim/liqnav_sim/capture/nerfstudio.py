"""The cameras of a transforms.json, as a COLMAP model with no points."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import AllowInfNan, ConfigDict, Field, PositiveFloat
from scipy.spatial.transform import Rotation

from liqnav_core.errors import InputError
from liqnav_core.settings import Settings, validate
from liqnav_sim.capture.colmap import pycolmap
from liqnav_sim.capture.photos import PHOTO_SUFFIXES, check_count, open_photo

TRANSFORMS = "transforms.json"
MAX_BYTES = 20_000_000
OPTICAL_FROM_OPENGL = np.diag([1.0, -1.0, -1.0])

Measured = Annotated[float, AllowInfNan()]  # a tracker that is lost writes NaN or infinity
Row = tuple[Measured, Measured, Measured, Measured]
FileName = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]


class _Lens(Settings):
    """These keys may stand at the top, and in each frame."""

    model_config = ConfigDict(extra="ignore")

    camera_model: Literal["OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"] = "OPENCV"
    w: float | None = Field(None, ge=1, le=100_000)
    h: float | None = Field(None, ge=1, le=100_000)
    fl_x: PositiveFloat | None = None
    fl_y: PositiveFloat | None = None
    camera_angle_x: float | None = Field(None, gt=0.001, lt=math.pi)
    camera_angle_y: float | None = Field(None, gt=0.001, lt=math.pi)
    cx: float | None = None
    cy: float | None = None
    k1: float = 0.0
    k2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    distortion_params: tuple[float, float, float, float, float, float] | None = None  # k1 to k4, p1 and p2
    # These are instant-ngp's.
    is_fisheye: bool = False
    ftheta_p0: float | None = None
    latlong: bool = False
    equirectangular: bool = False


class _Frame(_Lens):
    file_path: FileName
    mask_path: FileName | None = None
    transform_matrix: Annotated[list[Row], Field(min_length=3, max_length=4)]


class _Transforms(_Lens):
    frames: list[_Frame]


class Transforms(NamedTuple):
    model: pycolmap.Reconstruction  # its images are named by their paths from the file's folder
    masks: dict[int, Path]
    faults: list[str]  # of the frames that are left out


def read_transforms(path: Path) -> Transforms:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: may be {MAX_BYTES // 1_000_000} MB at most")
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error})") from error
    return transforms_from(values, path)


def transforms_from(values: Any, path: Path) -> Transforms:
    """Files are named from the folder that holds `path`."""
    transforms = validate(_Transforms, values, str(path))
    check_count(len(transforms.frames), path)
    shared = transforms.model_dump(exclude={"frames"})
    found, cameras = Transforms(pycolmap.Reconstruction(), {}, []), dict[_Lens, int]()
    for number, frame in enumerate(transforms.frames, 1):
        name = frame.file_path.replace("\\", "/")
        if Path(name).suffix.lower() not in PHOTO_SUFFIXES and not (path.parent / name).is_file():
            name += ".png"  # as Blender's data sets name them
        lens = _Lens(**shared | frame.model_dump(exclude_unset=True))
        try:
            pose = _camera_from_world(frame)
            if lens not in cameras:
                found.model.add_camera_with_trivial_rig(_camera(lens, len(cameras) + 1, path.parent / name))
                cameras[lens] = len(cameras) + 1
        except InputError as error:
            found.faults.append(f"frames.{number - 1}, {name}: {error}")
            continue
        found.model.add_image_with_trivial_frame(
            pycolmap.Image(name=name, camera_id=cameras[lens], image_id=number), pose
        )
        if frame.mask_path:
            found.masks[number] = path.parent / frame.mask_path.replace("\\", "/")
    return found


def _camera(lens: _Lens, number: int, photo: Path) -> pycolmap.Camera:
    if lens.latlong or lens.equirectangular or lens.ftheta_p0 is not None:
        raise InputError("its lens is a panorama's or an f-theta, and only pinholes and fisheyes can be used")
    width, height = (round(lens.w), round(lens.h)) if lens.w and lens.h else open_photo(photo).size
    focal = lens.fl_x or (lens.camera_angle_x and width / 2 / math.tan(lens.camera_angle_x / 2))
    upright = lens.fl_y or (not lens.fl_x and lens.camera_angle_y and height / 2 / math.tan(lens.camera_angle_y / 2))
    if not (focal or upright):
        raise InputError("has no focal length; give fl_x or camera_angle_x")
    centre = (width / 2 if lens.cx is None else lens.cx, height / 2 if lens.cy is None else lens.cy)
    k1, k2, k3, k4, p1, p2 = lens.distortion_params or (lens.k1, lens.k2, lens.k3, lens.k4, lens.p1, lens.p2)
    if lens.is_fisheye or lens.camera_model == "OPENCV_FISHEYE":
        kind, distortion = "OPENCV_FISHEYE", [k1, k2, k3, k4]
    elif k4:
        raise InputError("k4 means something else to each tool, unless the lens is a fisheye; give the photos alone")
    else:
        kind, distortion = "FULL_OPENCV", [k1, k2, p1, p2, k3, 0, 0, 0]
    parameters = [focal or upright, upright or focal, *centre, *distortion]
    return pycolmap.Camera(
        model=kind, width=width, height=height, params=parameters, camera_id=number, has_prior_focal_length=True
    )


def _camera_from_world(frame: _Frame) -> pycolmap.Rigid3d:
    matrix = np.array(frame.transform_matrix)[:3]
    if not np.isfinite(matrix).all():
        raise InputError("its pose is not finite, as when tracking was lost")
    axes = matrix[:, :3] @ OPTICAL_FROM_OPENGL
    with np.errstate(all="ignore"):
        axes = axes / np.cbrt(abs(np.linalg.det(axes)))  # some exporters scale the whole matrix
        if not (np.allclose(axes.T @ axes, np.eye(3), atol=0.02) and np.linalg.det(axes) > 0):
            raise InputError("transform_matrix is not a rotation and a translation")
    turn = Rotation.from_matrix(axes.T)
    return pycolmap.Rigid3d(pycolmap.Rotation3d(turn.as_quat()), -turn.apply(matrix[:, 3]))
