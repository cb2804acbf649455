"""The fast renderer: a binding of the threaded, vectorised C kernel in kernel/."""

import ctypes
import math
import os
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liqnav_core.camera import Camera
from liqnav_core.geometry import Pose
from liqnav_sim.render.binding import (
    KernelCamera,
    KernelCloud,
    checked_threads,
    instruction_set_rank,
    instruction_sets,
    kernel,
)
from liqnav_sim.render.frame import BLUR_VARIANCE, MIN_ALPHA, Frame
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.splats.cloud import Splats

__all__ = ["CpuRenderer", "SplatObject", "View", "instruction_sets"]

# A policy-sized picture is too small to share among more.
DEFAULT_MAX_THREADS = 4


@dataclass(frozen=True, eq=False)
class SplatObject:
    """Packed splats at a pose. They are sorted in with the scene, so each hides the other correctly."""

    splats: PackedSplats
    pose: Pose


class View(NamedTuple):
    pose: Pose
    objects: Sequence[SplatObject] = ()


class _Rules(NamedTuple):
    """As in kernel/kernel.h."""

    dilation: float
    filter: float
    log2_min_alpha: float
    min_light: float


EXACT = _Rules(BLUR_VARIANCE, 0.0, math.log2(MIN_ALPHA), 0.008)  # what lies behind is worth two grey levels
# As if drawn four times as large and averaged down; a pixel's square has a variance of about 0.1.
ANTI_ALIASED = _Rules(BLUR_VARIANCE / 4**2, 0.1, -5.0, 0.07)


class CpuRenderer:
    """Draws one scene. The picture does not depend on the number of threads.

    With `lod`, pictures are anti-aliased, and Gaussians too small to tell apart are drawn merged. They look like exact
    ones that were drawn `oversampling` times as wide, and averaged down.
    """

    name = "cpu"

    def __init__(
        self,
        scene: Splats | PackedSplats,
        threads: int | None = None,
        instruction_set: str | None = None,
        lod: bool = False,
        oversampling: float = 4,
    ) -> None:
        self.threads = min(os.cpu_count() or 1, DEFAULT_MAX_THREADS) if threads is None else checked_threads(threads)
        rank = instruction_set_rank(instruction_set)
        self.instruction_set, self.lod = instruction_sets()[rank], lod
        self._scene = SplatObject(scene if isinstance(scene, PackedSplats) else PackedSplats(scene), Pose())
        self._scene.splats.described(lod)
        anti_aliased = ANTI_ALIASED._replace(dilation=BLUR_VARIANCE / oversampling**2)
        self._rules = (ctypes.c_float * len(EXACT))(*(anti_aliased if lod else EXACT))
        self._handle = kernel().splat_renderer_new(self.threads, rank)
        if not self._handle:
            raise MemoryError("no memory for the renderer")
        weakref.finalize(self, kernel().splat_renderer_free, self._handle)
        self._lock = threading.Lock()  # the kernel's scratch memory serves one picture at a time

    def render(self, camera: Camera, pose: Pose, objects: Sequence[SplatObject] = ()) -> Frame:
        return self.render_views(camera, [View(pose, objects)])[0]

    def render_batch(self, camera: Camera, poses: Sequence[Pose], objects: Sequence[SplatObject] = ()) -> list[Frame]:
        """Threads take whole pictures here, which wastes less than sharing each one."""
        return self.render_views(camera, [View(pose, objects) for pose in poses])

    def render_views(self, camera: Camera, views: Sequence[View], colour: bool = True) -> list[Frame]:
        """A batch in which each picture has objects of its own. Without `colour`, they are black."""
        if not views:
            return []
        each = 1 + max(len(view.objects) for view in views)
        clouds = (KernelCloud * (len(views) * each))()
        for number, (pose, objects) in enumerate(views):
            for place, item in enumerate((self._scene, *objects), number * each):
                clouds[place] = _seen_from(pose, item, self.lod)
        rgb = (np.empty if colour else np.zeros)((len(views), camera.height, camera.width, 3), np.uint8)
        depth, lens = np.empty(rgb.shape[:3], np.float32), ctypes.byref(KernelCamera.of(camera))
        pictures = rgb.ctypes.data if colour else None, depth.ctypes.data
        with self._lock:
            drawn = kernel().splat_render(self._handle, len(views), clouds, each, lens, self._rules, *pictures)
        if not drawn:
            raise MemoryError("no memory to render this picture")
        return list(map(Frame, rgb, depth))


def _seen_from(pose: Pose, item: SplatObject, lod: bool) -> KernelCloud:
    """Move the camera into the object's frame, which leaves its Gaussians and harmonics untouched."""
    levels, (forward, left, up) = item.splats.described(lod), pose.rotation.T.dot(item.pose.rotation).tolist()
    view = -left[0], -left[1], -left[2], -up[0], -up[1], -up[2], *forward
    eye = np.subtract(pose.position, item.pose.position).dot(item.pose.rotation).tolist()
    return KernelCloud(levels, len(levels), item.splats.source.sh_rest.shape[1], view, tuple(eye))
