"""Loads gsplat's CUDA code, which it compiles on first use."""

import fcntl
import importlib
import logging
import os
import sysconfig
from pathlib import Path

from torch.utils.cpp_extension import get_default_build_root

logger = logging.getLogger(__name__)


def load_gsplat() -> bool:
    """False if there is no CUDA toolkit to compile with.

    gsplat removes torch's lock, and any unfinished build, whenever it loads. So processes must take turns.
    """
    folder = Path(os.environ.get("TORCH_EXTENSIONS_DIR") or get_default_build_root())
    folder.mkdir(parents=True, exist_ok=True)
    # Even a finished build is checked with ninja, and a venv that was not activated is not on the path.
    if (scripts := sysconfig.get_path("scripts")) not in (path := os.get_exec_path()):
        os.environ["PATH"] = os.pathsep.join([*path, scripts])
    with (folder / "liqnav-gsplat.lock").open("a") as lock:
        logger.info("loading gsplat, which compiles itself for some minutes the first time")
        fcntl.flock(lock, fcntl.LOCK_EX)
        return importlib.import_module("gsplat.cuda._backend")._C is not None
