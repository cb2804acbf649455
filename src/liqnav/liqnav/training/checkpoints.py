"""Where a training run keeps its checkpoint, and when it may go on from one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from liqnav_core.errors import InputError

CHECKPOINT_INTERVAL = 20.0  # s


def checkpoint_path(policy: Path) -> Path:
    return policy.with_name(f"{policy.name}.checkpoint")


def check_resumable(path: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    if changed := [key for key, value in stored.items() if wanted.get(key) != value]:
        raise InputError(f"{path}: was trained with different {', '.join(changed)}")


@contextmanager
def with_advice() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{error}; pass --restart to train afresh, or choose another --out") from error
