"""What a real depth camera makes of exact depth."""

from statistics import NormalDist

import cv2
import numpy as np
from numpy.random import Generator

from liqnav_core.geometry import Floats
from liqnav_sim.sensors.rig_file import DepthSpec

NOISE_GRAIN, HOLE_GRAIN = 1.5, 4.0  # px; a stereo matcher errs over whole windows, so pooling cannot average it out
GREATEST_ERROR = 0.3  # as a share of the distance


def measured(depth: Floats, sensor: DepthSpec, focal: float, rng: Generator | None) -> Floats:
    """As in REP 117: −inf is too near, +inf too far, and NaN no reading. Without `rng`, it has no noise or holes."""
    read = depth.copy()
    if sensor.noise and rng:
        read *= np.exp(np.minimum(sensor.noise * depth, GREATEST_ERROR) * _blotches(rng, depth.shape, NOISE_GRAIN))
    read[read > sensor.far] = np.inf
    if sensor.baseline:
        read[_hidden_from_the_right(depth, focal * sensor.baseline)] = np.nan
    if sensor.holes and rng:
        read[_blotches(rng, depth.shape, HOLE_GRAIN) < NormalDist().inv_cdf(sensor.holes)] = np.nan
    read[np.fmin(depth, read) < sensor.near] = -np.inf
    return read


def _hidden_from_the_right(depth: Floats, disparity_at_1m: float) -> np.ndarray:
    """A band along the left edge, and a shadow to the left of each near thing."""
    columns = np.arange(depth.shape[1]) - np.nan_to_num(disparity_at_1m / depth)
    furthest_left = np.minimum.accumulate(columns[:, ::-1], axis=1)[:, ::-1]
    return (columns < 0) | (furthest_left < columns - 0.5)


def _blotches(rng: Generator, shape: tuple[int, ...], grain: float) -> Floats:
    """Smooth noise with a deviation of 1."""
    kernel = cv2.getGaussianKernel(size := 2 * round(2 * grain) + 1, grain)
    white = rng.standard_normal((shape[0] + size, shape[1] + size), np.float32)
    smooth = cv2.sepFilter2D(white, -1, kernel, kernel) / float(np.square(kernel).sum())
    return np.asarray(smooth[size // 2 :, size // 2 :][: shape[0], : shape[1]], np.float32)
