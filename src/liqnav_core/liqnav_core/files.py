"""Output that appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liqnav_core.errors import InputError


def check_writable(path: Path) -> None:
    """Refuse an output file that could not be written, before any long work starts."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    if not existing.is_dir():
        raise InputError(f"cannot write {path}: {existing} is not a folder")
    if not os.access(existing, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {existing}")


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` only if the block succeeds."""
    check_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        partial = Path(scratch) / path.name
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
