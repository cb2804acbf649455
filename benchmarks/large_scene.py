"""Time and memory to load, pack and draw large scenes:  python benchmarks/large_scene.py [MILLIONS ...]

Each scene is a PLY of SH degree 3, written to the temporary folder and opened by a process of its own.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Pose
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.hall import generate_hall
from liqnav_sim.splats.files import read_splats, write_ply


def write_scene(path: Path, count: int) -> None:
    """The hall, resampled in random order to `count` Gaussians that shrink as they multiply."""
    rng, hall = np.random.default_rng(0), generate_hall(0)
    splats = hall.select(rng.integers(len(hall), size=count))
    means = splats.means + np.einsum("nij,nj->ni", splats.axes(), rng.standard_normal((count, 3), np.float32))
    harmonics = np.broadcast_to(rng.normal(0, 0.02, (15, 3)).astype(np.float32), (count, 15, 3))
    write_ply(path, replace(splats, means=means, scales=splats.scales * (len(hall) / count) ** 0.5, sh_rest=harmonics))


def measure(path: Path, count: int) -> None:
    started = time.process_time()
    splats = read_splats(path)
    loaded = time.process_time()
    renderer = CpuRenderer(splats, threads=1)
    packed = time.process_time()
    frame = renderer.render(POLICY_CAMERA, Pose.level((0, 0, 1.2)))
    drawn = time.process_time()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"{count:>10,} Gaussians: load {loaded - started:.1f} s, pack {packed - loaded:.1f} s, "
        f"first frame {1e3 * (drawn - packed):.0f} ms of CPU time; peak {peak:.2f} GB; "
        f"{np.isfinite(frame.depth).mean():.0%} of the picture covered"
    )


if __name__ == "__main__":
    for millions in map(float, sys.argv[1:] or "1248"):
        with tempfile.TemporaryDirectory() as scratch:
            # The writer gets a process too, because a child inherits its parent's peak memory.
            for step in (write_scene, measure):
                process = multiprocessing.Process(target=step, args=(Path(scratch, "scene.ply"), round(millions * 1e6)))
                process.start()
                process.join()
                if process.exitcode:
                    sys.exit(f"{step.__name__} failed with exit code {process.exitcode}")
