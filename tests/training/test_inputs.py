"""Stored work is keyed on what its inputs hold, down to the files that those name."""

import os
import shutil
import sys
import time

import numpy as np
import pytest
from PIL import Image

from helpers import random_splats, room, write_ply
from liqnav.experiments.comparisons.lab import Lab
from liqnav.experiments.study import Study
from liqnav.jobs import inputs
from liqnav.jobs.inputs import world_inputs
from liqnav.jobs.workers import Workers
from liqnav.jobs.worlds import shared_world, world_holding
from liqnav_core.content import check_dates
from liqnav_core.errors import InputError
from liqnav_sim.settings import sim_settings
from liqnav_sim.vehicle.airframe import SHIPPED
from splat_helpers import sog_members

TEXTS = {
    "scene.yaml": "version: 1\nsplats: room.ply\nscale: 1\nnotes: [mine]\nobjects:\n"
    "- {file: sign.obj, role: target, colour: red}\n"
    "- {file: bush/meta.json, role: obstacle, at: [3, 3, 0], size: 0.3}\n",
    "sign.obj": "mtllib sign.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n",
    "sign.mtl": "newmtl a\nKd 1 1 1\nmap_Kd sign.png\n",
    "frame.yaml": (SHIPPED / "crazyflie.yaml").read_text(),
    "gap.yaml": "delay: 0.004\n",
    "task.py": "from pathlib import Path\nfrom own_rules import RULES\nPath(__file__).with_name('gains').read_text()\n",
    "own_rules.py": "from liqnav_sim.tasks.balls.task import BALL_RULES as RULES\n",
    "gains": "0.5",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "world" / "bush").mkdir(parents=True)
    for name, content in sog_members(random_splats(np.random.default_rng(0), 12)).items():
        (folder / name).write_bytes(content)
    for name, text in TEXTS.items():
        (folder.parent / name).write_text(text)
    write_ply(folder.parent / "room.ply", room((1, 1, 1)))
    Image.new("RGB", (4, 4), "red").save(folder.parent / "sign.png")
    monkeypatch.syspath_prepend(folder.parent)
    yield folder.parent
    sys.modules.pop("own_rules", None)


def key(folder):
    files = {"airframe": "frame.yaml", "gap": "gap.yaml", "task_file": "task.py", "scene": "."}
    return world_inputs(sim_settings(rate_loop="firmware", **{k: str(folder / v) for k, v in files.items()})).key


def edit(path, old, new):
    saved = path.stat()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()) if old else path.read_bytes() + new.encode())
    os.utime(path, ns=(saved.st_atime_ns, saved.st_mtime_ns))


def test_every_file_that_shapes_a_world_changes_its_key(folder):
    before = key(folder)
    for name, old, new, setting in [
        ("scene.yaml", "scale: 1", "scale: 2", "scene"),
        ("room.ply", "", "\0", "scene"),
        ("sign.obj", "v 1 0 0", "v 2 0 0", "scene"),
        ("sign.mtl", "Kd 1 1 1", "Kd 1 0 1", "scene"),
        ("sign.png", "", "\0", "scene"),
        ("bush/quats.webp", "", "\0", "scene"),
        ("frame.yaml", "0.027", "0.029", "airframe"),
        ("gap.yaml", "4", "5", "gap"),
        ("task.py", "", "pass\n", "task_file"),
        ("own_rules.py", "", "pass\n", "task_file"),
        ("gains", "5", "6", "task_file"),
    ]:
        edit(folder / name, old, new)
        after = key(folder)
        assert [changed for changed in after if after[changed] != before[changed]] == [setting], name
        before = after


def test_moving_renaming_and_commenting_change_no_key(folder):
    before, moved = key(folder), shutil.copytree(folder, folder.with_name("moved é"), copy_function=shutil.copy)
    (moved / "room.ply").rename(moved / "lab.ply")
    edit(moved / "scene.yaml", "room.ply\nscale: 1\nnotes: [mine]", "lab.ply  # tidied")
    edit(moved / "frame.yaml", "\n", "  # weighed\r\n")
    (moved / "bush" / "unrelated.webp").write_text("")
    assert key(moved) == before


def test_a_mesh_that_came_with_a_package_counts_too(folder):
    installed = shutil.copytree(folder, folder.parent / "site-packages")
    assert key(installed)["scene"] == key(folder)["scene"]


def test_a_loaded_world_is_not_used_again_once_its_files_change(folder):
    write_ply(folder / "room.ply", room((4, 4, 2.5)))
    (folder / "scene.yaml").write_text("{version: 1, splats: room.ply}")
    sim = sim_settings(scene=str(folder), airframe=str(folder / "frame.yaml"), threads=1)
    begun = world_inputs(sim).key
    assert world_holding(sim, begun) is (first := shared_world(sim))
    edit(folder / "frame.yaml", "0.027", "0.029")
    assert (shared_world(sim).vehicle.airframe.mass, shared_world(sim).scene) == (0.029, first.scene)
    with pytest.raises(InputError, match=r"frame\.yaml: was changed during this run"):
        world_holding(sim, begun)
    write_ply(folder / "room.ply", room((5, 4, 2.5)))
    assert len(shared_world(sim).scene.splats) > len(first.scene.splats)


def test_a_comparison_keeps_what_an_edited_scene_cannot_have_changed(folder):
    def names(scene):
        lab = Lab(folder / "out", Workers(1), str(scene))
        return [lab._name(lab._sim(camera)) for camera in ("splat", "pybullet")]

    before = names(folder)
    assert names(shutil.copytree(folder, folder.with_name("copy"))) == before
    edit(folder / "room.ply", "", "\0")
    assert [old == new for old, new in zip(before, names(folder), strict=True)] == [False, True]


def test_an_experiment_runs_again_after_liqnavs_settings_or_code_change(tmp_path, monkeypatch):
    def job(effort):
        calls.append(effort)
        return {}

    calls, package = [], tmp_path / "package"
    monkeypatch.setattr(inputs, "PACKAGES", [package])
    for name, total in [("rate.yaml", 1), ("reports/plot.py", 1), ("racer.npz", 2), ("plant.py", 3), ("plant.pyc", 3)]:
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(name)
        Study(tmp_path, range(1), Workers(1)).run(job, [{}])
        assert len(calls) == total, name


def test_work_that_recorded_only_names_goes_on_unless_a_file_came_after_it(tmp_path):
    def later():
        time.sleep(0.02)  # a file system's clock is coarse

    (folder := tmp_path / "first").mkdir()
    work, scan, other = folder / "work", folder / "scan", folder / "other"
    for path in (other, scan, work):
        path.write_text(path.name)
        later()
    check_dates(work, [scan])
    copy = tmp_path / "copy"
    copy.mkdir()
    for path, saved in ((work, 2000), (scan, 1000)):
        os.utime(shutil.copy(path, copy), (saved, saved))
        later()
    check_dates(copy / "work", [copy / "scan"])
    for change in (lambda: other.replace(scan), lambda: scan.write_text("edited")):
        change()
        with pytest.raises(InputError, match=f"that file is newer; if it is unchanged, run `touch {work}`"):
            check_dates(work, [scan])
        later()
        work.touch()
        check_dates(work, [scan])
        later()
