"""Splats, as a browser can draw them."""

import numpy as np
import viser

from liqnav_core.geometry import Pose
from liqnav_sim.splats.cloud import Splats

MAX_GAUSSIANS = 1_000_000  # 32 MB to send, and about what integrated graphics draw smoothly
MAX_SCALE = 250.0  # m; covariances travel as float16


def most_visible(splats: Splats, count: int) -> Splats:
    """At most `count` Gaussians: those that hide the most when seen face on."""
    if len(splats) <= count:
        return splats
    cover = splats.opacities * np.sort(splats.scales, axis=1)[:, 1:].prod(axis=1)
    return splats.select(np.sort(np.argpartition(cover, -count)[-count:]))


def add_splats(server: viser.ViserServer, name: str, splats: Splats) -> viser.GaussianSplatHandle:
    axes = splats.axes() * (MAX_SCALE / np.maximum(splats.scales, MAX_SCALE))[:, None, :]
    covariances = axes @ axes.transpose(0, 2, 1)
    return server.scene.add_gaussian_splats(
        name, splats.means, covariances, splats.colours.clip(0, 1), splats.opacities[:, None]
    )


def place(node: viser.SceneNodeHandle, pose: Pose) -> None:
    node.position, node.wxyz = pose.position, viser.transforms.SO3.from_matrix(pose.rotation).wxyz
