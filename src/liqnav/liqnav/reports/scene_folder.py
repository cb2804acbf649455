"""The folder that importing or capturing leaves: the Gaussians, a scene.yaml and a preview."""

import logging
import math
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from liqnav.reports.folder import check_folder, write_folder
from liqnav.reports.preview import write_preview
from liqnav.reports.scene_edits import (
    BY_HAND,
    FOUND_FLOOR,
    GUESSED_FLOOR,
    KEPT,
    hand_set,
    moved_floor,
    moved_place,
    own_notes,
    shares_coordinates,
    without_found_floor,
)
from liqnav_core.distance_grid import DistanceGrid
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.map_file import map_bytes
from liqnav_core.settings import load_settings, validate
from liqnav_sim.scenes.align import Alignment, Known, align
from liqnav_sim.scenes.objects import load_objects
from liqnav_sim.scenes.scale import Scale
from liqnav_sim.scenes.scene import SCENE_FILE, scene_around
from liqnav_sim.scenes.scene_file import AXES, Placement, SceneFile
from liqnav_sim.scenes.seen_space import SeenSpace
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import write_ply

SPLATS, PREVIEW, SEEN = "splats.ply", "preview.png", "seen.npz"
FILES = (SPLATS, PREVIEW, SCENE_FILE)
SAME_ORIGIN = 0.1  # m

logger = logging.getLogger(__name__)


