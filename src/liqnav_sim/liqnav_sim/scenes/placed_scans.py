"""A scan in the world's frame, by way of the cache."""

import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liqnav_core.content import digest
from liqnav_core.errors import InputError
from liqnav_sim.cache import Arrays, Cache, cache_folder
from liqnav_sim.scenes.scene_file import Sky
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.decoding import SplatFile, warn
from liqnav_sim.splats.files import open_splats


class Placed(NamedTuple):
    splats: Splats
    sky: Sky | None = None
    notes: tuple[str, ...] = ()


def placed_file(path: Path, place: Callable[[SplatFile], Placed], how: object) -> tuple[Placed, Cache]:
    """`how` stands for all that `place` depends on. Also gives the cache for what follows from the result."""
    if not (cache_folder() and path.is_file()) or path.suffix.lower() in (".json", ".gltf"):  # they name other files
        opened = open_splats(path)
        return _placed(
            lambda: opened, place, Cache(digest(opened.splats, opened.offset, how)) if cache_folder() else Cache()
        )[:2]
    before, was_opened = _stamp(path), []

    def read() -> SplatFile:
        was_opened.append(opened := open_splats(path))
        if _stamp(path) != before:
            raise InputError(f"{path}: it changed while it was being read; try again once it is written")
        return opened

    try:
        cache = Cache(digest(path, path.suffix.lower(), how))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    placed, _, warnings = _placed(read, place, cache)
    if not was_opened:
        warn(path, warnings)
    return placed, cache


def placed_built_in(
    make: Callable[[], Splats], place: Callable[[SplatFile], Placed], how: object
) -> tuple[Placed, Cache]:
    return _placed(lambda: SplatFile(make(), "built in", 0), place, Cache(digest(how)))[:2]


def _placed(
    read: Callable[[], SplatFile], place: Callable[[SplatFile], Placed], cache: Cache
) -> tuple[Placed, Cache, list[str]]:
    def make() -> Arrays:
        splats, sky, notes = place(opened := read())
        words = json.dumps([sky and sky.model_dump(), notes, opened.warnings])
        return {field.name: getattr(splats, field.name) for field in fields(Splats)} | {"words": np.array(words)}

    arrays = cache.get("placed", make)
    sky, notes, warnings = json.loads(arrays.pop("words").item())
    return Placed(Splats(**arrays), sky and Sky(**sky), tuple(notes)), cache, warnings


def _stamp(path: Path) -> tuple[int, ...]:
    return (status := path.stat()).st_ino, status.st_size, status.st_mtime_ns
