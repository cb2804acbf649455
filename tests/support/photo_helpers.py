"""Photos of a generated yard, with their true poses, as each kind of folder that users bring."""

import json
import math

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from liqnav_core.camera import OPTICAL_FROM_FLU, Camera
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.surfaces import box
from liqnav_sim.splats.cloud import Splats

CAMERA = Camera.centred(288, 216, 230)
MARKER_SIDE, CAMERA_HEIGHT = 0.6, 1.7


def yard():
    rng = np.random.default_rng(0)

    def speckles(uv):
        return rng.uniform(0.15, 0.85, (len(uv), 1)) + rng.normal(0, 0.05, (len(uv), 3))

    ground = box((0, 0, -0.01), (9, 9, 0.01), speckles, 0.09)
    return Splats.join([ground, box((1.2, 1, 0), (0.6, 0.6, 0.6), speckles, 0.07)])


def poses(count=16):
    """Half a lap, looking down at the middle."""
    return [
        Pose(
            np.array([-2 * math.cos(angle), -2 * math.sin(angle), CAMERA_HEIGHT + 0.1 * math.sin(7 * angle)]),
            Rotation.from_euler("ZY", (angle, 0.8 + 0.08 * math.cos(5 * angle))).as_matrix(),
        )
        for angle in np.linspace(0, math.pi, count)
    ]


def with_marker(rgb, pose):
    """A sheet on the ground. Its black square is 80 of its 100 texels wide."""
    black = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), 7, 240)
    corners = MARKER_SIDE / 2 * np.array([(-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)])
    texels = np.float32([(40, 40), (280, 40), (280, 280), (40, 280)]) - 0.5
    warp = cv2.getPerspectiveTransform(texels, np.float32(4 * CAMERA.project(pose.to_local(corners)) - 0.5))
    large = cv2.resize(rgb, None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)
    sheet = np.dstack([np.pad(black, 40, constant_values=255)] * 3)
    cv2.warpPerspective(sheet, warp, large.shape[1::-1], large, borderMode=cv2.BORDER_TRANSPARENT)
    return cv2.resize(large, rgb.shape[1::-1], interpolation=cv2.INTER_AREA)


def pictures():
    renderer = CpuRenderer(yard())
    return [with_marker(renderer.render(CAMERA, pose).rgb, pose) for pose in poses()]


def save_all(folder, frames):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{number}.png")
    return folder


def transforms():
    frames = []
    for number, pose in enumerate(poses()):
        forward, left, up = pose.rotation.T
        matrix = np.vstack([np.column_stack([-left, up, -forward, pose.position]), (0, 0, 0, 1)])
        frames.append({"file_path": f"./images/{number}.png", "transform_matrix": matrix.tolist()})
    return {"w": CAMERA.width, "h": CAMERA.height, "fl_x": CAMERA.fx, "aabb_scale": 16, "frames": frames}


def nerfstudio_folder(folder, frames):
    save_all(folder / "images", frames)
    (folder / "transforms.json").write_text(json.dumps(transforms()))
    return folder


def colmap_folder(folder, frames, unit=1.0):
    """A text model with no points, whose camera is twice the size of its pictures."""
    save_all(folder / "images", frames)
    (model := folder / "sparse" / "0").mkdir(parents=True)
    lens = CAMERA.scaled(2)
    (model / "cameras.txt").write_text(f"5 SIMPLE_PINHOLE {lens.width} {lens.height} {lens.fx} {lens.cx} {lens.cy}\n")
    lines = []
    for number, pose in enumerate(poses()):
        view = OPTICAL_FROM_FLU @ pose.rotation.T
        values = (*np.roll(Rotation.from_matrix(view).as_quat(), 1), *(-view @ pose.position / unit))
        lines.append(f"{90 - number} {' '.join(map(str, values))} 5 {number}.png\n\n")
    (model / "images.txt").write_text("".join(lines))
    (model / "points3D.txt").write_text("")
    return folder


def polycam_folder(folder, frames, places):
    """As its raw export: +y up, and straightened pictures with a black rim."""
    images, cameras = (folder / f"keyframes/corrected_{name}" for name in ("images", "cameras"))
    images.mkdir(parents=True)
    cameras.mkdir()
    for number, (frame, pose) in enumerate(zip(frames, places, strict=True)):
        forward, left, up = pose.rotation.T
        matrix = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]) @ np.column_stack([-left, up, -forward, pose.position])
        values = {f"t_{row}{column}": value for (row, column), value in np.ndenumerate(matrix)}
        (cameras / f"{9_999_990 + number}.json").write_text(json.dumps(values | CAMERA.model_dump()))
        rimmed = np.pad(frame[2:-2, 2:-2], ((2,), (2,), (0,)))
        Image.fromarray(rimmed).save(images / f"{9_999_990 + number}.jpg", quality=95)
    return folder
