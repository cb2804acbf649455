"""A wired CfC over a whole window, several times faster than calling the cell once a step.

The layers run as one wide recurrence, each a step behind the layer that feeds it. A step is then six operations, not
fifty, and at this size the count of operations is the whole cost.
"""

import itertools
from typing import Any

import torch
from ncps.torch import WiredCfCCell
from torch import Tensor
from torch.nn import functional


def unroll(cell: WiredCfCCell, inputs: Tensor, spans: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Motor neurons [T, B, M] and the last state, from inputs [T, B, S], time spans [T, B, 1] and a state [B, N]."""
    sizes, steps, sensors = cell.layer_sizes, len(inputs), inputs.shape[2]
    weights, biases = _joined(cell, sensors)
    last = len(sizes) - 1
    drives = functional.pad(functional.linear(inputs, weights[:, :sensors]), (0, 0, 0, 0, 0, last)) + biases
    spans = torch.cat(
        [functional.pad(spans, (0, 0, 0, 0, lag, last - lag)).expand(-1, -1, size) for lag, size in enumerate(sizes)], 2
    )
    lags = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes)).to(inputs.device)
    recurrent, states, width = weights[:, sensors:].T, [], sum(sizes)
    for step, (drive, span) in enumerate(zip(drives, spans, strict=True)):
        heads, slope, offset = torch.addmm(drive, state, recurrent).split([2 * width, width, width], 1)
        first, second = heads.tanh().chunk(2, 1)
        following = torch.lerp(first, second, torch.addcmul(offset, slope, span).sigmoid())
        state = following if last <= step < steps else following.where((lags <= step) & (step < steps + lags), state)
        states.append(state)
    return torch.stack(states[last:])[..., -sizes[-1] :], state


def layers(cell: WiredCfCCell) -> list[Any]:
    return [getattr(cell, f"layer_{index}") for index in range(cell.num_layers)]


def _joined(cell: WiredCfCCell, sensors: int) -> tuple[Tensor, Tensor]:
    """Weights [4N, S + N] and biases [4N] of the four heads, over the inputs and then every neuron."""
    edges = [0, *itertools.accumulate([sensors, *cell.layer_sizes])]
    weights, biases = [], []
    for name in ("ff1", "ff2", "time_a", "time_b"):
        for index, layer in enumerate(layers(cell)):
            head = getattr(layer, name)
            wired = head.weight * layer.sparsity_mask if name.startswith("ff") else head.weight
            weights.append(functional.pad(wired, (edges[index], edges[-1] - edges[index + 2])))
            biases.append(torch.zeros_like(wired[:, 0]) if head.bias is None else head.bias)
    return torch.cat(weights), torch.cat(biases)
