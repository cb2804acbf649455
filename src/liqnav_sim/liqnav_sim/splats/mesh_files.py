"""Mesh files, read by trimesh into triangles that can be asked for their colour."""

import contextlib
import io
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from trimesh.resolvers import FilePathResolver
from trimesh.visual import ColorVisuals, TextureVisuals
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pixels
from liqnav_sim.splats.cloud import MAX_COORDINATE
from liqnav_sim.splats.colour import linear, srgb
from liqnav_sim.splats.gltf import GLB_HEADER

MESH_SUFFIXES = (".obj", ".gltf", ".glb", ".ply", ".stl")
MAX_FILE_BYTES = 100_000_000
MAX_TRIANGLES = 2_000_000
MAX_TEXTURE_SIDE = 1024  # finer than the Gaussians can show
PLAIN_GREY = 0.7
COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
IGNORED_TEXTURE_EXTENSIONS = {"KHR_texture_transform", "KHR_texture_basisu"}

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class MeshPart:
    """Triangles of one material. All colours are sRGB in 0..1."""

    corners: Floats  # [T, 3, 3]
    tints: Floats  # [T, 3, 3] at the corners
    uv: Floats | None = None  # [T, 3, 2]
    texture: Pixels | None = None

    def colours(self, triangles: NDArray[np.intp], weights: Floats) -> Floats:
        """[N, 3] at barycentric `weights` [N, 3] in `triangles` [N]."""
        tints = interpolate(self.tints[triangles], weights)
        if self.uv is None or self.texture is None:
            return tints
        height, width, _ = self.texture.shape
        u, v = interpolate(self.uv[triangles], weights).T
        texels = self.texture[(-v % 1 * height).astype(int) % height, (u % 1 * width).astype(int) % width]
        return srgb(linear(tints) * linear(np.arange(256) / 255)[texels])


def interpolate(at_corners: Floats, weights: Floats) -> Floats:
    return np.einsum("nc,ncd->nd", weights, at_corners)


def read_mesh(path: Path) -> list[MeshPart]:
    """Every part, placed by its node's transform."""
    try:
        with np.errstate(all="ignore"):
            return _parts(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    # trimesh has no error of its own: damage surfaces as whatever its parser trips over.
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror}") from error
        raise InputError(f"{path}: a truncated or damaged mesh ({error!r}); export it again") from error


class _LocalFiles(FilePathResolver):
    """Finds the files that a mesh names on this disk only, and remembers those that it cannot use."""

    def __init__(self, mesh: Path) -> None:
        super().__init__(str(mesh))
        self.folder = mesh.parent
        self.missing: list[str] = []

    def get(self, name: str) -> Any:
        # Exporters write Windows paths, their own machine's folders, URL escapes, and MTL options before the name.
        written = name.strip().strip('"').replace("\\", "/")
        for spelling in (written, unquote(written), written.rpartition("/")[2], written.rpartition(" ")[2]):
            if _is_usable(path := self.folder / spelling):
                data = path.read_bytes()
                return _text(data) if path.suffix.lower() == ".mtl" else data
        self.missing.append(name)
        raise FileNotFoundError(name)


def _is_usable(path: Path) -> bool:
    """Checked here, because trimesh drops a texture that it cannot open without a word."""
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        return False
    if path.suffix.lower() in Image.registered_extensions():
        try:
            Image.open(path).close()
        except (OSError, Image.DecompressionBombError):
            return False
    return True


def _read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_FILE_BYTES // 10**6} MB; simplify the mesh")
    return path.read_bytes()


def _text(data: bytes) -> str:
    """OBJ or MTL with single spaces and no comments. trimesh silently skips or misreads other lines."""
    lines = data.decode("utf-8-sig", "replace").splitlines()
    return "\n".join(" ".join(re.sub(r"(^|\s)#.*", "", line).split()) for line in lines)


def _with_its_material(text: str, files: _LocalFiles) -> str:
    """Scanners that write one material often leave out the line that chooses it."""
    library = re.search(r"^mtllib (.+)$", text, re.MULTILINE)
    if library and not re.search(r"^usemtl ", text, re.MULTILINE):
        with contextlib.suppress(FileNotFoundError):
            names = re.findall(r"^newmtl (.+)$", str(files.get(library[1])), re.MULTILINE)
            if len(names) == 1:
                return f"usemtl {names[0]}\n{text}"
    return text


def _prepared_gltf(path: Path, data: bytes) -> bytes:
    tree = json.loads(data)
    used = set(tree.get("extensionsUsed", [])) | set(tree.get("extensionsRequired", []))
    if compressions := used & COMPRESSIONS:
        raise InputError(f"is Draco or meshopt compressed ({min(compressions)}); export it without compression")
    for name in sorted(used & IGNORED_TEXTURE_EXTENSIONS):
        logger.warning("%s: %s is not supported, so its textures may be misplaced or absent", path, name)
    # trimesh allocates what an accessor claims, even if the file holds nothing for it.
    if any(accessor["count"] > 3 * MAX_TRIANGLES for accessor in tree.get("accessors", [])):
        raise InputError(f"claims more than the limit of {MAX_TRIANGLES:,} triangles; simplify the mesh")
    # trimesh wraps 16-bit vertex colours to 8 bits unless their primitive has a material.
    tree.setdefault("materials", []).append({})
    for mesh in tree.get("meshes", []):
        for primitive in mesh["primitives"]:
            if "COLOR_0" in primitive["attributes"]:
                primitive.setdefault("material", len(tree["materials"]) - 1)
    return json.dumps(tree).encode()


