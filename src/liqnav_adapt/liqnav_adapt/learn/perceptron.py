"""A dense network with its two gradients, and Adam.

These networks are so small that an autograd framework spends most of an update on bookkeeping. The tests check every
gradient here and in the algorithms against torch's.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

FIRST_OUTPUT_SCALE = 0.1  # a new network starts near zero

Trace = list[Floats]  # a batch's input, then each layer's output


class DivergenceError(InputError):
    """A gradient is no longer finite. It is raised before that gradient changes any weight."""


class Perceptron:
    """ReLU layers and a linear output. An odd one has tanh layers, and does not learn its biases."""

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator, odd: bool = False) -> None:
        self.shapes, self.odd = list(itertools.pairwise(sizes)), odd
        self.weights = np.zeros(sum((inputs + 1) * outputs for inputs, outputs in self.shapes), np.float32)
        for weight, bias in self.layers:
            bound = len(weight) ** -0.5 * (FIRST_OUTPUT_SCALE if weight is self.layers[-1][0] else 1)
            weight[:] = rng.uniform(-bound, bound, weight.shape)
            bias[:] = 0 if odd else rng.uniform(-bound, bound, bias.shape)

    @cached_property
    def layers(self) -> list[tuple[Floats, Floats]]:
        """Views of `weights`: each layer's matrix [inputs, outputs], then its bias."""
        blocks = np.split(self.weights, np.cumsum([(inputs + 1) * outputs for inputs, outputs in self.shapes[:-1]]))
        tables = [block.reshape(-1, outputs) for block, (_, outputs) in zip(blocks, self.shapes, strict=True)]
        return [(table[:-1], table[-1]) for table in tables]

    def __getstate__(self) -> dict[str, Any]:
        """A copy must make its own views."""
        return {name: value for name, value in vars(self).items() if name != "layers"}

    def trace(self, inputs: Floats) -> Trace:
        trace = [inputs]
        for remaining, (weight, bias) in enumerate(self.layers, 1 - len(self.layers)):
            values = trace[-1] @ weight
            values += bias
            if remaining:
                values = np.tanh(values, out=values) if self.odd else np.maximum(values, 0, out=values)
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
        parts, batch_sum = [], np.full(len(slope), not self.odd, np.float32)
        for inputs, at_sum in zip(trace, self._backward(trace, slope), strict=False):
            parts += [(inputs.T @ at_sum).ravel(), batch_sum @ at_sum]
        return np.concatenate(parts)

    def input_gradient(self, trace: Trace, slope: Floats, inputs: slice) -> Floats:
        return self._backward(trace, slope)[0] @ self.layers[0][0][inputs].T

    def follow(self, leader: "Perceptron", polyak: float) -> None:
        self.weights += (1 - polyak) * (leader.weights - self.weights)


class Adam:
    MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-10
    FLOOR = 1e-30  # keeps a dead unit's moments out of the denormal range, where arithmetic is many times slower

    def __init__(self, network: Perceptron, rate: float, name: str) -> None:
        self._network, self.rate, self._name = network, rate, name
        self._mean, self._square = np.zeros_like(network.weights), np.zeros_like(network.weights)
        self._steps = 0

    def ascend(self, gradient: Floats) -> None:
        if not math.isfinite(gradient @ gradient):
            raise DivergenceError(f"training diverged: the {self._name}'s gradient is not finite; lower the rates")
        self._steps += 1
        self._mean += (1 - self.MEAN_DECAY) * (gradient - self._mean) + self.FLOOR
        self._square += (1 - self.SQUARE_DECAY) * (gradient * gradient - self._square) + self.FLOOR
        unbias = math.sqrt(1 - self.SQUARE_DECAY**self._steps) / (1 - self.MEAN_DECAY**self._steps)
        self._network.weights += self.rate * unbias * self._mean / (np.sqrt(self._square) + self.EPSILON)
