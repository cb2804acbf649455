"""Splat and mesh files as other tools really write them."""

import base64
import json
import struct

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from scipy.special import logit

from helpers import command
from liqnav_core.errors import InputError
from liqnav_sim.scenes.meshes import mesh_splats
from liqnav_sim.scenes.scene import load_scene
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import open_splats, read_splats
from liqnav_sim.splats.harmonics import BAND_0
from splat_helpers import FUZZ_ROUNDS, assert_close, mutated

FAR, KHR = np.array([431_250.3, 5_412_345.7, 210]), "KHR_gaussian_splatting"
RNG = np.random.default_rng(0)
CLOUD = Splats(
    RNG.normal(0, 2, (200, 3)).astype("f"),
    np.exp(RNG.uniform(-5, -2, (200, 3))).astype("f"),
    Rotation.random(200, random_state=0).as_quat().astype("f"),
    RNG.uniform(0.1, 0.9, 200).astype("f"),
    RNG.uniform(0.1, 0.9, (200, 3)).astype("f"),
    RNG.normal(0, 0.1, (200, 3, 3)).astype("f"),
)


def write_table(path, splats, means=None, scales=None, opacities=None, **more):
    columns = dict(zip("xyz", (splats.means if means is None else means).T, strict=True))
    for name, values in (
        ("scale", np.log(splats.scales) if scales is None else scales),
        ("rot", splats.quaternions),
        ("f_dc", (splats.colours - 0.5) / BAND_0),
        ("f_rest", splats.sh_rest.transpose(0, 2, 1).reshape(len(splats), -1)),
    ):
        columns |= {f"{name}_{n}": column.astype("f") for n, column in enumerate(values.T)}
    columns |= {"opacity": logit(splats.opacities) if opacities is None else opacities} | more
    kinds = [f"property {'double' if each.itemsize == 8 else 'float'} {name}" for name, each in columns.items()]
    header = "\n".join(
        ["ply", "format binary_little_endian 1.0", f"element vertex {len(splats)}", *kinds, "end_header\n"]
    )
    path.write_bytes(header.encode() + np.rec.fromarrays(list(columns.values())).tobytes())
    return path


def test_map_coordinates_keep_their_detail_and_a_scene_files_origin_still_counts_from_them(tmp_path):
    opened = open_splats(write_table(tmp_path / "far.ply", CLOUD, CLOUD.means + FAR))
    assert opened.splats.means + opened.offset == pytest.approx(CLOUD.means + FAR, abs=1e-5, rel=0)
    assert "(431250, 5412346, 210) is subtracted" in opened.warnings[0]
    (tmp_path / "scene.yaml").write_text(f"{{version: 1, splats: far.ply, origin: {FAR.tolist()}}}")
    assert load_scene(tmp_path).splats.means == pytest.approx(CLOUD.means, abs=1e-4)
    assert open_splats(write_table(tmp_path / "near.ply", CLOUD, CLOUD.means + FAR / 1000)).offset is None


def test_mip_splattings_filter_widens_and_fades_each_gaussian(tmp_path):
    found = read_splats(write_table(tmp_path / "mip.ply", CLOUD, filter_3D=np.full(200, 0.02, "f")))
    assert found.scales == pytest.approx(np.hypot(CLOUD.scales, 0.02), rel=1e-5)
    assert found.opacities * found.scales.prod(1) == pytest.approx(CLOUD.opacities * CLOUD.scales.prod(1), rel=1e-4)


@pytest.mark.parametrize("opacities", [CLOUD.opacities, None], ids=["both", "scales alone"])
def test_sizes_in_place_of_logarithms_are_told_apart(tmp_path, opacities):
    opened = open_splats(write_table(tmp_path / "plain.ply", CLOUD, scales=CLOUD.scales, opacities=opacities))
    assert_close(opened.splats, CLOUD, 1e-5)
    assert "taken as sizes" in opened.warnings[0]


def test_a_scene_in_millimetres_keeps_its_logarithms(tmp_path):
    large = CLOUD.transformed(np.eye(3), 0, 1000)
    assert_close(read_splats(write_table(tmp_path / "mm.ply", large)), large, 1e-2)


def gltf_parts(splats, node=None, stated=None, **changes):
    """One interleaved buffer, with the opacities as normalised 16-bit integers."""
    values = {
        "POSITION": splats.means,
        f"{KHR}:ROTATION": np.roll(splats.quaternions, -1, 1),
        f"{KHR}:SCALE": splats.scales,
    }
    values[f"{KHR}:SH_DEGREE_0_COEF_0"] = (splats.colours - 0.5) / BAND_0
    values |= {f"{KHR}:SH_DEGREE_1_COEF_{n}": splats.sh_rest[:, n] for n in range(3)}
    floats = np.hstack(list(values.values())).astype("<f4").view(np.uint8)
    rows = np.hstack([floats, np.c_[splats.opacities * 65535, np.zeros(len(splats))].astype("<u2").view(np.uint8)])
    starts = np.cumsum([0, *(4 * each.shape[1] for each in values.values())]).tolist()
    kinds = [{"type": f"VEC{each.shape[1]}", "componentType": 5126} for each in values.values()]
    kinds.append({"type": "SCALAR", "componentType": 5123, "normalized": True})
    attributes = {name: number for number, name in enumerate([*values, f"{KHR}:OPACITY"])}
    extension = {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"} | (stated or {})
    tree = {
        "extensionsUsed": [KHR],
        "scenes": [{"nodes": [0]}],
        "nodes": [{"children": [1], "rotation": [0, 0, 1, 0]}, {"children": [2]} | (node or {}), {"mesh": 0}],
        "meshes": [{"primitives": [{"mode": 0, "attributes": attributes, "extensions": {KHR: extension}}]}],
        "accessors": [
            kind | {"bufferView": 0, "byteOffset": start, "count": len(splats)}
            for kind, start in zip(kinds, starts, strict=True)
        ],
        "bufferViews": [{"buffer": 0, "byteStride": rows.shape[1]}],
        "buffers": [{}],
    }
    return tree | changes, rows.tobytes()


def write_glb(path, tree, data):
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(data), len(text), b"JSON")
    path.write_bytes(header + text + struct.pack("<I4s", len(data), b"BIN\0") + data)
    return path


