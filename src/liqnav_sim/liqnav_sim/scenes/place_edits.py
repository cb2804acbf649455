"""Rewrites the places of a scene file, and leaves the rest of it as its owner typed it."""

import codecs
from collections.abc import Sequence
from pathlib import Path

import yaml

from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output
from liqnav_core.settings import load_settings, override
from liqnav_sim.scenes.scene_file import Place, SceneFile


def write_places(path: Path, places: Sequence[Place]) -> None:
    values, path = [place.model_dump() for place in places], path.resolve()
    wanted = override(load_settings(SceneFile, path), {"places": values}, "places")
    stored = path.read_bytes()
    encoding = "utf-16" if stored.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    text = stored.decode(encoding)
    block = yaml.safe_dump({"places": values}, default_flow_style=None, sort_keys=False, allow_unicode=True, width=200)
    newline, (start, end) = "\r\n" if "\r\n" in text else "\n", _span_of_places(text)
    before = text[:start] + newline * (start == len(text) and not text.endswith("\n"))
    with atomic_output(path) as partial:
        partial.write_bytes((before + block.rstrip().replace("\n", newline) + (text[end:] or newline)).encode(encoding))
        partial.chmod(path.stat().st_mode)
        try:
            found = load_settings(SceneFile, partial)
        except InputError:
            found = None
        if (
            not found
            or found.places != wanted.places
            or found.model_fields_set - {"places"} != _keys(text) - {"places"}
        ):
            raise InputError(f"{path}: is laid out in a way that only you can edit; put each key on a line of its own")


def _keys(text: str) -> set[str]:
    return set(yaml.load(text, yaml.BaseLoader))


def _span_of_places(text: str) -> tuple[int, int]:
    """From its key to its last value, and so without the comments that follow; or else the end of the text."""
    root = yaml.compose(text, yaml.BaseLoader)
    for key, value in root.value if root else ():
        if key.value == "places":
            while isinstance(value, yaml.CollectionNode) and not value.flow_style:
                value = value.value[-1] if isinstance(value, yaml.SequenceNode) else value.value[-1][1]
            return key.start_mark.index, value.end_mark.index
    return len(text), len(text)
