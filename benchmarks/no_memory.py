"""Trains the ball recipe with two dense layers in its CfC's place:  python benchmarks/no_memory.py FILE.onnx

`policy_bars.py --policy FILE.onnx` then shows what the CfC's memory is worth.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn

from liqnav.training.balls.recipe import load_recipe
from liqnav.training.balls.run import Training
from liqnav_policy.learn import networks

UNITS = 64


class DenseHead(nn.Module):
    """Like the CfC it has no biases, so that it holds still with nothing in view. Its state is never read."""

    state_size = 1

    def __init__(self, width: int, _seed: int, _longest_dt: float, sensory: nn.Module, limits: list[float]) -> None:
        super().__init__()
        layers = [nn.Linear(*sides, bias=False) for sides in ((width, UNITS), (UNITS, UNITS), (UNITS, len(limits)))]
        self.layers = nn.Sequential(sensory, *(part for layer in layers for part in (layer, nn.Tanh())))
        self.command_limits = nn.Buffer(torch.tensor(limits))

    def forward(self, features: Tensor, dts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.layers(features) * self.command_limits, state + 0 * dts[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    vars(networks)["CfcHead"] = DenseHead
    Training(load_recipe(), arguments.out, arguments.threads).run("python benchmarks/no_memory.py")
