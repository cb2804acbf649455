"""What every renderer offers, and the choice between them."""

import importlib.util
import logging
import shutil
from collections.abc import Sequence
from typing import Literal, Protocol

from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer, SplatObject, View
from liqnav_sim.render.frame import Frame
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.settings import RendererName

logger = logging.getLogger(__name__)


class Renderer(Protocol):
    name: str

    def render(self, camera: Camera, pose: Pose, objects: Sequence[SplatObject] = ()) -> Frame: ...

    def render_batch(self, camera: Camera, poses: Sequence[Pose], objects: Sequence[SplatObject] = ()) -> list[Frame]:
        """One picture from each pose, all with the same objects."""
        ...

    def render_views(self, camera: Camera, views: Sequence[View], colour: bool = True) -> list[Frame]:
        """One picture for each view, with its own objects. Without `colour`, only their depth need be right."""
        ...


def make_renderer(scene: Scene, name: RendererName = "auto", threads: int | None = None, lod: bool = False) -> Renderer:
    if lod and name not in ("auto", "cpu"):
        raise InputError(f"lod: only the renderer cpu has level of detail, and {name} has not")
    if name == "pybullet":
        from liqnav_sim.render.bullet import BulletRenderer

        return BulletRenderer(scene.free_space.floor, scene.obstacles)
    if not lod and uses_cuda(name):
        from liqnav_sim.render.cuda import CudaRenderer

        return CudaRenderer(scene.splats)
    return CpuRenderer(scene.packed, threads, lod=lod)


def uses_cuda(choice: Literal["auto", "cpu", "cuda"]) -> bool:
    """`auto` takes CUDA when it works, and `cuda` says why it does not."""
    if choice == "cpu":
        return False
    problem = cuda_problem()
    if problem and choice == "cuda":
        raise InputError(f"CUDA cannot be used: {problem}")
    if problem and _has_driver():
        logger.info("using the CPU, since %s", problem)
    return problem is None


def cuda_problem() -> str | None:
    """Why gsplat cannot draw here, if it cannot. Without a driver, this does not wait for torch to load."""
    if not _has_driver():
        return "no NVIDIA driver is installed"
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec("gsplat")):
        return "gsplat is not installed; run `make setup` or `pip install '.[cuda]'`"
    from liqnav_sim.render.cuda import trial_problem

    return trial_problem()


def _has_driver() -> bool:
    return shutil.which("nvidia-smi") is not None
