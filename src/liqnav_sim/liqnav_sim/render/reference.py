"""Splatting written to be read: float64, one Gaussian at a time. The C kernel is tested against it."""

import numpy as np

from liqnav_core.camera import OPTICAL_FROM_FLU, Camera
from liqnav_core.geometry import Floats, Pose
from liqnav_sim.render.frame import BLUR_VARIANCE, JACOBIAN_MARGIN, MAX_ALPHA, MIN_ALPHA, NEAR_PLANE, Frame
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.harmonics import rest_basis


def render_reference(splats: Splats, camera: Camera, pose: Pose) -> Frame:
    view = OPTICAL_FROM_FLU @ pose.rotation.T
    points = (splats.means - pose.position) @ view.T
    front_to_back = np.argsort(points[:, 2], kind="stable")
    front_to_back = front_to_back[points[front_to_back, 2] > NEAR_PLANE]
    splats, points = splats.select(front_to_back), points[front_to_back]

    centres, covariances = _project(points, view @ splats.axes(), camera)
    colours = _colours_seen_from(splats, pose.position)
    # Even a fully opaque Gaussian has faded below MIN_ALPHA this far out.
    reach = np.sqrt(-2 * np.log(MIN_ALPHA) * np.diagonal(covariances, axis1=1, axis2=2))
    size = (camera.width, camera.height)
    first = np.clip(np.floor(centres - reach), 0, size).astype(int)
    last = np.clip(np.ceil(centres + reach), 0, size).astype(int)

    pixel_centres = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1) + 0.5
    image = np.zeros((camera.height, camera.width, 3))
    light = np.ones((camera.height, camera.width))
    depth = np.full((camera.height, camera.width), np.inf, np.float32)
    for i in np.flatnonzero((first < last).all(1)):
        box = np.s_[first[i, 1] : last[i, 1], first[i, 0] : last[i, 0]]
        offsets = pixel_centres[box] - centres[i]
        distance_squared = (offsets @ np.linalg.inv(covariances[i]) * offsets).sum(-1)
        alpha = np.minimum(splats.opacities[i] * np.exp(-0.5 * distance_squared), MAX_ALPHA)
        alpha[alpha < MIN_ALPHA] = 0
        image[box] += (light[box] * alpha)[..., None] * colours[i]
        light[box] *= 1 - alpha
        depth[box][(light[box] <= 0.5) & np.isinf(depth[box])] = points[i, 2]
    return Frame(np.round(255 * np.clip(image, 0, 1)).astype(np.uint8), depth)


def _project(points: Floats, axes: Floats, camera: Camera) -> tuple[Floats, Floats]:
    """Pixel centres [N, 2] and covariances [N, 2, 2] of Gaussians given in the optical frame."""
    focal, principal = np.array([camera.fx, camera.fy]), np.array([camera.cx, camera.cy])
    size = np.array([camera.width, camera.height])
    centres = focal * points[:, :2] / points[:, 2:] + principal
    linearised_at = np.clip(centres, -JACOBIAN_MARGIN * size, (1 + JACOBIAN_MARGIN) * size)
    jacobians = np.zeros((len(points), 2, 3))
    jacobians[:, :, :2] = np.diag(focal)
    jacobians[:, :, 2] = principal - linearised_at
    footprints = jacobians @ axes / points[:, 2, None, None]
    return centres, footprints @ footprints.transpose(0, 2, 1) + BLUR_VARIANCE * np.eye(2)


def _colours_seen_from(splats: Splats, eye: Floats) -> Floats:
    directions = splats.means - eye
    basis = rest_basis(directions / np.linalg.norm(directions, axis=1, keepdims=True))
    return np.maximum(splats.colours + np.einsum("nk,nkc->nc", basis[:, : splats.sh_rest.shape[1]], splats.sh_rest), 0)