def test_gltf_gives_its_gaussians_from_each_kind_of_buffer(tmp_path):
    tree, data = gltf_parts(CLOUD)
    assert_close(read_splats(write_glb(tmp_path / "a.glb", tree, data)), CLOUD, 1e-4)
    (tmp_path / "my data.bin").write_bytes(data)
    for uri in ("my%20data.bin", f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"):
        (tmp_path / "a.gltf").write_text(json.dumps(tree | {"buffers": [{"uri": uri}]}))
        assert_close(read_splats(tmp_path / "a.gltf"), CLOUD, 1e-4)


def test_gltf_nodes_turn_scale_and_move_their_gaussians_even_to_map_coordinates(tmp_path):
    turn = Rotation.from_euler("xyz", (0.3, -1, 2))
    node = {"rotation": turn.as_quat().tolist(), "scale": [2, 2, 2], "translation": FAR.tolist()}
    opened = open_splats(write_glb(tmp_path / "a.glb", *gltf_parts(CLOUD, node)))
    assert_close(opened.splats, CLOUD.transformed(turn.as_matrix(), FAR - opened.offset, 2), 1e-4)


def test_linear_colours_in_gltf_become_srgb(tmp_path):
    found = read_splats(write_glb(tmp_path / "a.glb", *gltf_parts(CLOUD, stated={"colorSpace": "lin_rec709_display"})))
    assert found.colours == pytest.approx(CLOUD.colours ** (1 / 2.2), abs=0.01)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"stated": {"kernel": "beta"}}, "kernel is 'beta'"),
        ({"stated": {"colorSpace": "lin_ap1_scene"}}, "colorSpace"),
        ({"stated": {"extensions": {f"{KHR}_compression_spz_2": {}}}}, "compressed"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "EXT_meshopt_compression"),
        ({"node": {"scale": [1, 2, 1]}}, "stretches"),
        ({"node": {"children": [0]}}, "its own child"),
        ({"buffers": [{"uri": "https://example.invalid/a.bin"}]}, "is missing"),
    ],
)
def test_gltf_that_means_something_else_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_splats(write_glb(tmp_path / "a.glb", *gltf_parts(CLOUD, **changes)))


def test_random_damage_to_a_glb_gives_gaussians_or_one_message(tmp_path):
    clean, refused = write_glb(tmp_path / "a.glb", *gltf_parts(CLOUD.select(slice(3)))).read_bytes(), 0
    for seed in range(3 * FUZZ_ROUNDS):
        (tmp_path / "a.glb").write_bytes(mutated(np.random.default_rng(seed), clean))
        try:
            assert read_splats(tmp_path / "a.glb").drawable().all()
        except InputError:
            refused += 1
    assert 0 < refused < 3 * FUZZ_ROUNDS


@pytest.mark.parametrize("choice", ["", "usemtl my skin\n"])
def test_an_objs_only_material_applies_and_its_names_may_hold_spaces(tmp_path, choice):
    Image.new("RGB", (4, 4), (200, 20, 20)).save(tmp_path / "red skin.png")
    (tmp_path / "my model.mtl").write_text("newmtl my skin\nmap_Kd red skin.png\n")
    faces = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt .1 .1\nvt .9 .1\nvt .1 .9\n"
    (tmp_path / "a.obj").write_text(f"mtllib my model.mtl\n{faces}{choice}f 1/1 2/2 3/3\n")
    red, green, _ = mesh_splats(tmp_path / "a.obj", 100).colours.mean(0)
    assert red > 8 * green


@pytest.mark.parametrize(
    ("case", "bad"), [("mip_filter_3d", "ply"), ("ply_linear_scales", "ply"), ("khr_splat_glb", "glb")]
)
def test_outside_files_give_their_twins_gaussians(test_data, case, bad):
    assert_close(*(read_splats(test_data / "cases" / case / name) for name in (f"bad.{bad}", "clean.ply")), 1e-4)


def test_an_outside_scan_at_map_coordinates_imports_as_its_twin(test_data, tmp_path, capsys):
    bad, clean = (
        command(capsys, "scene", "import", test_data / f"cases/utm_double_ply/{name}.ply", "-o", tmp_path / name)
        for name in ("bad", "clean")
    )
    assert (bad["up"], bad["scale"]) == ([0, 0, 1], 1)
    assert bad["flyable_area"] == pytest.approx(clean["flyable_area"], rel=0.1)
    assert "far from the origin" in bad["notes"][0]
