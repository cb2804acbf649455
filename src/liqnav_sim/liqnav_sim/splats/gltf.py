"""Gaussians in glTF or GLB, as the extension KHR_gaussian_splatting holds them."""

import base64
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, far_offset, quaternion_rotations
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.colour import srgb
from liqnav_sim.splats.decoding import Decoded, check_count, damaged, truncated, unit
from liqnav_sim.splats.harmonics import BAND_0

EXTENSION, SUFFIXES = "KHR_gaussian_splatting", (".glb", ".gltf")
GLB_HEADER = struct.Struct("<4sIII4s")  # magic, version and size; the JSON's size and kind
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
UNDERSTOOD = {
    "kernel": ["ellipse"],
    "projection": ["perspective"],
    "colorSpace": ["srgb_rec709_display", "lin_rec709_display"],
}
LINEAR = "its colours are linear; each Gaussian's is turned into sRGB, so blends look a little darker"
MOST_NODES = 10_000
PLY_FROM_GLTF = np.diag([-1.0, -1, 1, 1])  # y is up in glTF and down in a PLY; converters turn about z


def holds_gaussians(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    return f'"{EXTENSION}"'.encode() in _json_part(path)


def decode_gltf(path: Path) -> Decoded:
    try:
        return _File(path).decoded()
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        if isinstance(error, InputError):
            raise
        raise damaged(f"its glTF is malformed ({error!r})") from error


def _json_part(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(GLB_HEADER.size)
        is_binary = start.startswith(b"glTF") and len(start) == GLB_HEADER.size
        return file.read(min(GLB_HEADER.unpack(start)[3], path.stat().st_size)) if is_binary else start + file.read()


class _File:
    def __init__(self, path: Path) -> None:
        self._path, text = path, _json_part(path)
        self._tree, self._binary_at = json.loads(text), GLB_HEADER.size + len(text) + 8
        self._buffers: dict[int, Any] = {}

    def decoded(self) -> Decoded:
        if others := set(self._tree.get("extensionsRequired", [])) - {EXTENSION, "KHR_mesh_quantization"}:
            raise InputError(f"needs the extension {min(others)}; export it without compression, or as PLY or SPZ")
        placed = [(matrix, each) for matrix, each in self._primitives() if EXTENSION in each.get("extensions", {})]
        check_count(sum(self._tree["accessors"][each["attributes"]["POSITION"]]["count"] for _, each in placed))
        offset = far_offset(np.array([matrix[:3, 3] for matrix, _ in placed]))
        parts = [_moved(self._splats(primitive), matrix, offset) for matrix, primitive in placed]
        is_linear = any(map(_is_linear, (primitive for _, primitive in placed)))
        return Decoded(Splats.join(parts), "glTF", [LINEAR] * is_linear, offset)

    def _primitives(self) -> Iterator[tuple[Floats, dict[str, Any]]]:
        """Each with its node's place in the world."""
        tree = self._tree
        waiting = [(PLY_FROM_GLTF, number) for number in tree["scenes"][tree.get("scene", 0)]["nodes"]]
        for count, (above, number) in enumerate(waiting):
            if count > MOST_NODES:
                raise InputError(f"has over {MOST_NODES:,} nodes, or one that is its own child")
            matrix = above @ _matrix(node := tree["nodes"][number])
            waiting += [(matrix, child) for child in node.get("children", [])]
            if "mesh" in node:
                yield from ((matrix, each) for each in tree["meshes"][node["mesh"]]["primitives"])

    def _splats(self, primitive: dict[str, Any]) -> Splats:
        stated, attributes = primitive["extensions"][EXTENSION], primitive["attributes"]
        for key, known in UNDERSTOOD.items():
            if stated.get(key, known[0]) not in known:
                raise InputError(f"its {key} is {stated[key]!r}, and only {' or '.join(known)} can be drawn")
        if stated.get("extensions") or f"{EXTENSION}:SH_DEGREE_0_COEF_0" not in attributes:
            raise InputError(f"its Gaussians are compressed, or follow a draft of {EXTENSION}; export it as PLY or SPZ")
        means = self._values(attributes["POSITION"], 3)

        def own(name: str, width: int) -> Floats:
            if len(values := self._values(attributes[f"{EXTENSION}:{name}"], width)) != len(means):
                raise damaged(f"it has {len(means)} positions, and {len(values)} of {name}")
            return values

        degrees = [degree for degree in range(4) if f"{EXTENSION}:SH_DEGREE_{degree}_COEF_0" in attributes]
        names = [f"SH_DEGREE_{degree}_COEF_{n}" for degree in range(degrees[-1] + 1) for n in range(2 * degree + 1)]
        harmonics, scales = np.stack([own(name, 3) for name in names], axis=1), own("SCALE", 3)
        if (scales < 0).any():
            raise InputError(f"its scales are logarithms, as in a draft of {EXTENSION}; export it as PLY or SPZ")
        colours, rest = 0.5 + np.float32(BAND_0) * harmonics[:, 0], harmonics[:, 1:]
        if _is_linear(primitive):
            colours, rest = srgb(colours), rest * ((srgb(colours + 0.01) - srgb(colours)) / 0.01)[:, None]
        turns = unit(np.roll(own("ROTATION", 4), 1, axis=1))
        return Splats(means, scales, turns, own("OPACITY", 1)[:, 0].clip(0, 1), colours, rest)

    def _values(self, number: int, width: int) -> Floats:
        accessor = self._tree["accessors"][number]
        if "sparse" in accessor or WIDTHS[accessor["type"]] != width:
            raise damaged(f"its accessor {number} is sparse, or of the wrong type")
        view, kind = self._tree["bufferViews"][accessor["bufferView"]], np.dtype(COMPONENTS[accessor["componentType"]])
        start, count = view.get("byteOffset", 0) + accessor.get("byteOffset", 0), accessor["count"]
        stride, data = view.get("byteStride", width * kind.itemsize), self._buffer(view["buffer"])
        if min(start, stride - 1) < 0 or start + stride * (count - 1) + width * kind.itemsize > len(data):
            raise truncated(f"its accessor {number} runs past its buffer")
        values: Floats = np.ndarray((count, width), kind, data, start, (stride, kind.itemsize)).astype(np.float32)
        return np.maximum(values / np.iinfo(kind).max, -1) if accessor.get("normalized") else values

    def _buffer(self, number: int) -> Any:
        if number not in self._buffers:
            if (uri := self._tree["buffers"][number].get("uri")) is None:
                self._buffers[number] = np.fromfile(self._path, np.uint8, offset=self._binary_at)
            elif uri.startswith("data:"):
                self._buffers[number] = base64.b64decode(uri.partition(",")[2])
            elif (file := self._path.parent / unquote(uri)).is_file():
                self._buffers[number] = file.read_bytes()
            else:
                raise InputError(f"needs {uri}, which is missing; put it beside the file")
        return self._buffers[number]


def _is_linear(primitive: dict[str, Any]) -> bool:
    return primitive["extensions"][EXTENSION].get("colorSpace") == "lin_rec709_display"


def _matrix(node: dict[str, Any]) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix, turn = np.eye(4), np.roll(np.array([node.get("rotation", (0, 0, 0, 1))], float), 1)
    matrix[:3, :3] = quaternion_rotations(unit(turn))[0] * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _moved(splats: Splats, matrix: Floats, offset: Floats) -> Splats:
    scale = np.cbrt(abs(np.linalg.det(matrix[:3, :3])))
    if not np.allclose((turn := matrix[:3, :3] / scale).T @ turn, np.eye(3), atol=0.01):
        raise InputError("a node stretches its Gaussians more one way than another; apply its scale, and export again")
    return splats.transformed(turn, matrix[:3, 3] - offset, scale)
