"""Adds the C libraries to the root wheel, or builds them in place for an editable install."""

import runpy
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Each library's package folder, its place in the wheel, its recipe, and the recipe's function.
LIBRARIES = (
    ("src/liqnav_sim", "liqnav_sim/render/_kernel.so", "liqnav_sim/render/kernel/recipe.py", "build_kernel"),
    ("firmware", "liqnav_firmware/_host.so", "ports/host/recipe.py", "build_library"),
)


class LibraryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        for folder, library, recipe, function in LIBRARIES:
            package = Path(self.root, folder)
            build = runpy.run_path(str(package / recipe))[function]
            if version == "editable":
                build(package / library)
                continue
            built = Path(self._scratch.name, library)
            build(built)
            build_data["force_include"][str(built)] = library
            build_data["pure_python"] = False
            build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
