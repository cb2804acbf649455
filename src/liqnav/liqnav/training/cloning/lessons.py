"""A data set made ready for a model: checked against it, split, and cut into windows."""

import functools
import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from liqnav.dataset import Dataset, StoredEpisode
from liqnav_core.calibration import Calibration
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pixels
from liqnav_core.observation import IMAGE
from liqnav_policy.learn.cloner import Weights, Windows
from liqnav_policy.paper_models import Model

RATE_TOLERANCE = 0.15
STEADY_SHARE = 0.9  # of a bag's intervals must be within the tolerance
FRAMES_AT_ONCE = {"cpu": 64, "cuda": 1024}
EPISODES_FOR_STATISTICS = 64
FRAMES_KEPT = 45_000  # decoded, of 111 kB each


class Window(NamedTuple):
    episode: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Lessons:
    episodes: list[StoredEpisode]
    encoder: Weights
    features: list[Floats] | None = None  # of each episode, from a frozen encoder
    _decoded: dict[int, Pixels] = field(default_factory=dict)

    @classmethod
    def end_to_end(cls, *sets: Dataset) -> "Lessons":
        episodes = [episode for data in sets for episode in data.episodes]
        sample = [(each, each.frames // 3) for each in episodes[:: math.ceil(len(episodes) / EPISODES_FOR_STATISTICS)]]
        frames = np.concatenate([episode.clip(at, at + 1).frames for episode, at in sample])
        pixels = frames[:, ::4, ::4].reshape(-1, 3, 1, 1) / 255
        return cls(episodes, {"mean": pixels.mean(0), "deviation": np.maximum(pixels.std(0), 0.05)})

    def held_out(self, model: Model) -> set[int]:
        """Every seed and trial holds out the same whole episodes."""
        held = max(1, round(model.validation_share * len(self.episodes)))
        return set(np.random.default_rng(0).permutation(len(self.episodes))[:held].tolist())

    def split(self, model: Model) -> tuple[list[Window], list[Window]]:
        """The paper's windows, to train on and to validate on."""
        held_out = self.held_out(model)
        windows = [
            Window(number, start, min(start + model.window, episode.frames))
            for number, episode in enumerate(self.episodes)
            for start in window_starts(episode.frames, model.window, model.shift)
        ]
        return [w for w in windows if w.episode not in held_out], [w for w in windows if w.episode in held_out]

    def parts(self, windows: Sequence[Window], device: str) -> Iterator[Windows]:
        length = max(window.end - window.start for window in windows)
        at_once = len(windows) if self.features else max(1, FRAMES_AT_ONCE[device] // length)
        for first in range(0, len(windows), at_once):
            rows = [self._padded(window, length) for window in windows[first : first + at_once]]
            yield Windows(*(np.stack(column, 1) for column in zip(*rows, strict=True)))

    def _padded(self, window: Window, length: int) -> list[np.ndarray]:
        number, start, end = window
        episode = self.episodes[number]
        inputs = self.features[number][start:end] if self.features else self._frames(window)
        parts = [
            inputs,
            episode.dt[start:end, None],
            episode.commands[start:end],
            np.ones((end - start, 1), np.float32),
        ]
        if missing := length - (end - start):
            return [np.concatenate([part, np.zeros((missing, *part.shape[1:]), part.dtype)]) for part in parts]
        return parts

    def _frames(self, window: Window) -> Pixels:
        number, start, end = window
        if number >= self._episodes_kept:
            return self.episodes[number].clip(start, end).frames
        if number not in self._decoded:
            self._decoded[number] = self.episodes[number].clip().frames
        return self._decoded[number][start:end]

    @functools.cached_property
    def _episodes_kept(self) -> int:
        return int(np.searchsorted(np.cumsum([episode.frames for episode in self.episodes]), FRAMES_KEPT, "right"))


def frames_in(windows: Sequence[Window]) -> int:
    return sum(window.end - window.start for window in windows)


def fingerprint(episodes: Sequence[StoredEpisode]) -> str:
    return hashlib.sha256(b"".join(episode.checksum.to_bytes(4, "little") for episode in episodes)).hexdigest()


def window_starts(frames: int, length: int, shift: int) -> list[int]:
    """The last window ends with the episode. The turn is there, and whole shifts alone would mostly cut it off."""
    last = max(0, frames - length)
    return [*range(0, last, shift), last]


def check_match(data: Dataset, model: Model) -> None:
    if data.cameras.get(IMAGE) != Calibration(camera=POLICY_CAMERA):
        raise InputError(f"{data.folder}: the paper's networks take images from the default camera, and it has none")
    if len(data.episodes) < 2:
        raise InputError(f"{data.folder}: training needs two episodes or more, since one is held out")
    intervals = np.concatenate([episode.dt[1:] for episode in data.episodes])
    if not intervals.size:
        raise InputError(f"{data.folder}: every episode has only one frame")
    if data.collection:
        irregular, rate = data.collection["irregular"], data.collection["rate"]
        found = "irregular intervals" if irregular else f"a steady {rate:g} Hz"
        fits = irregular if model.rate is None else not irregular and abs(rate / model.rate - 1) <= RATE_TOLERANCE
    else:  # a real camera's rate is never quite steady, and a model that takes δt can learn from any
        found = "intervals of {:.3f} to {:.3f} s".format(*np.quantile(intervals, [0.05, 0.95]))
        fits = model.rate is None or np.mean(np.abs(intervals * model.rate - 1) <= RATE_TOLERANCE) >= STEADY_SHARE
    if not fits:
        wanted = f"a steady {model.rate:g} Hz (--rate {model.rate:g})" if model.rate else "irregular ones (--irregular)"
        raise InputError(
            f"{data.folder}: its frames come at {found}, and the model {model.name} is trained on {wanted}"
        )
