"""Adds the renderer's C kernel to the root wheel, or builds it in place for an editable install."""

import runpy
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

KERNEL = "liqnav_sim/render/_kernel.so"


class KernelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        package = Path(self.root, "src/liqnav_sim")
        build_kernel = runpy.run_path(str(package / "liqnav_sim/render/kernel/recipe.py"))["build_kernel"]
        if version == "editable":
            build_kernel(package / KERNEL)
            return
        self._scratch = tempfile.TemporaryDirectory()
        library = Path(self._scratch.name, KERNEL)
        build_kernel(library)
        build_data["force_include"][str(library)] = KERNEL
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
