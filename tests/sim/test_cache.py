import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from helpers import block, room, write_ply
from liqnav_core.camera import Camera
from liqnav_core.geometry import Pose
from liqnav_sim import cache
from liqnav_sim.render import packing
from liqnav_sim.render.interface import make_renderer
from liqnav_sim.scenes import free_space, placed_scans
from liqnav_sim.scenes.scene import load_scene


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LIQNAV_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def scan(tmp_path):
    return write_ply(tmp_path / "room.ply", room())


def all_of(*arguments):
    scene, camera, pose = load_scene(*arguments), Camera.centred(64, 36, 20), Pose.level((0, 0, 1))
    pictures = [make_renderer(scene, "cpu", lod=lod).render(camera, pose).rgb for lod in (False, True)]
    return [each.tobytes() for each in (*pictures, scene.splats.means, scene.solids.voxels)], scene.notes


def test_a_copy_under_another_name_loads_alike_with_nothing_worked_out_again(folder, scan, monkeypatch):
    first = all_of(scan)
    for module, name in ((placed_scans, "open_splats"), (packing, "finest_level"), (free_space, "solid_voxels")):
        monkeypatch.setattr(module, name, None)
    assert all_of(shutil.copy(scan, scan.with_name("copy.ply"))) == first
    assert first[1]
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0}


def test_every_input_that_changes_a_scene_changes_what_the_cache_gives(folder, scan, tmp_path, monkeypatch):
    described, thing = tmp_path / "scene.yaml", write_ply(tmp_path / "thing.ply", block((0, 0, 0), (0.5, 0.5, 0.5)))
    obstacle = "objects: [{file: thing.ply, role: obstacle, at: [1, 0, 0.7]}]"

    def check(*arguments):
        cached = all_of(*arguments)
        with monkeypatch.context() as patch:
            patch.setenv("LIQNAV_CACHE", "off")
            assert cached == all_of(*arguments)

    for line in ("", "scale: 1.1", "origin: [0.2, 0, 0]", "sky: {}", obstacle):
        described.write_text(f"version: 1\nsplats: room.ply\n{line}")
        check(described)
    write_ply(thing, block((0, 0, 0), (0.5, 0.8, 0.5)))
    check(described)
    for up in ("+z", "-z"):
        check(scan, up)
    before, splats = scan.stat(), room()
    write_ply(scan, replace(splats, colours=1 - splats.colours))
    os.utime(scan, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scan.stat().st_size == before.st_size
    check(scan, "+z")


def test_damaged_entries_are_worked_out_again(folder):
    arrays, rng = {"a": np.arange(50.0), "b": np.ones((3, 4), np.float32)}, np.random.default_rng(0)
    cache.Cache("key").get("name", arrays.copy)
    whole = (entry := next(folder.iterdir())).read_bytes()
    for trial in range(300):
        damaged = bytearray(whole[: rng.integers(1, len(whole))] if trial % 5 == 0 else whole)
        damaged[rng.integers(len(damaged))] ^= 1 << rng.integers(8)
        entry.write_bytes(damaged)
        np.testing.assert_equal(cache.Cache("key").get("name", arrays.copy), arrays)


def test_a_cache_that_cannot_be_written_changes_nothing(folder, scan, monkeypatch):
    first = all_of(scan, "+z")
    monkeypatch.setenv("LIQNAV_CACHE", str(scan / "under a file"))
    assert all_of(scan, "+z") == first


def test_a_files_warnings_are_given_on_every_load(folder, tmp_path, caplog):
    (splats := room()).means[0] = np.nan
    scan = write_ply(tmp_path / "holed.ply", splats)
    for count in (1, 2):
        load_scene(scan, "+z")
        assert caplog.text.count("holed.ply: dropped 1 of") == count


def test_the_least_recently_used_entries_make_room_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 50_000)
    made = []
    folder.mkdir()
    (folder / "notes.txt").write_text("x" * 60_000)
    for name in "abcdaeab":
        cache.Cache("key").get(name, lambda name=name: made.append(name) or {"x": np.zeros(1400)})
        for entry in folder.iterdir():
            os.utime(entry, (0, entry.stat().st_mtime - 10))
    assert "".join(made) == "abcdeb"
    assert (folder / "notes.txt").exists()
