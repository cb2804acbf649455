"""The renderer on an NVIDIA GPU, through gsplat."""

import contextlib
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import gsplat
import numpy as np
import torch
from torch import Tensor

from liqnav_core.camera import OPTICAL_FROM_FLU, Camera
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer, SplatObject, View
from liqnav_sim.render.frame import BLUR_VARIANCE, MAX_ALPHA, NEAR_PLANE, Frame
from liqnav_sim.render.gsplat_build import load_gsplat
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import BAND_0, sphere_directions

DEVICE = "cuda"
GAUSSIANS_PER_CALL = 32_000_000  # times cameras; about 2 GB
PIXELS_PER_CALL = 32_000_000
PIXELS_PER_LISTING = 500_000  # each lists some tens of Gaussians
FINISHED = 1e-4  # gsplat stops short of the Gaussian that would leave a pixel this little light
# Shares of a pixel's light down to which its Gaussians are listed. No one Gaussian can leap from a half to the last.
LISTED_DOWN_TO = (0.25, 0.4 * (1 - MAX_ALPHA))
RULES = {"near_plane": NEAR_PLANE, "eps2d": BLUR_VARIANCE, "packed": False}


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
) -> tuple[Tensor, Tensor, dict[str, Any]]:
    """gsplat under the rules of frame.py. `shapes` are the means, quaternions, scales and opacities."""
    size = camera.width, camera.height
    return gsplat.rasterization(*shapes, colours, *matrices(camera, poses), *size, **RULES, **options)


def median_depth(cover: Tensor, details: dict[str, Any]) -> Tensor:
    """[C, H, W]: the depth of frame.py. gsplat's own is a mean, which puts an edge's pixels in mid-air."""
    depth = torch.full_like(cover, torch.inf).flatten()
    for share in LISTED_DOWN_TO:
        for pixels in ((cover.flatten() >= 0.5) & depth.isinf()).nonzero()[:, 0].split(PIXELS_PER_LISTING):
            # Starting with little light ends a pixel's list early, and starting with none leaves it empty.
            light = torch.zeros_like(depth).index_fill_(0, pixels, FINISHED / share).view_as(cover)
            pixel, alpha, depths = _listed(light, details)
            stopped = -torch.log1p(-alpha.double())
            total, (_, counts) = stopped.cumsum(0), pixel.unique_consecutive(return_counts=True)
            earlier = (total - stopped)[counts.cumsum(0) - counts].repeat_interleave(counts)
            past_half = total - earlier >= math.log(2)
            depth.scatter_reduce_(0, pixel[past_half], depths[past_half], "amin")
    return depth.view_as(cover)


def _listed(light: Tensor, details: dict[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
    """Pixel by pixel and front to back, for each Gaussian that shows: the pixel's flat index, its alpha and depth."""
    centres, conics, opacities = (details[name] for name in ("means2d", "conics", "opacities"))
    _, height, width = light.shape
    tiles = (details[name] for name in ("tile_size", "isect_offsets", "flatten_ids"))
    row, pixel, camera = gsplat.rasterize_to_indices_in_range(
        0, 2**30, light, centres, conics, opacities, width, height, *tiles
    )
    dx, dy = (torch.stack([pixel % width, pixel // width], 1) + 0.5 - centres[camera, row]).T
    a, b, c = conics[camera, row].T
    alpha = opacities[camera, row] * torch.exp(-(a * dx**2 + c * dy**2) / 2 - b * dx * dy)
    return camera * height * width + pixel, alpha.clamp(max=MAX_ALPHA), details["depths"][camera, row]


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
            drawn, cover, details = rasterised(shapes, colours, camera, batch, sh_degree=degree)
            rgb = (255 * drawn.clamp(0, 1)).round().to(torch.uint8)
            depth = median_depth(cover[..., 0], details)
            frames += map(Frame, rgb.cpu().numpy(), depth.cpu().numpy())
        return frames

    def render_views(self, camera: Camera, views: Sequence[View], colour: bool = True) -> list[Frame]:
        """One call takes one set of Gaussians, so only views with no objects can share it."""
        bare = iter(self.render_batch(camera, [view.pose for view in views if not view.objects]))
        return [self.render(camera, *view) if view.objects else next(bare) for view in views]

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
    """Draws a small scene, and compares it with the CPU's picture and depth."""
    if DEVICE == "cuda" and not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no GPU"
    outward, camera = sphere_directions(100), Camera.centred(48, 32, 40)
    splats = Splats.plain(np.add(outward, (3, 0, 0)), (0.2, 0.1, 0.05), np.abs(outward), 0.7)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # where gsplat reports its build
            if DEVICE == "cuda" and not load_gsplat():
                return "gsplat finds no CUDA toolkit to compile itself with; install one, or set CUDA_HOME"
            theirs = CudaRenderer(splats).render(camera, Pose())
    except Exception as error:  # a missing nvcc, a failed build and an old driver each raise something else
        return f"gsplat does not run, and may lack the CUDA toolkit ({str(error).strip()[:200]})"
    ours = CpuRenderer(splats, 1).render(camera, Pose())
    if np.abs(theirs.rgb.astype(int) - ours.rgb).mean() > 1:
        return "gsplat's picture differs from the CPU's"
    agreeing = np.isclose(theirs.depth, ours.depth, rtol=1e-3).mean()
    return "gsplat's depth differs from the CPU's" if agreeing < 0.98 else None
