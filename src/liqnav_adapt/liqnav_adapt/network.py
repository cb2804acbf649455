"""An actor as plain dense layers: the form in which a rate controller flies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from liqnav_adapt.arrays import namespace
from liqnav_adapt.learn.agent import Agent
from liqnav_adapt.learn.rollout import Policy
from liqnav_adapt.loop import steady_observation
from liqnav_core.airframe_id import AirframeId
from liqnav_core.geometry import Floats

Layers = Sequence[tuple[Floats, Floats]]


@dataclass(frozen=True)
class Network:
    layers: tuple[tuple[Floats, Floats], ...]  # weights [inputs, outputs] and biases; tanh follows the last
    hidden_tanh: bool  # else ReLU
    airframe: AirframeId | None = None  # that it was trained for, if that is known

    @classmethod
    def of(cls, agent: Agent, airframe: AirframeId | None = None) -> "Network":
        """A copy, with the input scale folded into the first layer and without SAC's σ."""
        layers = [(weight.copy(), bias.copy()) for weight, bias in agent.actor.layers]
        return cls.of_layers(layers, agent.actor.input_scale, agent.action_size, agent.settings.odd_actor, airframe)

    @classmethod
    def of_layers(
        cls, layers: Layers, input_scale: Floats, outputs: int, hidden_tanh: bool, airframe: AirframeId | None = None
    ) -> "Network":
        (first, first_bias), *middle, (last, last_bias) = layers
        ends = (first * input_scale[:, None], first_bias), (last[:, :outputs], last_bias[:outputs])
        return cls((ends[0], *middle, ends[1]), hidden_tanh, airframe)

    def trimmed(self, trim: Floats) -> "Network":
        """With a trim folded into the first and last biases. [flights, rotors] gives each flight its own."""
        (first, first_bias), *middle, (last, last_bias) = self.layers
        first_bias = (first_bias - steady_observation(trim) @ first).astype(np.float32)
        last_bias = (last_bias + namespace(trim).arctanh(trim)).astype(np.float32)
        return replace(self, layers=((first, first_bias), *middle, (last, last_bias)))

    def __call__(self, values: Floats) -> Floats:
        arrays = namespace(values)
        for weight, bias in self.layers[:-1]:
            values = values @ weight + bias
            values = arrays.tanh(values) if self.hidden_tanh else arrays.maximum(values, 0)
        weight, bias = self.layers[-1]
        return arrays.tanh(values @ weight + bias)

    def start(self) -> Policy:
        return self
