"""The folder that importing or capturing leaves: the Gaussians, a scene.yaml and a preview."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from liqnav.reports.folder import check_folder, write_folder
from liqnav.reports.preview import write_preview
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.settings import load_settings, validate
from liqnav_sim.scenes.align import Alignment
from liqnav_sim.scenes.objects import load_objects
from liqnav_sim.scenes.scene import SCENE_FILE, scene_around
from liqnav_sim.scenes.scene_file import AXES, SceneFile, SceneObject
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import write_ply

SPLATS, PREVIEW = "splats.ply", "preview.png"
FILES = (SPLATS, PREVIEW, SCENE_FILE)


class SceneFolder:
    """Making one checks that it can be written, before any long work starts."""

    def __init__(self, folder: Path, source: Path, replace: bool = False) -> None:
        check_folder(folder, FILES)
        present = [folder / name for name in FILES if (folder / name).exists()]
        if any(source.exists() and file.samefile(source) for file in present):
            raise InputError(f"{source}: would be overwritten by its own import; choose another output folder")
        if present and not replace:
            raise InputError(f"{present[-1]}: exists already; choose another output folder, or add --replace")
        self.folder, self.name = folder, os.fsencode(folder.resolve().name).decode(errors="replace")
        self._objects: Sequence[SceneObject] = ()
        if (folder / SCENE_FILE).exists():
            self._objects = load_settings(SceneFile, folder / SCENE_FILE).objects
        self._loaded = load_objects(self._objects, folder)

    def write(
        self, scan: Splats, found: Alignment, origin: Floats | None = None, notes: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Returns a summary. The Gaussians keep their own coordinates, so the scene file can be corrected by hand."""
        kept = scan.select(found.kept)
        values = {
            "version": 1,
            "splats": SPLATS,
            "up": next((name for name, axis in AXES.items() if np.array_equal(axis, found.up)), _short(found.up)),
            "scale": _short(found.scale),
            "origin": None if origin is None else np.asarray(origin).tolist(),
            "sky": found.sky and found.sky.model_dump(mode="json"),
            "notes": [*notes, *found.notes],
            "objects": [item.model_dump(mode="json", exclude_unset=True) for item in self._objects],
        }
        values = {key: value for key, value in values.items() if value}
        described = validate(SceneFile, values, "the scene as found")
        scene = scene_around(self.name, kept, described, self._loaded)
        try:
            space, problem = scene.free_space, None
        except InputError as error:
            space, problem = None, str(error)
        captions = [*described.notes, *([problem] if problem else [])]
        write_folder(
            self.folder,
            {
                SCENE_FILE: _as_yaml(values),  # the first here is the last to appear
                SPLATS: lambda path: write_ply(path, kept),
                PREVIEW: lambda path: write_preview(path, scene, space, captions),
            },
        )
        return {
            "scene": str((self.folder / SCENE_FILE).absolute()),
            "preview": str((self.folder / PREVIEW).absolute()),
            "gaussians": len(kept),
            "cropped": len(scan) - len(kept),
            "up": list(described.up),
            "scale": described.scale,
            "sky": described.sky is not None,
            "floor": space.floor if space else None,
            "flyable_area": space.area if space else 0.0,
            "problem": problem,
            "notes": list(described.notes),
        }


def _short(numbers: Floats | float) -> Any:
    return [_short(number) for number in numbers] if isinstance(numbers, np.ndarray) else float(f"{numbers:.7g}")


def _as_yaml(values: dict[str, Any]) -> str:
    """Numbers stay on their key's line, and each note gets its own."""
    return "".join(
        yaml.safe_dump(
            {key: value},
            default_flow_style=None
            if key in ("up", "origin", "sky", "objects") and not isinstance(value, str)
            else False,
            sort_keys=False,
            allow_unicode=True,
            width=200,
        )
        for key, value in values.items()
    ).rstrip()
