"""A scene by name: a built-in one, a scene.yaml or a splat file."""

import functools
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.settings import load_settings
from liqnav_sim.cache import Cache
from liqnav_sim.render.packing import PackedSplats
from liqnav_sim.scenes.free_space import FreeSpace, Solids
from liqnav_sim.scenes.objects import Objects, load_objects
from liqnav_sim.scenes.placed_scans import Placed, placed_built_in, placed_file
from liqnav_sim.scenes.places import propose_places
from liqnav_sim.scenes.scale import noted_scale
from liqnav_sim.scenes.scene_file import Place, SceneFile, Sky, axis_vector
from liqnav_sim.scenes.seen_space import SeenSpace, load_seen_space
from liqnav_sim.scenes.sky import sky_dome
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.files import SplatFile, open_splats
from liqnav_sim.splats.sog import META_NAME

KINDS = ("apartment", "forest", "warehouse")  # of generated/
BUILT_IN = ("hall", "outdoor", *KINDS)
SCENE_FILE = "scene.yaml"

logger = logging.getLogger(__name__)


class Scene:
    """Gaussians in the world frame: metres, +z up. `splats` holds the scan, then any obstacles, then any sky.

    `scale_guess` says what its metres rest on, if that is only an assumption.
    """

    def __init__(
        self,
        name: str,
        splats: Splats,
        objects: Objects | None = None,
        sky: Sky | None = None,
        floor: float | None = None,
        notes: Sequence[str] = (),
        cache: Cache | None = None,
        places: Sequence[Place] | None = None,
        seen: SeenSpace | None = None,
        scale_guess: str | None = None,
    ) -> None:
        objects = objects or Objects()
        self.name, self.notes, self._floor, self._places = name, list(notes), floor, places
        self._seen, self.scale_guess = seen, scale_guess
        self.obstacles, self.targets, self.distractors = objects.obstacles, objects.targets, objects.distractors
        self.sky = sky_dome(sky, splats) if sky else None
        additions = [*self.obstacles, *([self.sky] if self.sky else [])]
        self.splats = Splats.join([splats, *additions]) if additions else splats
        self._cache = (cache or Cache()).given(self.obstacles, sky)
        self.packed = PackedSplats(self.splats, self._cache)

    @functools.cached_property
    def free_space(self) -> FreeSpace:
        try:
            return FreeSpace(self._without_sky(), self._floor, self._cache, self._seen)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error

    @functools.cached_property
    def solids(self) -> Solids:
        """What a vehicle can hit. A scan with no floor has this too, and can be flown from a given start."""
        try:
            return self.free_space
        except InputError:
            return Solids(self._without_sky(), self._floor, self._cache, self._seen)

    @functools.cached_property
    def places(self) -> tuple[Place, ...]:
        """Those of its scene file, or else some that are proposed."""
        return propose_places(self.free_space) if self._places is None else tuple(self._places)

    def _without_sky(self) -> Splats:
        return self.splats.select(slice(-len(self.sky) if self.sky else None))


def load_scene(name: str | Path, up: str | None = None) -> Scene:
    """A built-in scene, optionally with a seed as in `hall:7`, or a path.

    A bare splat file is aligned by estimate, unless `up` names its vertical axis: then it is only turned.
    """
    name, given_up = str(name), axis_vector(up) if up else None
    if path := scene_file_at(name):
        described = load_settings(SceneFile, path)
        if given_up is not None:
            described = described.model_copy(update={"up": tuple(given_up.tolist())})
        how = np.array(described.up), described.scale, np.array(described.origin)
        objects = load_objects(described.objects, path.parent)
        scan, cache = _placed(described.splats, path.parent, how)
        scene = _described(name, scan.splats, described, objects, load_seen_space(described, path.parent), cache)
        if scene.scale_guess:
            logger.info("%s: %s", name, scene.scale_guess)
        return scene
    if given_up is None and _built_in(name):
        given_up = axis_vector("+z")
    scan, cache = _placed(name, Path(), None if given_up is None else (given_up, 1.0, None))
    if scan.notes:
        logger.info("%s: %s. To change that, use --up or `liqnav scene import`", name, "; ".join(scan.notes))
    return Scene(name, scan.splats, sky=scan.sky, notes=scan.notes, cache=cache, scale_guess=_guess(scan.notes))


