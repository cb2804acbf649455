"""What a scene, an airframe, a gap, a rig or a task holds, with every file that it names, as a key."""

import ast
import functools
import importlib.util
import logging
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import liqnav
import liqnav_adapt
import liqnav_core
import liqnav_policy
import liqnav_sim
from liqnav_core.content import Key, check_dates, check_unchanged, content_key, digest, files_read, is_installed
from liqnav_core.settings import load_settings
from liqnav_sim.scenes.scene import is_built_in, scan_path, scene_file_at
from liqnav_sim.scenes.scene_file import SceneFile
from liqnav_sim.sensors.rig_file import load_rig
from liqnav_sim.settings import SimSettings
from liqnav_sim.splats.files import holds_splats, open_splats
from liqnav_sim.tasks.loading import load_task_file
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.gap import named_gap

PACKAGES = [
    Path(package.__file__ or "").parent for package in (liqnav, liqnav_adapt, liqnav_core, liqnav_policy, liqnav_sim)
]
PROGRAM_SUFFIXES = {".py", ".c", ".h", ".yaml", ".npz", ".onnx"}
PRESENTATION = {"bags", "cli", "examples", "reports", "ros", "view"}  # folders that change no result


class Input(NamedTuple):
    content: object  # for `digest`
    files: list[Path]  # the user's own

    @classmethod
    def of_all(cls, inputs: Iterable["Input"]) -> "Input":
        inputs = list(inputs)
        return cls([item.content for item in inputs], [file for item in inputs for file in item.files])


class Inputs:
    """The settings of a piece of work that name files, and what those files held when this was made."""

    def __init__(self, **named: Input) -> None:
        self.key: Key = content_key(**{name: item.content for name, item in named.items()})
        self._files = {name: item.files for name, item in named.items()}

    def check(self, work: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any], content: Key | None) -> None:
        """Refuses to go on with work that was made from other settings or `content`. Names count only without that."""
        if content is None:
            check_unchanged(work, stored, wanted)
            check_dates(work, [file for name in stored for file in self._files.get(name, [])])
        else:
            by_content = {name: content.get(name, value) for name, value in stored.items()}
            check_unchanged(work, by_content, {**wanted, **self.key})


def world_inputs(sim: SimSettings) -> Inputs:
    return Inputs(
        scene=scene_input(sim.scene),
        airframe=airframe_input(sim.airframe),
        gap=_settings_input(functools.partial(named_gap, sim.gap)),
        task_file=task_input(sim.task_file),
        **({"rig": _settings_input(functools.partial(load_rig, sim))} if sim.rig else {}),
    )


def scene_input(name: str) -> Input:
    if (path := scene_file_at(name)) is None:
        return _scan_input(name, Path())
    described = load_settings(SceneFile, path)
    objects = [_object_input(path.parent / Path(item.file).expanduser()) for item in described.objects]
    seen = [path.parent / Path(described.seen.file).expanduser()] if described.seen else []
    parts = Input.of_all(
        [_scan_input(described.splats, path.parent), *objects, *(Input(file, [file]) for file in seen)]
    )
    values = described.model_dump(
        mode="json", exclude_defaults=True, exclude={"splats": True, "notes": True, "objects": {"__all__": {"file"}}}
    )
    return Input([values, parts.content], [path, *parts.files])


def airframe_input(name: str) -> Input:
    return _settings_input(functools.partial(load_airframe, name))


def task_input(name: str) -> Input:
    """The task file, the user's modules that it imports, and whatever it reads while it is loaded."""

    def load(_: Path) -> None:
        load_task_file.cache_clear()
        load_task_file(name)

    if not name:
        return Input(None, [])
    files = _read_by(load, path := Path(name).expanduser())
    files += [module for module in _imported_by(path, "", []) if module not in files]
    return Input(files, files)


def program_digest() -> str:
    """Of liqnav's own code, settings and shipped models, on which every measured result depends."""
    files = ((package, file.relative_to(package)) for package in PACKAGES for file in sorted(package.rglob("*")))
    return digest(
        *(
            package / file
            for package, file in files
            if file.suffix in PROGRAM_SUFFIXES and file.parts[0] not in PRESENTATION and (package / file).is_file()
        )
    )


def _settings_input(load: Callable[[], object]) -> Input:
    """By value, so that comments and the order of keys do not count."""
    with files_read() as files:
        settings = load()
    return Input(settings, [file for file in files if _is_users(file)])


def _scan_input(name: str, folder: Path) -> Input:
    return Input(name, []) if is_built_in(name, folder) else _splats_input(scan_path(name, folder))


def _splats_input(path: Path) -> Input:
    is_whole = path.is_file() and path.suffix.lower() not in (".json", ".gltf")  # they name other files
    files = [path] if is_whole else _read_by(open_splats, path)
    return Input(files, files)


def _object_input(path: Path) -> Input:
    if holds_splats(path):
        return _splats_input(path)
    from liqnav_sim.splats.mesh_files import read_mesh

    files = _read_by(read_mesh, path)
    return Input(files, files)


def _read_by(load: Callable[[Path], object], path: Path) -> list[Path]:
    """From a second call, which leaves out what libraries read only on first use."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)  # the load that counts will warn
    try:
        load(path)
        with files_read() as files:
            load(path)
    finally:
        logging.disable(disabled)
    return [file for file in files if file.is_relative_to(path.parent) or not is_installed(file)]


def _imported_by(source: Path, package: str, found: list[Path]) -> list[Path]:
    """Adds the user's own modules that a loaded file imports, and those that they import."""
    for node in ast.walk(ast.parse(source.read_bytes())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [origin, *(f"{origin}.{name}" for name in names)]
        for module in filter(None, map(sys.modules.get, names)):
            file = Path(getattr(module, "__file__", None) or "")
            if file.suffix == ".py" and file not in found and _is_users(file):
                found.append(file)
                _imported_by(file, module.__package__ or "", found)
    return found


def _is_users(file: Path) -> bool:
    return not is_installed(file) and not any(map(file.is_relative_to, PACKAGES))
