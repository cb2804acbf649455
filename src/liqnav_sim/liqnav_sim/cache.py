"""Arrays that were slow to work out, kept on disk under a digest of their inputs and of the code that made them.

Nothing depends on it: an entry that is missing, damaged or cannot be written is simply worked out again.
"""

import contextlib
import functools
import importlib.util
import logging
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liqnav_core.content import digest
from liqnav_core.errors import InputError
from liqnav_core.files import scratch_folder

Arrays = dict[str, np.ndarray]

MOST_BYTES = 4 << 30
MAKERS = ("splats", "scenes", "render")
SUFFIX = ".liqnav-cache"

logger = logging.getLogger(__name__)


def cache_folder() -> Path | None:
    if (chosen := os.environ.get("LIQNAV_CACHE")) == "off":
        return None
    return Path(os.path.expanduser(chosen or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "liqnav", "scenes")))


@dataclass(frozen=True)
class Cache:
    """For what follows from the inputs whose digest is `key`. With no key, it keeps nothing."""

    key: str = ""

    def given(self, *inputs: object) -> "Cache":
        """For what follows from these too."""
        return Cache(digest(self.key, *inputs)) if self.key else self

    def get(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        if not (self.key and (folder := cache_folder())):
            return make()
        path = folder / f"{digest(self.key, name, _code())[:32]}{SUFFIX}"
        try:
            return _read(path)
        except Exception as error:  # damage shows as nearly any kind
            logger.debug("%s is not in the cache (%r)", name, error)
        arrays = make()
        if sum(array.nbytes for array in arrays.values()) <= MOST_BYTES // 4:
            with contextlib.suppress(OSError, InputError):
                _write(path, arrays)
        return arrays


def _read(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file) as stored:  # a zip, whose checksums are tested as it is read
        arrays = dict(stored)
        if len(arrays) != int(stored.zip.comment):
            raise zipfile.BadZipFile("its directory is damaged")
    with contextlib.suppress(OSError):
        path.touch()
    return arrays


def _write(path: Path, arrays: Arrays) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)  # it holds copies of people's homes
    with scratch_folder(path.parent) as scratch:
        np.savez(written := scratch / "entry.npz", **arrays)  # type: ignore[arg-type]
        with zipfile.ZipFile(written, "a") as archive:
            archive.comment = b"%d" % len(arrays)
        written.chmod(0o600)
        written.replace(path)
    entries, total = {entry: entry.stat() for entry in path.parent.glob(f"*{SUFFIX}")}, 0
    for entry in sorted(entries, key=lambda entry: -entries[entry].st_mtime):
        if (total := total + entries[entry].st_size) > MOST_BYTES:
            entry.unlink(missing_ok=True)


@functools.cache
def _code() -> str:
    sources = [path for name in MAKERS for path in sorted((Path(__file__).parent / name).rglob("*.py"))]
    kernel = importlib.util.find_spec("liqnav_sim.render._kernel")
    return digest(np.__version__, *sources, Path(kernel.origin) if kernel and kernel.origin else None)
