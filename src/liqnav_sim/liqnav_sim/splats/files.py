"""Open a splat file of any format. Every format gives its Gaussians in the axes of the scene's PLY."""

from pathlib import Path

from liqnav_core.errors import InputError
from liqnav_sim.splats import gltf, sog, spz
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.decoding import MAX_GAUSSIANS, Decoded, SplatFile, load, truncated
from liqnav_sim.splats.dot_splat import decode_dot_splat
from liqnav_sim.splats.ply import MESH_ADVICE, decode_ply
from liqnav_sim.splats.ply_table import starts_ply
from liqnav_sim.splats.ply_writer import write_ply

__all__ = ["MAX_GAUSSIANS", "SplatFile", "holds_splats", "open_splats", "read_splats", "write_ply"]

SUFFIXES = (".ply", ".splat", ".spz", ".sog", ".json")
MESH_SUFFIXES = (".obj", ".glb", ".gltf", ".stl", ".fbx", ".dae", ".usdz")


def holds_splats(path: Path) -> bool:
    """Rather than a mesh."""
    return path.suffix.lower() in SUFFIXES or gltf.holds_gaussians(path)


def open_splats(path: Path | str) -> SplatFile:
    """Read a file, or the folder of an unbundled SOG. Rows that cannot be drawn are dropped, and counted."""
    return load(Path(path), _decode)


def read_splats(path: Path | str) -> Splats:
    return open_splats(path).splats


def _decode(path: Path) -> Decoded:
    """The first bytes choose the format. The name does only for formats that have no signature."""
    if path.is_dir():
        if not (path / sog.META_NAME).exists():
            raise InputError(f"is a folder without the {sog.META_NAME} of a SOG; name a splat file")
        return sog.decode_unbundled(path / sog.META_NAME)
    with path.open("rb") as file:
        start = file.read(32)
    suffix = path.suffix.lower()
    if not start:
        raise truncated("the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError("a Git LFS pointer, not the scene itself; run `git lfs pull`")
    if starts_ply(start):
        return decode_ply(path)
    if gltf.holds_gaussians(path):
        return gltf.decode_gltf(path)
    if suffix in MESH_SUFFIXES:
        raise InputError(f"not a Gaussian splat but a mesh; {MESH_ADVICE}")
    if suffix == ".splat":
        return decode_dot_splat(path)
    if start.startswith((spz.MAGIC, spz.GZIP_MAGIC)):
        return spz.decode_spz(path)
    if start.startswith(sog.ZIP_MAGIC):
        return sog.decode_bundled(path)
    if suffix == ".json":
        return sog.decode_unbundled(path)
    raise InputError(
        "not a PLY file, nor SPZ, SOG or .splat; export the scene as one of those, or convert it with splat-transform"
    )
