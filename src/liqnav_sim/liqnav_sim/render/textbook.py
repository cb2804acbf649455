"""Textbook splatting in scalar C: the baseline that the renderer's speed is measured against."""

import ctypes

import numpy as np

from liqnav_core.camera import OPTICAL_FROM_FLU, Camera
from liqnav_core.geometry import Pixels, Pose
from liqnav_sim.render.binding import KernelCamera, KernelCloud, KernelLevel, KernelSource, kernel
from liqnav_sim.splats.cloud import Splats


def render_textbook(splats: Splats, camera: Camera, pose: Pose) -> Pixels:
    rest = np.ascontiguousarray(splats.sh_rest, np.float32)
    view = tuple((OPTICAL_FROM_FLU @ pose.rotation.T).ravel())
    seen = KernelCloud(
        ctypes.pointer(KernelLevel(sh_rest=rest.ctypes.data)), 1, rest.shape[1], view, tuple(pose.position)
    )
    pixels = np.zeros((camera.height, camera.width, 4), np.float32)
    pixels[..., 3] = 1
    source, lens = ctypes.byref(KernelSource(splats)), ctypes.byref(KernelCamera.of(camera))
    if not kernel().splat_render_textbook(source, len(splats), ctypes.byref(seen), lens, pixels.ctypes.data):
        raise MemoryError("no memory to render this picture")
    return np.round(255 * pixels[..., :3].clip(0, 1)).astype(np.uint8)
