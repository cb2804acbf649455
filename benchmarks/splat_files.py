"""Compares pictures of one scene in different formats:  python benchmarks/splat_files.py FORMATS [SHEET.png]

FORMATS is the `formats` folder of the test data. The sheet has a row of views for each file, after its PLY's.
"""

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Pixels, Pose
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import read_splats

VIEWS = 6
# usd-3dgs/yashica-t4-top8192.spz is absent: it is a separate capture of the same subject.
COPIES = {
    "usd-3dgs/yashica-t4-top8192.ply": (
        "converted/yashica.compressed.ply",
        "converted/yashica.v4.spz",
        "usd-3dgs/yashica-t4-top8192.sog",
    ),
    "usd-3dgs/equiv-degree3-exact-binary-le.ply": (
        "usd-3dgs/equiv-degree3-exact-v2.spz",
        "usd-3dgs/equiv-degree3-exact-v3.spz",
        "usd-3dgs/equiv-degree3-exact.sog",
    ),
    "metalsplatter/train3.ply": ("metalsplatter/train3.spz", "metalsplatter/train3.splat"),
}


def poses_around(splats: Splats) -> list[Pose]:
    """Views of the whole cloud or, as a handful of Gaussians would be specks in those, of each in turn."""
    if len(splats) < VIEWS:
        centres, distances = splats.means, 0.25 + 4 * splats.scales.max(1)
    else:
        centres, distances = np.median(splats.means, 0)[None], np.array([2.5 * np.linalg.norm(splats.means.std(0))])
    poses = []
    for view in range(VIEWS):
        yaw, subject = math.tau * view / VIEWS, view % len(centres)
        poses.append(
            Pose.level(centres[subject] - distances[subject] * np.array([math.cos(yaw), math.sin(yaw), 0]), yaw)
        )
    return poses


def pictures(original: Splats, copy: Splats) -> tuple[Pixels, Pixels]:
    """A strip of views of each. The original keeps only the harmonics that the copy's format can hold."""
    original = replace(original, sh_rest=original.sh_rest[:, : copy.sh_rest.shape[1]])
    first, second = (
        np.hstack([renderer.render(POLICY_CAMERA, pose).rgb for pose in poses_around(original)])
        for renderer in (CpuRenderer(original, 1), CpuRenderer(copy, 1))
    )
    return first, second


def foreground_psnr(first: Pixels, second: Pixels) -> float:
    """Over the pixels that either picture lights, since black background would flatter the figure."""
    errors = (first.astype(float) - second)[(first | second).any(2)]
    return 10 * math.log10(255**2 / np.mean(errors**2)) if errors.any() else math.inf


if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]), []
    for ply, copies in COPIES.items():
        strips = [pictures(read_splats(folder / ply), read_splats(folder / copy)) for copy in copies]
        for copy, pair in zip(copies, strips, strict=True):
            print(f"{copy:40} {foreground_psnr(*pair):5.1f} dB against {ply}")
        rows += [strips[0][0], *(second for _, second in strips)]
    if sys.argv[2:]:
        Image.fromarray(np.vstack(rows)).save(sys.argv[2])
