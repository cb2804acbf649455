"""Batches on the CUDA renderer, against the same call of gsplat with nothing around it."""

import itertools
from collections.abc import Iterator

import gsplat
import torch

from liqnav.bench.figure import Figure, timed_in_turns
from liqnav.bench.subject import Subject
from liqnav_core.camera import POLICY_CAMERA
from liqnav_sim.render import cuda

FRAMES = 256


def gpu(subject: Subject) -> Iterator[Figure]:
    splats, camera = subject.scene.splats, POLICY_CAMERA
    poses = list(itertools.islice(itertools.cycle(subject.poses), FRAMES))
    renderer = cuda.CudaRenderer(splats)
    *shapes, harmonics = cuda.uploaded(splats)
    colours, degree = cuda.colours_and_degree(harmonics)
    views, lenses = cuda.matrices(camera, poses)
    per_call = cuda.cameras_per_call(len(colours), camera)

    @torch.no_grad()
    def direct() -> None:
        for batch in zip(views.split(per_call), lenses.split(per_call), strict=True):
            size = camera.width, camera.height
            drawn, *_ = gsplat.rasterization(
                *shapes, colours, *batch, *size, sh_degree=degree, render_mode="RGB+ED", **cuda.RULES
            )
        drawn.sum().item()  # waits for the GPU

    works = {"ours": lambda: renderer.render_batch(camera, poses), "direct": direct}
    times = timed_in_turns(subject.rounds, works, FRAMES)
    yield Figure(
        "gpu", "GPU, batched, as arrays", 1e3 / times["ours"], "frames/s", 1e3 / times["direct"], "gsplat alone"
    )
