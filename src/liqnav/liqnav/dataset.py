"""Training data on disk: episodes of frames, δt and commands. docs/bags.md gives the format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from pydantic import PositiveInt, ValidationError

from liqnav.new_folder import new_folder
from liqnav_core.camera import POLICY_CAMERA, Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pixels
from liqnav_core.settings import Settings

FORMAT_VERSION = 1
INDEX_FILE = "dataset.json"
FRAME_SHAPE = (POLICY_CAMERA.height, POLICY_CAMERA.width, 3)


class Episode(Settings):
    frames: PositiveInt
    source: str


class _Index(Settings):
    format_version: int
    camera: Camera
    episodes: list[Episode]


class Clip(NamedTuple):
    """Consecutive steps of one episode."""

    frames: Pixels  # uint8 [N, 144, 256, 3], RGB
    dt: Floats  # float32 [N]: seconds since the frame before, 0 on an episode's first
    commands: Floats  # float32 [N, 4]: forward, left, up and yaw rate


class Dataset:
    """The arrays are mapped, not loaded, so a data set may be larger than memory."""

    def __init__(self, folder: Path | str) -> None:
        folder = Path(folder)
        self.episodes = _read_index(folder / INDEX_FILE).episodes
        self._starts = np.cumsum([0, *(episode.frames for episode in self.episodes)]).tolist()
        count = self._starts[-1]
        self._all = Clip(
            _map(folder / "frames.npy", np.uint8, (count, *FRAME_SHAPE)),
            _map(folder / "dt.npy", np.float32, (count,)),
            _map(folder / "commands.npy", np.float32, (count, 4)),
        )

    def episode(self, number: int) -> Clip:
        number = range(len(self.episodes))[number]
        return self._clip(self._starts[number], self._starts[number + 1])

    def windows(self, length: int, stride: int | None = None, rng: np.random.Generator | None = None) -> Iterator[Clip]:
        """Every whole window that lies within an episode; shuffled, given `rng`."""
        bounds = zip(self._starts, self._starts[1:], strict=False)
        starts = [start for first, end in bounds for start in range(first, end - length + 1, stride or length)]
        for start in rng.permutation(starts) if rng else starts:
            yield self._clip(start, start + length)

    def _clip(self, start: int, end: int) -> Clip:
        return Clip._make(array[start:end] for array in self._all)


class DatasetWriter:
    """From `write_dataset`."""

    def __init__(self, frames: BinaryIO) -> None:
        self._frames = frames
        self._beginnings: dict[int, str] = {}  # sources, by first frame
        self._steps: list[tuple[float, ...]] = []
        self._write_frames_header()

    def begin_episode(self, source: str) -> None:
        self._beginnings[len(self._steps)] = source

    def add(self, frame: Pixels, dt: float, command: Floats) -> None:
        if not self._beginnings or frame.shape != FRAME_SHAPE or frame.dtype != np.uint8 or len(command) != 4:
            raise ValueError(f"a step needs an episode, a uint8 frame of {FRAME_SHAPE} and a command of four numbers")
        self._frames.write(frame.tobytes())
        self._steps.append((dt, *command))

    def finish(self, folder: Path) -> None:
        if not self._steps:
            raise InputError("there is no frame to store")
        self._write_frames_header()
        steps = np.array(self._steps, np.float32)
        np.save(folder / "dt.npy", steps[:, 0])
        np.save(folder / "commands.npy", steps[:, 1:])
        lengths = zip(np.diff([*self._beginnings, len(steps)]).tolist(), self._beginnings.values(), strict=True)
        episodes = [Episode(frames=frames, source=source) for frames, source in lengths if frames]
        index = _Index(format_version=FORMAT_VERSION, camera=POLICY_CAMERA, episodes=episodes)
        (folder / INDEX_FILE).write_text(json.dumps(index.model_dump(), indent=2) + "\n", "utf-8")

    def _write_frames_header(self) -> None:
        """NumPy pads it to 128 bytes whatever the count, so the last can be written over the first."""
        self._frames.seek(0)
        header = {"descr": "|u1", "fortran_order": False, "shape": (len(self._steps), *FRAME_SHAPE)}
        np.lib.format.write_array_header_1_0(self._frames, header)


@contextmanager
def write_dataset(folder: Path) -> Iterator[DatasetWriter]:
    """The folder appears only if the block succeeds, and never replaces another."""
    with new_folder(folder) as partial, (partial / "frames.npy").open("wb") as frames:
        writer = DatasetWriter(frames)
        yield writer
        writer.finish(partial)


def _read_index(path: Path) -> _Index:
    if not path.is_file():
        raise InputError(f"{path.parent}: not a data set: it has no {INDEX_FILE}")
    try:
        stored = json.loads(path.read_bytes())
        version = stored["format_version"]
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path}: damaged: it is not JSON with a format_version") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{path}: data set format version {version}; this liqnav reads version {FORMAT_VERSION}")
    try:
        index = _Index.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    if index.camera != POLICY_CAMERA:
        raise InputError(f"{path}: made for another camera ({index.camera}); liqnav's is {POLICY_CAMERA}")
    return index


def _map(path: Path, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except Exception as error:  # NumPy parses the header as Python, which fails in many ways
        raise InputError(f"{path}: missing, damaged or cut short") from error
    if array.dtype != dtype or array.shape != shape:
        raise InputError(f"{path}: it holds {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")
    return array
