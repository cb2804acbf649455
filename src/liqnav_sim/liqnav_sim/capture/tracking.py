"""Corners followed through every frame of a video. They last through blur, where SIFT finds no match."""

import functools
from collections.abc import Collection, Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from liqnav_core.geometry import Floats, Pixels

SIDE = 640  # px, at most, at which they are followed
CORNERS, APART = 500, 16  # px
WINDOW, LEVELS = (19, 19), 2
ROUND_TRIP = 0.6  # px that a corner may miss its start by, when followed back
LOCAL = 25  # px over which contrast is evened out
FAINTEST = 3.0  # grey levels


class Tracks(NamedTuple):
    """Those that pass through one frame."""

    numbers: NDArray[np.int64]
    places: Floats  # [N, 2] as shares of its width and height


def follow(frames: Iterable[tuple[int, Pixels]], wanted: Collection[int]) -> dict[int, Tracks]:
    """`frames` are numbered, and in order."""
    numbers, corners, begun, found = np.empty(0, np.int64), np.empty((0, 2), np.float32), 0, {}
    before = None
    for index, frame in frames:
        grey = _evened(frame)
        if before is not None and len(corners):
            moved, lasts = _moved(before, grey, corners)
            numbers, corners = numbers[lasts], moved[lasts]
        if index in wanted:
            fresh = _fresh_corners(grey, corners)
            numbers, corners = np.append(numbers, begun + np.arange(len(fresh))), np.vstack([corners, fresh])
            begun += len(fresh)
            found[index] = Tracks(numbers, (corners + 0.5) / grey.shape[::-1])
        before = grey
    return found


def _evened(frame: Pixels) -> Pixels:
    """Optical flow takes brightness to be constant, and a phone's exposure is not."""
    shrink = min(1, SIDE / max(frame.shape))
    small = cv2.resize(frame[..., 1], None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    soft, box = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.8), (LOCAL, LOCAL)
    grey = np.subtract(soft, cv2.blur(soft, box))
    return (128 + 40 * grey / np.sqrt(cv2.blur(grey * grey, box) + FAINTEST**2)).clip(0, 255).astype(np.uint8)


def _moved(before: Pixels, after: Pixels, corners: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """A quick turn moves the whole picture further than a window reaches, so that is found first."""
    small = [cv2.resize(grey, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for grey in (before, after)]
    turn = 4 * np.array(cv2.phaseCorrelate(*(each.astype(np.float32) for each in small))[0], np.float32)
    flow = functools.partial(
        cv2.calcOpticalFlowPyrLK, winSize=WINDOW, maxLevel=LEVELS, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    there, went, _ = flow(before, after, corners, corners + turn)
    back, came, _ = flow(after, before, there, there - turn)
    inside = ((there > WINDOW[0] / 3) & (there < np.subtract(after.shape[::-1], WINDOW[0] / 3))).all(1)
    returned = np.logical_and(went, came).ravel() & (np.linalg.norm(back - corners, axis=1) < ROUND_TRIP)
    return np.asarray(there, np.float32), inside & returned


def _fresh_corners(grey: Pixels, taken: Floats) -> Floats:
    room = np.full(grey.shape, 255, np.uint8)
    for corner in taken.round().astype(int).tolist():
        cv2.circle(room, corner, APART, (0,), -1)
    found = cv2.goodFeaturesToTrack(grey, max(1, CORNERS - len(taken)), 0.05, APART, mask=room, blockSize=7)
    return np.empty((0, 2), np.float32) if found is None else np.asarray(found, np.float32).reshape(-1, 2)