class SceneFolder:
    """Making one checks that it can be written, before any long work starts. Edits of its scene.yaml carry over."""

    def __init__(self, folder: Path, source: Path, replacing: bool = False) -> None:
        check_folder(folder, FILES)
        present = [folder / name for name in FILES if (folder / name).exists()]
        if any(source.exists() and file.samefile(source) for file in present):
            raise InputError(f"{source}: would be overwritten by its own import; choose another output folder")
        if present and not replacing:
            raise InputError(f"{present[-1]}: exists already; choose another output folder, or add --replace")
        self.folder, self.name = folder, os.fsencode(folder.resolve().name).decode(errors="replace")
        self._earlier = SceneFile(version=1, splats=SPLATS)
        if (folder / SCENE_FILE).exists():
            self._earlier = without_found_floor(load_settings(SceneFile, folder / SCENE_FILE))
        self._loaded = load_objects(self._earlier.objects, folder)
        self._edits, self._same_scan = hand_set(self._earlier), True

    def align(self, scan: Splats, known: Known, given: Collection[str]) -> Alignment:
        """A key that is `given` as an option overrules an edit."""
        earlier = self._earlier
        self._edits -= set(given)
        if self._edits - {"sky"} or any(earlier.origin) or earlier.floor is not None or earlier.places:
            self._same_scan = shares_coordinates(scan, self.folder / earlier.splats)
        if not self._same_scan and (unsuited := self._edits - {"sky"}):
            logger.warning("%s was set by hand for another scan, so it is found afresh", " and ".join(sorted(unsuited)))
            self._edits -= unsuited
        if "up" in self._edits:
            known = replace(known, up=np.array(earlier.up))
        if "scale" in self._edits:
            known = replace(known, scale=Scale(earlier.scale, BY_HAND))
        found = align(scan, replace(known, sky=False) if "sky" in self._edits else known)
        # The colour of a sky's ground is not in the notes, so it may have been edited too.
        keeps_sky = "sky" in self._edits or (found.sky and earlier.sky and "sky" not in given)
        return replace(found, sky=earlier.sky) if keeps_sky else found

    def write(
        self,
        scan: Splats,
        found: Alignment,
        origin: Floats | None = None,
        notes: Sequence[str] = (),
        seen: tuple[DistanceGrid, Placement] | None = None,
    ) -> dict[str, Any]:
        """Returns a summary. The Gaussians keep their own coordinates, so the scene file can be corrected by hand.

        A capture gives an `origin` on its floor, and what was `seen`.
        """
        kept, values = scan.select(found.kept), self._values(found, origin, notes)
        values |= {"seen": {"file": SEEN} | seen[1].model_dump(mode="json")} if seen else {}
        described = validate(SceneFile, values, "the scene as found")
        scene = scene_around(self.name, kept, described, self._loaded, seen and SeenSpace(*seen, described))
        try:
            space, problem = scene.free_space, None
        except InputError as error:
            space, problem = None, str(error)
        if places := scene.places if space else described.places:
            values["places"] = [place.model_dump() for place in places]
        captions = [*described.notes, *([problem] if problem else [])]
        write_folder(
            self.folder,
            {
                SCENE_FILE: _as_yaml(values),  # the first here is the last to appear
                SPLATS: lambda path: write_ply(path, kept),
                PREVIEW: lambda path: write_preview(path, scene, space, captions),
                **({SEEN: lambda path: path.write_bytes(map_bytes(seen[0]))} if seen else {}),
            },
        )
        return {
            "scene": str((self.folder / SCENE_FILE).absolute()),
            "preview": str((self.folder / PREVIEW).absolute()),
            "gaussians": len(kept),
            "cropped": len(scan) - len(kept),
            "up": list(described.up),
            "scale": described.scale,
            "scale_guess": scene.scale_guess,
            "sky": described.sky is not None,
            "floor": space.floor if space else described.floor,
            "flyable_area": space.area if space else 0.0,
            "problem": problem,
            "places": values.get("places", []),
            "notes": list(described.notes),
        }

    def _values(self, found: Alignment, origin: Floats | None, notes: Sequence[str]) -> dict[str, Any]:
        earlier, edits, on_floor = self._earlier, set(self._edits), origin
        if any(earlier.origin) and self._same_scan:
            if origin is None or found.scale * math.dist(origin, earlier.origin) > SAME_ORIGIN:
                edits.add("origin")
            origin = np.array(earlier.origin)
        values = {
            "version": 1,
            "splats": SPLATS,
            "up": next((name for name, axis in AXES.items() if np.array_equal(axis, found.up)), _short(found.up)),
            "scale": _short(found.scale),
        }
        values |= {} if origin is None else {"origin": np.asarray(origin).tolist()}
        if earlier.floor is not None:
            after = validate(SceneFile, values, "the scene as found")
            values["floor"] = moved_floor(earlier.floor, earlier, after) if self._same_scan else earlier.floor
            edits.add("floor")
        elif on_floor is not None and origin is not None:  # the scan's broadest layer may be a bed, or its ceiling
            values["floor"] = floor = round(found.scale * float((on_floor - origin) @ found.up), 2) + 0.0
            how = GUESSED_FLOOR if found.level and found.level.is_guessed else FOUND_FLOOR
            found = replace(found, notes=(*found.notes, f"{how}{floor:g}"))
        if earlier.places and self._same_scan:
            after = validate(SceneFile, values, "the scene as found")
            values["places"] = [moved_place(place, earlier, after).model_dump() for place in earlier.places]
        elif earlier.places:
            logger.warning(
                "the places were set in another scan, so new ones are proposed; the earlier scene.yaml is kept"
            )
        others = {
            "sky": found.sky and found.sky.model_dump(mode="json"),
            "notes": [*notes, *found.notes, *([KEPT + ", ".join(sorted(edits))] if edits else []), *own_notes(earlier)],
            "objects": [item.model_dump(mode="json", exclude_unset=True) for item in earlier.objects],
        }
        return values | {key: value for key, value in others.items() if value}


def _short(numbers: Floats | float) -> Any:
    return [_short(number) for number in numbers] if isinstance(numbers, np.ndarray) else float(f"{numbers:.7g}")


def _as_yaml(values: dict[str, Any]) -> str:
    """Numbers stay on their key's line, and each note gets its own."""
    return "".join(
        yaml.safe_dump(
            {key: value},
            default_flow_style=None
            if key in ("up", "origin", "sky", "objects", "places", "seen") and not isinstance(value, str)
            else False,
            sort_keys=False,
            allow_unicode=True,
            width=200,
        )
        for key, value in values.items()
    ).rstrip()
