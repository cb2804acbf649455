"""The actor and the critic."""

import numpy as np
from scipy.special import expit

from liqnav_adapt.learn.hyperparameters import Hyperparameters
from liqnav_adapt.learn.perceptron import Perceptron, Trace
from liqnav_core.geometry import Floats


class Actor(Perceptron):
    def __init__(
        self, observation_size: int, outputs: int, settings: Hyperparameters, rng: np.random.Generator
    ) -> None:
        super().__init__((observation_size, *settings.actor_layers, outputs), rng, settings.odd_actor)
        self.input_scale = np.array(settings.input_scale or (1,) * observation_size, np.float32)

    def look(self, observation: Floats) -> Trace:
        """The trace ends before the last tanh."""
        return self.trace(observation * self.input_scale)

    def __call__(self, observation: Floats) -> Floats:
        return np.tanh(self.look(observation)[-1])


class Critic(Perceptron):
    """Q times (1 − γ), which lies in [0, 1] when rewards do. A bounded critic ends in a sigmoid."""

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        bounded: bool,
        settings: Hyperparameters,
        rng: np.random.Generator,
    ) -> None:
        super().__init__((observation_size + action_size, *settings.critic_layers, 1), rng)
        scale = (settings.input_scale or (1,) * observation_size) + (settings.action_scale,) * action_size
        self._input_scale, self._actions = np.array(scale, np.float32), slice(observation_size, None)
        self._squash, self._bounded = settings.squash_inputs, bounded

    def _look(self, observation: Floats, action: Floats) -> tuple[Trace, Floats]:
        scaled = np.concatenate((observation, action), axis=1) * self._input_scale
        trace = self.trace(np.arcsinh(scaled) if self._squash else scaled)
        return trace, expit(trace[-1]) if self._bounded else trace[-1]

    def _output_slope(self, value: Floats) -> Floats:
        return value * (1 - value) if self._bounded else np.ones_like(value)

    def __call__(self, observation: Floats, action: Floats) -> Floats:
        return self._look(observation, action)[1]

    def value_and_slope(self, observation: Floats, action: Floats) -> tuple[Floats, Floats]:
        """Q [batch, 1] and dQ/da [batch, actions]."""
        trace, value = self._look(observation, action)
        slope = self.input_gradient(trace, self._output_slope(value), self._actions) * self._input_scale[self._actions]
        return value, slope / np.cosh(trace[0][:, self._actions]) if self._squash else slope

    def gradient_toward(self, wanted: Floats, observation: Floats, action: Floats) -> Floats:
        """Of minus half the mean squared error."""
        trace, value = self._look(observation, action)
        return self.weight_gradient(trace, (wanted - value) * self._output_slope(value) / len(value))
