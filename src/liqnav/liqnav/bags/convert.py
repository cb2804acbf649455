"""Pairs a bag's images with its commands, as episodes to train on."""

import numpy as np

from liqnav.bags.footage import Footage
from liqnav.dataset import DatasetWriter
from liqnav_core.errors import InputError
from liqnav_core.geometry import Command
from liqnav_policy.pilot import MAX_GAP, command_scales

NEAR_ENOUGH = 0.5  # s between the receipt of an image and of a command that lacks its stamp


def convert(footage: Footage, writer: DatasetWriter, source: str, target_size: float, velocity_scale: float) -> None:
    """Undoes the pilot's scales, so that every bag is stored as a flight among targets of the trained size."""
    labels = _labels(footage)
    if not labels:
        raise InputError(f"no finite command came within {NEAR_ENOUGH} s of an image on {footage.camera.name}")
    scales = command_scales(target_size, velocity_scale)
    previous_ns = None
    for frame in footage.frames(labels, "converting"):
        if frame.stamp_ns == previous_ns:
            continue
        dt = 0.0 if previous_ns is None else (frame.stamp_ns - previous_ns) / 1e9
        if not 0 < dt <= MAX_GAP:  # where the pilot would start afresh
            dt = 0.0
            writer.begin_episode(source)
        writer.add(frame.pixels, velocity_scale * dt, np.array(labels[frame.number]) / scales)
        previous_ns = frame.stamp_ns


def _labels(footage: Footage) -> dict[int, Command]:
    """By image: the command that bears its stamp, or else the one received nearest to it."""
    times = np.array([command.time_ns for command in footage.commands])
    order = np.argsort(times, kind="stable")
    times, labels = times[order], {}
    for number, image in enumerate(footage.images):
        after = int(np.searchsorted(times, image.time_ns))
        nearest = min(max(after - 1, 0), min(after, len(times) - 1), key=lambda i: abs(times[i] - image.time_ns))
        if abs(times[nearest] - image.time_ns) <= NEAR_ENOUGH * 1e9:
            labels[number] = footage.commands[order[nearest]].content
    labels |= footage.by_image(footage.commands)
    return {number: command for number, command in labels.items() if np.isfinite(command).all()}
