"""A dense network with its two gradients, and Adam.

These networks are so small that an autograd framework spends most of an update on bookkeeping. The tests check every
gradient here and in the algorithms against torch's.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

FIRST_OUTPUT_SCALE = 0.1  # a new network starts near zero

Trace = list[Floats]  # a batch's input, then each layer's output


class DivergenceError(InputError):
    """A gradient is no longer finite. It is raised before that gradient changes any weight."""


@cache
def _zeros(count: int) -> Floats:
    """NumPy vectorises a maximum against a row, and not against a scalar."""
    return np.zeros(count, np.float32)


class Perceptron:
    """ReLU layers and a linear output. An odd one has tanh layers, and does not learn its biases."""

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator, odd: bool = False) -> None:
        self.shapes, self.odd = list(itertools.pairwise(sizes)), odd
        self.weights: Floats = np.zeros(sum((inputs + 1) * outputs for inputs, outputs in self.shapes), np.float32)
        for weight, bias in self.layers:
            bound = len(weight) ** -0.5 * (FIRST_OUTPUT_SCALE if weight is self.layers[-1][0] else 1)
            weight[:] = rng.uniform(-bound, bound, weight.shape)
            bias[:] = 0 if odd else rng.uniform(-bound, bound, bias.shape)

    @cached_property
    def layers(self) -> list[tuple[Floats, Floats]]:
        """Views of `weights`: each layer's matrix [inputs, outputs], then its bias."""
        return self._layers_of(self.weights)

    def _layers_of(self, flat: Floats) -> list[tuple[Floats, Floats]]:
        layers, start = [], 0
        for inputs, outputs in self.shapes:
            middle = start + inputs * outputs
            layers.append((flat[start:middle].reshape(inputs, outputs), flat[middle : middle + outputs]))
            start = middle + outputs
        return layers

    def __getstate__(self) -> dict[str, Any]:
        """A copy must make its own views."""
        return {name: value for name, value in vars(self).items() if name != "layers"}

    def trace(self, inputs: Floats) -> Trace:
        trace = [inputs]
        for remaining, (weight, bias) in enumerate(self.layers, 1 - len(self.layers)):
            values = trace[-1] @ weight
            values += bias
            if remaining:
                values = np.tanh(values, out=values) if self.odd else np.maximum(values, _zeros(len(bias)), out=values)
            trace.append(values)
        return trace

    def _backward(self, trace: Trace, slope: Floats) -> list[Floats]:
        """From a scalar's slope at the output, its slope at each layer's sum."""
        slopes = [slope]
        for (weight, _), values in zip(self.layers[:0:-1], trace[-2:0:-1], strict=True):
            slope = np.dot(slope, weight.T)
            slope *= 1 - values * values if self.odd else values > 0
            slopes.append(slope)
        return slopes[::-1]

    def weight_gradient(self, trace: Trace, slope: Floats) -> Floats:
        slopes, batch_sum = self._backward(trace, slope), np.full(len(slope), not self.odd, np.float32)
        gradient = np.empty(len(self.weights), slopes[0].dtype)
        for inputs, at_sum, (weight, bias) in zip(trace, slopes, self._layers_of(gradient), strict=False):
            np.matmul(inputs.T, at_sum, out=weight)
            np.matmul(batch_sum, at_sum, out=bias)
        return gradient

    def input_gradient(self, trace: Trace, slope: Floats, inputs: slice) -> Floats:
        return self._backward(trace, slope)[0] @ self.layers[0][0][inputs].T

    def follow(self, leader: "Perceptron", polyak: float) -> None:
        step = leader.weights - self.weights
        step *= 1 - polyak
        self.weights += step


class Weighted(Protocol):
    weights: Floats


class Adam:
    MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-10
    FLOOR = 1e-30  # keeps a dead unit's moments out of the denormal range, where arithmetic is many times slower

    def __init__(self, network: Weighted, rate: float, name: str) -> None:
        self._network, self.rate, self._name = network, rate, name
        self._mean, self._square = np.zeros_like(network.weights), np.zeros_like(network.weights)
        self._scratch = np.zeros((2, len(network.weights)), network.weights.dtype)
        self._steps = 0

    def ascend(self, gradient: Floats) -> None:
        if not math.isfinite(gradient @ gradient):
            raise DivergenceError(f"training diverged: the {self._name}'s gradient is not finite; lower the rates")
        self._steps += 1
        # Each temporary of a large network's size would cost fresh pages.
        step, spread = self._scratch
        self._average(self._mean, gradient, self.MEAN_DECAY)
        self._average(self._square, np.multiply(gradient, gradient, out=step), self.SQUARE_DECAY)
        unbias = math.sqrt(1 - self.SQUARE_DECAY**self._steps) / (1 - self.MEAN_DECAY**self._steps)
        np.multiply(self._mean, self.rate * unbias, out=step)
        step /= np.add(np.sqrt(self._square, out=spread), self.EPSILON, out=spread)
        self._network.weights += step

    def _average(self, average: Floats, latest: Floats, decay: float) -> None:
        step = np.subtract(latest, average, out=self._scratch[0])
        step *= 1 - decay
        step += self.FLOOR
        average += step
