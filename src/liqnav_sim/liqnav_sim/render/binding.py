"""Loads the C kernel, which both draws and trains."""

import ctypes
import functools
import importlib.util

import numpy as np

from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_sim.settings import MAX_THREADS
from liqnav_sim.splats.cloud import Splats


class KernelCamera(ctypes.Structure):
    _fields_ = (
        ("width", ctypes.c_int32),
        ("height", ctypes.c_int32),
        ("focal", ctypes.c_float * 2),
        ("principal", ctypes.c_float * 2),
    )

    @classmethod
    def of(cls, camera: Camera) -> "KernelCamera":
        return cls(camera.width, camera.height, (camera.fx, camera.fy), (camera.cx, camera.cy))


class KernelLevel(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("chunks", "branches", "sh_rest")),
        ("branch_count", ctypes.c_int32),
        ("pixel", ctypes.c_float),
    )


class KernelCloud(ctypes.Structure):
    _fields_ = (
        ("levels", ctypes.POINTER(KernelLevel)),
        ("level_count", ctypes.c_int32),
        ("rest_count", ctypes.c_int32),
        ("view", ctypes.c_float * 9),
        ("eye", ctypes.c_float * 3),
    )


class KernelSource(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_void_p) for name in ("means", "scales", "quaternions", "opacities", "colours"))

    def __init__(self, splats: Splats) -> None:
        self._arrays = [np.ascontiguousarray(getattr(splats, field[0]), np.float32) for field in self._fields_]
        super().__init__(*(array.ctypes.data for array in self._arrays))


@functools.cache
def kernel() -> ctypes.CDLL:
    spec = importlib.util.find_spec("liqnav_sim.render._kernel")
    if spec is None or spec.origin is None:
        raise InputError("the renderer's C kernel is not built; run `make setup`, `colcon build` or `pip install .`")
    library = ctypes.CDLL(spec.origin)
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    library.splat_instruction_set.restype = ctypes.c_char_p
    library.splat_renderer_new.restype = library.splat_fitter_new.restype = pointer
    library.splat_renderer_free.argtypes = library.splat_fitter_free.argtypes = [pointer]
    library.splat_render.argtypes = [pointer, integer, pointer, integer, pointer, pointer, pointer, pointer]
    library.splat_merge.argtypes = [pointer, pointer, integer, integer, ctypes.c_float, pointer]
    library.splat_pack.argtypes = library.splat_pack_merged.argtypes = [pointer, pointer, integer, pointer, pointer]
    library.splat_solids.argtypes = [pointer, integer, pointer, pointer]
    library.splat_solids.restype = ctypes.POINTER(ctypes.c_int32)
    library.splat_render_textbook.argtypes = [pointer, integer, pointer, pointer, pointer]
    library.splat_fit.argtypes = [pointer, integer, pointer]
    library.splat_stereo.argtypes = [pointer, integer, pointer, *[integer] * 3, ctypes.c_float, pointer, pointer]
    library.rotorcraft_fly.argtypes = [pointer, pointer, pointer, integer]
    return library


def instruction_sets() -> list[str]:
    """The builds of the kernel that this CPU can run, fastest first."""
    names: list[str] = []
    while name := kernel().splat_instruction_set(len(names)):
        names.append(name.decode())
    return names


def instruction_set_rank(name: str | None) -> int:
    available = instruction_sets()
    if name and name not in available:
        raise InputError(f"this CPU runs {', '.join(available)}, not {name}")
    return available.index(name) if name else 0


def checked_threads(threads: int) -> int:
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads must be 1 to {MAX_THREADS}, not {threads}")
    return threads
