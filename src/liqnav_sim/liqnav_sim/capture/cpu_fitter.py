"""Training on the CPU: a binding of the C kernel's forward and backward passes."""

import ctypes
import weakref

import numpy as np

from liqnav_core.camera import OPTICAL_FROM_FLU, Camera
from liqnav_core.geometry import Floats, Pose
from liqnav_sim.capture.gaussians import DEPTH_REACH, REST, Gaussians, Lesson
from liqnav_sim.render.binding import KernelCamera, checked_threads, instruction_set_rank, kernel

FORWARD, LOSS, BACKWARD, DESCEND = range(4)
_ARRAYS = (
    "rows slopes first_moments second_moments tallies picture picture_slopes photo guide rewards lots rates penalties"
)


class _Step(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in _ARRAYS.split()),
        ("count", ctypes.c_int32),
        ("rest_count", ctypes.c_int32),
        ("camera", KernelCamera),
        ("view", ctypes.c_float * 9),
        ("eye", ctypes.c_float * 3),
        ("background", ctypes.c_float * 3),
        ("depth_reach", ctypes.c_float),
        ("loss", ctypes.c_float),
    )


class CpuFitter:
    """Pictures are float32 [3, H, W]. The result does not depend on the number of threads."""

    name = "cpu"

    def __init__(self, threads: int = 1, instruction_set: str | None = None) -> None:
        self._handle = kernel().splat_fitter_new(checked_threads(threads), instruction_set_rank(instruction_set))
        if not self._handle:
            raise MemoryError("no memory for training")
        weakref.finalize(self, kernel().splat_fitter_free, self._handle)
        self._step = _Step(depth_reach=DEPTH_REACH)
        self._arrays: dict[str, Floats] = {}  # keeps alive what the step points to

    def load(self, gaussians: Gaussians) -> None:
        """They are trained in place."""
        self._gaussians = gaussians
        rows, (first, second) = gaussians.rows, gaussians.moments
        self._point_to(rows=rows, slopes=np.zeros_like(rows), tallies=gaussians.tallies)
        self._point_to(first_moments=first, second_moments=second)
        self._step.lots = None
        self._step.count, self._step.rest_count = len(rows), (rows.shape[1] - REST.start) // 3

    def unload(self) -> Gaussians:
        return self._gaussians

    def learn(self, lesson: Lesson) -> float:
        view = lesson.view
        self._point_to(lots=lesson.lots)
        picture = self.draw(view.camera, view.pose, lesson.background, lesson.guide)
        photo = view.planes * (1 / 255 / view.gain).astype(np.float32)[:, None, None]
        loss, slopes = self.compare(photo if view.masked is None else np.where(view.masked, picture, photo))
        if view.masked is not None:
            slopes[:, view.masked] = 0
        self._run(BACKWARD)
        self._point_to(rates=lesson.rates, penalties=lesson.penalties)
        self._run(DESCEND)
        return loss / picture.size

    def draw(self, camera: Camera, pose: Pose, background: Floats, guide: Floats | None = None) -> Floats:
        """The next call draws over the array that this returns."""
        step, shape = self._step, (3, camera.height, camera.width)
        step.camera, step.background = KernelCamera.of(camera), tuple(background)
        step.view, step.eye = tuple((OPTICAL_FROM_FLU @ pose.rotation.T).ravel()), tuple(pose.position)
        if "picture" not in self._arrays or self._arrays["picture"].shape != shape:
            self._point_to(picture=np.empty(shape, np.float32), picture_slopes=np.empty(shape, np.float32))
            self._point_to(rewards=np.empty(shape[1:], np.float32))
        step.guide = None
        if guide is not None:
            self._point_to(guide=np.broadcast_to(guide, (2, *shape[1:])))
        self._run(FORWARD)
        return self._arrays["picture"]

    def compare(self, photo: Floats) -> tuple[float, Floats]:
        """The summed loss of the last picture against a photo, and its slope at each of the picture's values."""
        self._point_to(photo=np.broadcast_to(photo, self._arrays["picture"].shape))
        self._run(LOSS)
        return self._step.loss, self._arrays["picture_slopes"]

    def slopes(self, picture_slopes: Floats) -> Floats:
        """The slope of each number in the rows, given that of each value in the last picture."""
        self._arrays["picture_slopes"][:], self._arrays["slopes"][:] = picture_slopes, 0
        self._run(BACKWARD)
        return self._arrays["slopes"].copy()

    def _point_to(self, **arrays: Floats) -> None:
        for name, array in arrays.items():
            self._arrays[name] = np.ascontiguousarray(array, np.float32)
            setattr(self._step, name, self._arrays[name].ctypes.data)

    def _run(self, which: int) -> None:
        if not kernel().splat_fit(self._handle, which, ctypes.byref(self._step)):
            raise MemoryError("no memory to train on this picture")
