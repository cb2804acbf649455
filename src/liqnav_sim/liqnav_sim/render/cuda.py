"""The renderer on an NVIDIA GPU, through gsplat. Its depth is the mean of what is seen; the CPU's is the median."""

import contextlib
import functools
import logging
import sys
from collections.abc import Sequence

import gsplat
import numpy as np
import torch
from torch import Tensor

from liqnav_core.camera import OPTICAL_FROM_FLU, Camera
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer, SplatObject
from liqnav_sim.render.frame import BLUR_VARIANCE, NEAR_PLANE, Frame
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import BAND_0, sphere_directions

DEVICE = "cuda"
GAUSSIANS_PER_CALL = 32_000_000  # times cameras; about 2 GB
PIXELS_PER_CALL = 32_000_000
RULES = {"near_plane": NEAR_PLANE, "eps2d": BLUR_VARIANCE, "packed": False}

logger = logging.getLogger(__name__)


def tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32, device=DEVICE)


def matrices(camera: Camera, poses: Sequence[Pose]) -> tuple[Tensor, Tensor]:
    """Each pose's view matrix, and its K."""
    views = np.tile(np.eye(4), (len(poses), 1, 1))
    for view, pose in zip(views, poses, strict=True):
        view[:3, :3] = OPTICAL_FROM_FLU @ pose.rotation.T
        view[:3, 3] = -view[:3, :3] @ pose.position
    lenses = np.tile([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], (len(poses), 1, 1))
    return tensor(views), tensor(lenses)


def rasterised(
    shapes: Sequence[Tensor], colours: Tensor, camera: Camera, poses: Sequence[Pose], **options: object
) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """gsplat under the rules of frame.py. `shapes` are the means, quaternions, scales and opacities."""
    size = camera.width, camera.height
    return gsplat.rasterization(*shapes, colours, *matrices(camera, poses), *size, **RULES, **options)


def colours_and_degree(harmonics: Tensor) -> tuple[Tensor, int | None]:
    """As gsplat takes them. Plain colours spare it a pass for each camera."""
    degree = round(harmonics.shape[1] ** 0.5) - 1
    return (harmonics, degree) if degree else ((0.5 + BAND_0 * harmonics[:, 0]).clamp(min=0), None)


def cameras_per_call(gaussians: int, camera: Camera) -> int:
    return max(1, min(GAUSSIANS_PER_CALL // max(1, gaussians), PIXELS_PER_CALL // (camera.width * camera.height)))


class CudaRenderer:
    name = "cuda"

    def __init__(self, scene: Splats) -> None:
        self._scene = uploaded(scene)

    def render(self, camera: Camera, pose: Pose, objects: Sequence[SplatObject] = ()) -> Frame:
        return self.render_batch(camera, [pose], objects)[0]

    @torch.no_grad()
    def render_batch(self, camera: Camera, poses: Sequence[Pose], objects: Sequence[SplatObject] = ()) -> list[Frame]:
        *shapes, harmonics = self._with(objects)
        colours, degree = colours_and_degree(harmonics)
        per_call = cameras_per_call(len(colours), camera)
        frames: list[Frame] = []
        for start in range(0, len(poses), per_call):
            batch = poses[start : start + per_call]
            drawn, cover, _ = rasterised(shapes, colours, camera, batch, sh_degree=degree, render_mode="RGB+ED")
            rgb = (255 * drawn[..., :3].clamp(0, 1)).round().to(torch.uint8)
            depth = torch.where(cover[..., 0] >= 0.5, drawn[..., 3], torch.inf)
            frames += map(Frame, rgb.cpu().numpy(), depth.cpu().numpy())
        return frames

    def _with(self, objects: Sequence[SplatObject]) -> list[Tensor]:
        if not objects:
            return self._scene
        placed = (item.splats.source.transformed(item.pose.rotation, item.pose.position) for item in objects)
        *shapes, harmonics = zip(self._scene, *map(uploaded, placed), strict=True)
        most = max(part.shape[1] for part in harmonics)
        padded = [torch.nn.functional.pad(part, (0, 0, 0, most - part.shape[1])) for part in harmonics]
        return [torch.cat(list(parts)) for parts in (*shapes, padded)]


def uploaded(splats: Splats) -> list[Tensor]:
    splats = splats.select(splats.drawable())
    harmonics = np.concatenate([(splats.colours[:, None] - 0.5) / BAND_0, splats.sh_rest], axis=1)
    return list(map(tensor, (splats.means, splats.quaternions, splats.scales, splats.opacities, harmonics)))


@functools.cache
def trial_problem() -> str | None:
    """Draws a small scene, and compares it with the CPU's picture."""
    if DEVICE == "cuda" and not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no GPU"
    logger.info("trying gsplat, which compiles itself for some minutes the first time")
    outward, camera = sphere_directions(100), Camera.centred(48, 32, 40)
    splats = Splats.plain(np.add(outward, (3, 0, 0)), (0.2, 0.1, 0.05), np.abs(outward), 0.7)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # where gsplat reports its build
            picture = CudaRenderer(splats).render(camera, Pose()).rgb
    except Exception as error:  # a missing nvcc, a failed build and an old driver each raise something else
        return f"gsplat does not run, and may lack the CUDA toolkit ({str(error).strip()[:200]})"
    error_levels = np.abs(picture.astype(int) - CpuRenderer(splats, 1).render(camera, Pose()).rgb).mean()
    return "gsplat's picture differs from the CPU's" if error_levels > 1 else None