def _placed(name: str, folder: Path, how: tuple[Floats, float, Floats | None] | None) -> tuple[Placed, Cache]:
    """By its up, scale and origin, or else by estimate."""

    def place(opened: SplatFile) -> Placed:
        from liqnav_sim.scenes.align import align, placed  # a scene from the cache need not wait for it

        scan = opened.splats
        if how:
            up, scale, origin = how
            if opened.offset is not None and origin is not None and origin.any():
                origin = origin - opened.offset
            return Placed(placed(scan, up, scale, origin))
        found = align(scan)
        return Placed(placed(scan.select(found.kept), found.up, found.scale), found.sky, found.notes)

    if not (built_in := _built_in(name, folder)):
        return placed_file(scan_path(name, folder), place, how)
    if built_in[2]:  # training goes through many of these, and would crowd the user's scans out of the cache
        return place(open_scan(name, folder)), Cache()
    return placed_built_in(lambda: open_scan(name, folder).splats, place, (name, how))


def scene_around(name: str, scan: Splats, described: SceneFile, objects: Objects, seen: SeenSpace | None) -> Scene:
    """The scene that a scene file describes, given what its files hold."""
    from liqnav_sim.scenes.align import placed

    scan = placed(scan, np.array(described.up), described.scale, np.array(described.origin))
    return _described(name, scan, described, objects, seen)


def _described(
    name: str, scan: Splats, file: SceneFile, objects: Objects, seen: SeenSpace | None, cache: Cache | None = None
) -> Scene:
    return Scene(
        name, scan, objects, file.sky, file.floor, (), cache, file.places, seen, _guess(file.notes, file.scale)
    )


def _guess(notes: Sequence[str], metres: float | None = None) -> str | None:
    """A scale that differs from its note was set by hand."""
    if (scale := noted_scale(notes)) and scale.assumed and (metres is None or scale.is_about(metres)):
        return f"the scene's scale is a guess: {scale.reason}"
    return None


def scene_file_at(name: str) -> Path | None:
    """The scene file that `name` is, or that the folder `name` holds."""
    path = Path(name).expanduser()
    if path.suffix.lower() in (".yaml", ".yml"):
        return path
    return path / SCENE_FILE if not _built_in(name) and (path / SCENE_FILE).is_file() else None


def open_scan(name: str, folder: Path = Path()) -> SplatFile:
    """A built-in scene's Gaussians or a splat file's, as they are."""
    if built_in := _built_in(name, folder):
        return SplatFile(_generated(built_in[1], int(built_in[2] or 0)), "built in", 0)
    return open_splats(scan_path(name, folder))


def is_built_in(name: str, folder: Path = Path()) -> bool:
    return _built_in(name, folder) is not None


def scan_path(name: str, folder: Path = Path()) -> Path:
    path = folder / Path(name).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file, and not a built-in scene ({', '.join(BUILT_IN)})")
    return path


def _generated(kind: str, seed: int) -> Splats:
    from liqnav_sim.scenes.generated.kinds import generate
    from liqnav_sim.scenes.hall import generate_hall
    from liqnav_sim.scenes.outdoor import generate_outdoor

    return generate(kind, seed) if kind in KINDS else {"hall": generate_hall, "outdoor": generate_outdoor}[kind](seed)


def _built_in(name: str, folder: Path = Path()) -> re.Match[str] | None:
    """People call their own scans `apartment` or `forest`, so a scene of such a name on disk wins."""
    found = re.fullmatch(rf"({'|'.join(BUILT_IN)})(?::(\d{{1,18}}))?", name)
    return None if found and found[1] in KINDS and _holds_a_scene(folder / name) else found


def _holds_a_scene(path: Path) -> bool:
    """A folder of anything else, such as a flight's results, does not."""
    return path.is_file() or (path / SCENE_FILE).is_file() or (path / META_NAME).is_file()
