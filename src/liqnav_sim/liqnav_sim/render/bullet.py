"""PyBullet's own camera: objects on a chequered floor under a white sky, and nothing of the scan."""

import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from liqnav_core.camera import Camera
from liqnav_core.geometry import Floats, Pose
from liqnav_sim.pybullet_loader import load_pybullet
from liqnav_sim.render.cpu import SplatObject, View
from liqnav_sim.render.frame import NEAR_PLANE, Frame
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.splats.cloud import Splats

FAR_PLANE = 300.0  # m
FLOOR_SIDE = 200  # m, in squares of 1 m
FLOOR_COLOURS = ((0.68, 0.77, 0.91), (1.0, 1.0, 1.0))
TILE_REACH = 1.9  # deviations from a Gaussian's centre to its tile's corners
MOST_TILES = 30_000  # PyBullet takes 131,072 vertices in a shape
PALETTE_WIDTH = 256
OUT_OF_SIGHT = (0.0, 0.0, -1e5)
BOTH_FACES = np.array([0, 1, 2, 0, 2, 3, 2, 1, 0, 3, 2, 0])


class BulletRenderer:
    """Each Gaussian of an object becomes a flat tile of its colour, so any splat object can be drawn."""

    name = "pybullet"

    def __init__(self, floor: float, obstacles: Sequence[Splats] = ()) -> None:
        self._bullet = load_pybullet()
        self._client = self._bullet.connect(self._bullet.DIRECT)
        weakref.finalize(self, self._bullet.disconnect, self._client)
        self._bodies: dict[tuple[PackedSplats, int], int] = {}
        square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
        corners = np.column_stack([(square - 0.5) * FLOOR_SIDE, np.full(4, floor)])
        chequers = np.array(FLOOR_COLOURS)[np.indices((FLOOR_SIDE, FLOOR_SIDE)).sum(0) % 2]
        self._floor = self._add_tiles(corners[None], square[None], chequers)
        for obstacle in obstacles:
            self._add_splats(obstacle)

    def render(self, camera: Camera, pose: Pose, objects: Sequence[SplatObject] = ()) -> Frame:
        self._place(objects)
        forward, _, up = pose.rotation.T
        _, _, rgba, buffer, bodies = self._bullet.getCameraImage(
            camera.width,
            camera.height,
            self._bullet.computeViewMatrix(pose.position, pose.position + forward, up),
            _projection(camera).T.ravel().tolist(),
            lightAmbientCoeff=1,  # the colours have their lighting in them
            lightDiffuseCoeff=0,
            lightSpecularCoeff=0,
            renderer=self._bullet.ER_TINY_RENDERER,
            physicsClientId=self._client,
        )
        buffer = np.reshape(buffer, (camera.height, camera.width)).astype(float)
        depth = np.where(
            buffer < 1 - 1e-6, FAR_PLANE * NEAR_PLANE / (FAR_PLANE - (FAR_PLANE - NEAR_PLANE) * buffer), np.inf
        )
        rgb = np.asarray(rgba, np.uint8).reshape(camera.height, camera.width, 4)[..., :3]
        rgb, is_object = rgb.copy(), np.reshape(bodies, depth.shape) > self._floor
        if is_object.any():
            box = tuple(slice(max(places.min() - 1, 0), places.max() + 2) for places in is_object.nonzero())
            rows, columns = _widened(is_object[box], depth[box])
            rgb[box], depth[box] = rgb[box][rows, columns], depth[box][rows, columns]
        return Frame(rgb, depth.astype(np.float32))

    def render_batch(self, camera: Camera, poses: Sequence[Pose], objects: Sequence[SplatObject] = ()) -> list[Frame]:
        return [self.render(camera, pose, objects) for pose in poses]

    def render_views(self, camera: Camera, views: Sequence[View], colour: bool = True) -> list[Frame]:
        return [self.render(camera, *view) for view in views]

    def _place(self, objects: Sequence[SplatObject]) -> None:
        wanted: dict[tuple[PackedSplats, int], Pose] = {}
        for item in objects:
            key = (item.splats, sum(model is item.splats for model, _ in wanted))
            wanted[key] = item.pose
            if key not in self._bodies:
                self._bodies[key] = self._add_splats(item.splats.source)
        for key, body in self._bodies.items():
            pose = wanted.get(key, Pose.level(OUT_OF_SIGHT))
            turn = Rotation.from_matrix(pose.rotation).as_quat()
            self._bullet.resetBasePositionAndOrientation(body, pose.position, turn, self._client)

    def _add_splats(self, splats: Splats) -> int:
        solid = np.flatnonzero(splats.opacities >= min(0.3, splats.opacities.max()))
        thinning = -(-len(solid) // MOST_TILES)
        splats = splats.select(solid[::thinning])
        longest = np.take_along_axis(splats.axes(), np.argsort(splats.scales, axis=1)[:, None, 1:], axis=2)
        reach = TILE_REACH * thinning**0.5 * longest.transpose(0, 2, 1)
        height = -(-len(splats) // PALETTE_WIDTH)
        rows, across = np.divmod(np.arange(len(splats)), PALETTE_WIDTH)
        texels = np.stack([(across + 0.5) / PALETTE_WIDTH, 1 - (rows + 0.5) / height], 1)
        palette = np.resize(splats.colours, (height, PALETTE_WIDTH, 3))
        corners = splats.means[:, None] + np.concatenate([reach, -reach], 1)
        return self._add_tiles(corners, texels[:, None].repeat(4, 1), palette)

    def _add_tiles(self, corners: Floats, texels: Floats, texture: Floats) -> int:
        """Quadrilaterals [N, 4, 3], with where their corners lie in the texture [N, 4, 2]."""
        bullet, client = self._bullet, self._client
        shape = bullet.createVisualShape(
            bullet.GEOM_MESH,
            vertices=corners.reshape(-1, 3).tolist(),
            indices=(4 * np.arange(len(corners))[:, None] + BOTH_FACES).ravel().tolist(),
            uvs=texels.reshape(-1, 2).tolist(),
            normals=[(0, 0, 1)] * (4 * len(corners)),
            physicsClientId=client,
        )
        body = bullet.createMultiBody(baseVisualShapeIndex=shape, physicsClientId=client)
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "texture.png")
            Image.fromarray(np.round(255 * texture.clip(0, 1)).astype(np.uint8)).save(file)
            bullet.changeVisualShape(
                body, -1, textureUniqueId=bullet.loadTexture(str(file), client), physicsClientId=client
            )
        return body


def _widened(is_object: NDArray[np.bool_], depth: Floats) -> NDArray[np.intp]:
    """[2, H, W]: the pixel that each one shows. Objects grow by one, as the splat camera's blur makes them."""
    sources = np.indices(depth.shape)
    nearest, sources_around = depth.copy(), np.pad(sources, ((0, 0), (1, 1), (1, 1)))
    around = np.pad(np.where(is_object, depth, np.inf), 1, constant_values=np.inf)
    for row, column in np.ndindex(3, 3):
        window = np.s_[..., row : row + depth.shape[0], column : column + depth.shape[1]]
        covered = ~is_object & (around[window] < nearest)
        nearest[covered], sources[:, covered] = around[window][covered], sources_around[window][:, covered]
    return sources


def _projection(camera: Camera) -> Floats:
    """OpenGL's matrix. PyBullet samples each pixel at its lower left corner, so the centre moves half a pixel."""
    width, height, span = camera.width, camera.height, FAR_PLANE - NEAR_PLANE
    return np.array(
        [
            [2 * camera.fx / width, 0, 1 - 2 * (camera.cx - 0.5) / width, 0],
            [0, 2 * camera.fy / height, 2 * (camera.cy + 0.5) / height - 1, 0],
            [0, 0, -(FAR_PLANE + NEAR_PLANE) / span, -2 * FAR_PLANE * NEAR_PLANE / span],
            [0, 0, -1, 0],
        ]
    )
