"""A wired CfC over a whole window, several times faster than calling the cell once a step.

The layers run as one wide recurrence, each a step behind the layer that feeds it. A step is then five operations, not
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
    lags = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes)).to(inputs.device)
    moments = torch.arange(steps + last, device=inputs.device)[:, None] - lags
    drives = weights[:, :sensors] @ functional.pad(inputs, (0, 0, 0, 0, 0, last)).mT + biases[:, None]
    spans = spans[..., 0][moments.clamp(0, steps - 1)]
    awake = ((moments >= 0) & (moments < steps))[..., None]
    states = _Recurrence.apply(drives, weights[:, sensors:], state.T, spans, awake, last).mT
    return states[last:, :, -sizes[-1] :], states[-1]


class _Recurrence(torch.autograd.Function):
    """Every state [T, N, B]. Written out, its backward pass takes three operations a step.

    Within `edge` steps of either end, some layers have not begun or have finished, and keep their state.
    """

    @staticmethod
    def forward(
        ctx: Any, drives: Tensor, weights: Tensor, state: Tensor, spans: Tensor, awake: Tensor, edge: int
    ) -> Tensor:
        steps, width, batch = spans.shape
        heads, states = drives.clone(memory_format=torch.contiguous_format), state.new_empty(steps + 1, width, batch)
        states[0], rows = state, states.unbind()
        firsts, seconds, slopes, gates = (part.unbind() for part in heads.split(width, 1))
        for step, (whole, both, span) in enumerate(zip(heads, heads[:, : 2 * width], spans, strict=True)):
            whole.addmm_(weights, rows[step])
            both.tanh_()
            torch.lerp(
                firsts[step], seconds[step], gates[step].addcmul_(slopes[step], span).sigmoid_(), out=rows[step + 1]
            )
            if not edge <= step < steps - edge:
                rows[step + 1].copy_(rows[step + 1].where(awake[step], rows[step]))
        ctx.save_for_backward(heads, weights, states, spans, awake)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, of_states: Tensor) -> tuple[Tensor | None, ...]:
        heads, weights, states, spans, awake = ctx.saved_tensors
        first, second, _, gate = heads.chunk(4, 1)
        opening = (second - first) * gate * (1 - gate)
        slopes = [(1 - gate) * (1 - first * first), gate * (1 - second * second), opening * spans, opening]
        of_heads = torch.stack(slopes, 1).mul_(awake[:, None])
        of_drives, asleep, back = of_heads.flatten(1, 2), (~awake).to(heads.dtype), weights.T.contiguous()
        earlier = (torch.zeros_like(states[0]), *of_states.contiguous())
        carried = earlier[-1]
        for step, of_head, of_drive, kept in reversed([*zip(itertools.count(), of_heads, of_drives, asleep)]):
            of_head.mul_(carried)
            carried = torch.addcmul(earlier[step], kept, carried).addmm_(back, of_drive)
        return of_drives, (of_drives @ states[:-1].mT).sum(0), carried, None, None, None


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
