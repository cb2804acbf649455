import runpy
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

RECIPE = Path(__file__).parent / "liqnav_sim/render/kernel/recipe.py"


class BuildKernel(build_ext):
    """The kernel is a plain library for ctypes, so its name carries no Python version."""

    def get_ext_filename(self, fullname: str) -> str:
        return fullname.replace(".", "/") + ".so"

    def build_extension(self, ext: Extension) -> None:
        runpy.run_path(str(RECIPE))["build_kernel"](Path(self.get_ext_fullpath(ext.name)))


NAME = "liqnav_sim"

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["py.typed", "config/*.yaml", "config/*/*.yaml", "sitl/*.c"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/config", [f"{NAME}/config/sim.yaml", f"{NAME}/config/liqnav.rviz"]),
        (f"share/{NAME}/config/rigs", [f"{NAME}/config/rigs/{name}.yaml" for name in ("aideck", "d435", "picam")]),
        (f"share/{NAME}/launch", ["launch/sim.launch.py"]),
    ],
    ext_modules=[Extension(f"{NAME}.render._kernel", [])],
    cmdclass={"build_ext": BuildKernel},
    entry_points={"console_scripts": [f"simulator = {NAME}.ros.main:simulator"]},
)