def _prepared_glb(path: Path, data: bytes) -> bytes:
    magic, version, size, text_size, kind = GLB_HEADER.unpack_from(data)
    if magic != b"glTF" or size > len(data):
        raise InputError("truncated, or not a GLB file; export it again")
    text = _prepared_gltf(path, data[GLB_HEADER.size :][:text_size])
    body = text + b" " * (-len(text) % 4) + data[GLB_HEADER.size + text_size : size]
    return GLB_HEADER.pack(magic, version, GLB_HEADER.size + len(body), len(text) + -len(text) % 4, kind) + body


def _load_scene(path: Path) -> trimesh.Scene:
    suffix = path.suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError("not a known kind of mesh; export it as OBJ, glTF, GLB, PLY or STL")
    data, files = _read_bytes(path), _LocalFiles(path)
    if suffix == ".obj":
        data = _with_its_material(_text(data), files).encode()
    elif suffix == ".gltf":
        data = _prepared_gltf(path, data)
    elif suffix == ".glb":
        data = _prepared_glb(path, data)
    try:
        scene = trimesh.load(io.BytesIO(data), file_type=suffix[1:], resolver=files, force="scene", process=False)
    except FileNotFoundError as error:
        raise InputError(f"needs {error}, which is missing or too large; put it beside the mesh") from error
    for name in dict.fromkeys(files.missing):
        logger.warning("%s: cannot read %s, so plain colours are used; put it beside the mesh", path, name)
    assert isinstance(scene, trimesh.Scene)
    return scene


def _parts(path: Path) -> list[MeshPart]:
    scene = _load_scene(path)
    nodes = [scene.graph[node] for node in sorted(scene.graph.nodes_geometry, key=str)]
    placed = [(transform, scene.geometry[name]) for transform, name in nodes]
    placed = [(transform, mesh) for transform, mesh in placed if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
    triangles = sum(len(mesh.faces) for _, mesh in placed)
    if triangles == 0:
        raise InputError("holds no triangles; export the mesh with its faces")
    if triangles > MAX_TRIANGLES:
        raise InputError(f"has {triangles:,} triangles; the limit is {MAX_TRIANGLES:,}, so simplify the mesh")
    images = {id(image): image for _, mesh in placed if (image := _image(mesh)) is not None}
    textures = {key: _texture(path, image) for key, image in images.items()}
    return [_part(mesh, transform, textures.get(id(_image(mesh)))) for transform, mesh in placed]


def _part(mesh: trimesh.Trimesh, transform: Floats, texture: Pixels | None) -> MeshPart:
    # A mirror turns faces inside out.
    winding = slice(None, None, 1 if np.linalg.det(transform[:3, :3]) > 0 else -1)
    corners = trimesh.transform_points(mesh.vertices, transform)[mesh.faces]
    if corners.shape[1:] != (3, 3):
        raise InputError("damaged: its faces are not triangles in three dimensions; export it again")
    if not (np.abs(corners) < MAX_COORDINATE).all():
        raise InputError("some of its vertices are NaN or enormous; repair the mesh and export it again")
    uv = getattr(mesh.visual, "uv", None)
    if uv is None or texture is None:
        return MeshPart(corners[:, winding], _tints(mesh, textured=False)[:, winding])
    uv = _fractions(uv)[:, [0, 1]][mesh.faces]
    return MeshPart(corners[:, winding], _tints(mesh, textured=True)[:, winding], uv[:, winding], texture)


def _image(mesh: trimesh.Trimesh) -> Image.Image | None:
    material = getattr(mesh.visual, "material", None)
    if isinstance(material, PBRMaterial):
        return material.baseColorTexture
    # trimesh invents a grey image, with no format, for texture coordinates that have no material.
    return material.image if material and material.image and material.image.format else None


def _texture(path: Path, image: Image.Image) -> Pixels | None:
    try:
        small = image.convert("RGB")
    except (OSError, SyntaxError, ValueError) as error:
        logger.warning("%s: the texture %s is damaged (%s)", path, image.info.get("file_path", "within"), error)
        return None
    small.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.asarray(small)


def _tints(mesh: trimesh.Trimesh, textured: bool) -> Floats:
    """[T, 3, 3]. glTF's factors and vertex colours are linear; other formats' are sRGB in practice."""
    visual, tint = mesh.visual, np.full(3, 1.0 if textured else PLAIN_GREY)
    if isinstance(visual, ColorVisuals) and visual.kind == "vertex":
        tint = _fractions(visual.vertex_colors)[mesh.faces, :3]
    elif isinstance(visual, ColorVisuals) and visual.kind == "face":
        tint = _fractions(visual.face_colors)[:, None, :3]
    elif isinstance(visual, TextureVisuals) and isinstance(visual.material, PBRMaterial):
        factor, painted = visual.material.baseColorFactor, visual.vertex_attributes.get("color")
        light = np.ones(3) if factor is None else _fractions(factor)[:3]
        tint = srgb(light if painted is None else light * _fractions(painted)[mesh.faces, :3])
    # Exporters leave any Kd beside a texture, even black, so there it is ignored.
    elif isinstance(visual, TextureVisuals) and isinstance(visual.material, SimpleMaterial) and not textured:
        tint = np.resize(_fractions(visual.material.kwargs.get("kd", tint)), 3)
    return np.broadcast_to(np.clip(tint, 0, 1), (len(mesh.faces), 3, 3))


def _fractions(values: ArrayLike) -> Floats:
    array = np.asarray(values)
    return array / np.iinfo(array.dtype.str).max if array.dtype.kind in "iu" else np.nan_to_num(array.astype(float))
