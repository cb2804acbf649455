import runpy
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NAME = "liqnav_firmware"
RECIPE = Path(__file__).resolve().parent / "ports/host/recipe.py"


class BuildHostPort(build_ext):
    """It is a plain library for ctypes, so its name carries no Python version."""

    def get_ext_filename(self, fullname: str) -> str:
        return fullname.replace(".", "/") + ".so"

    def build_extension(self, ext: Extension) -> None:
        runpy.run_path(str(RECIPE))["build_library"](Path(self.get_ext_fullpath(ext.name)))


setup(
    name=NAME,
    version="0.1.0",
    packages=[NAME],
    package_data={NAME: ["py.typed"]},
    ext_modules=[Extension(f"{NAME}._host", [])],
    cmdclass={"build_ext": BuildHostPort},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
    ],
)
