"""The policy: a small CNN that finds the target, and the paper's 34-neuron wired CfC that decides what to do."""

import math
from typing import NamedTuple

import torch
from ncps.torch import WiredCfCCell
from ncps.wirings import NCP
from torch import Tensor, nn

from liqnav_core.camera import POLICY_CAMERA

CELL_PIXELS = 16  # of the full-size image
FEATURES = 5
SENSORY_NEURONS = 32
STATE_SIZE = 34
TYPICAL_DISTANCE = 0.6
COMMAND_LIMITS = (0.45, 0.3, 0.35, 0.4)
DT_SCALE = 5.0
MAX_DT = 1.0  # the longest interval in training
POOLING_SHARPNESS = 3.0  # two candidates should give the stronger one, not their average


class Sightings(NamedTuple):
    """What each of the C cells of the picture makes of the target."""

    logits: Tensor  # [B, C + 1]; the last is "nothing here"
    estimates: Tensor  # [B, 4, C]: tangents to the left and up, log of distance over typical, and the logit of red

    def pooled(self) -> Tensor:
        """[B, 4], by a soft argmax."""
        return (self.estimates * torch.softmax(POOLING_SHARPNESS * self.logits[:, None, :-1], 2)).sum(2)

    def features(self) -> Tensor:
        """[B, FEATURES], all zero when no target is seen."""
        seen = 1 - torch.softmax(self.logits, 1)[:, -1:]
        pooled = self.pooled()
        return seen * torch.cat([torch.ones_like(seen), 3 * pooled[:, :3], torch.tanh(pooled[:, 3:] / 2)], 1)


def _convolution(inputs: int, outputs: int, stride: int = 1, dilation: int = 1, norm: bool = True) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=not norm)
    nn.init.kaiming_normal_(convolution.weight)
    return [convolution, nn.BatchNorm2d(outputs) if norm else nn.Identity(), nn.ReLU(inplace=True)]


class Perception(nn.Module):
    cell_tangents: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            # On these two large maps, batch normalisation would take a fifth of the training time.
            *_convolution(3, 16, stride=2, norm=False),
            *_convolution(16, 32, stride=2, norm=False),
            *_convolution(32, 48, stride=2),
            *_convolution(48, 48),
            *_convolution(48, 48, dilation=2),
            nn.Conv2d(48, 5, 1),
        )
        self.nothing = nn.Parameter(torch.tensor([[math.log(40.0)]]))
        camera = POLICY_CAMERA
        left = (camera.cx - torch.arange(CELL_PIXELS / 2, camera.width, CELL_PIXELS)) / camera.fx
        up = (camera.cy - torch.arange(CELL_PIXELS / 2, camera.height, CELL_PIXELS)) / camera.fy
        self.register_buffer("cell_tangents", torch.stack(torch.meshgrid(left, up, indexing="xy")).flatten(1))

    def forward(self, half_size_images: Tensor) -> Sightings:
        """Images are [B, 3, 72, 128], in 0..255."""
        cells = self.convolutions(half_size_images / 64 - 2).flatten(2)
        logits = torch.cat([cells[:, 0], self.nothing.expand(cells.shape[0], 1)], 1)
        return Sightings(logits, torch.cat([self.cell_tangents + 0.1 * cells[:, 1:3], cells[:, 3:]], 1))


class Decision(nn.Module):
    command_limits: Tensor

    def __init__(self) -> None:
        super().__init__()
        wiring = NCP(18, 12, 4, sensory_fanout=6, inter_fanout=4, recurrent_command_synapses=4, motor_fanin=6)
        self.sensory = nn.Sequential(nn.Linear(FEATURES, SENSORY_NEURONS), nn.Tanh())
        # The cell, not ncps's CfC wrapper, which mixes up the δt of different rows in a batch.
        self.cell = WiredCfCCell(SENSORY_NEURONS, wiring)
        # Each motor neuron drives one axis. A learned 4x4 readout can settle with two axes on one neuron, and no climb.
        self.register_buffer("command_limits", torch.tensor(COMMAND_LIMITS))

    def forward(self, features: Tensor, dt: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Commands [B, 4] and the next state, from features [B, FEATURES] and seconds [B, 1]."""
        motor, state = self.cell(self.sensory(features), state, DT_SCALE * dt.clamp(0, MAX_DT))
        return motor * self.command_limits, state


class LiquidPolicy(nn.Module):
    """One step, with the inputs and outputs of the policy file."""

    def __init__(self) -> None:
        super().__init__()
        self.perception = Perception()
        self.decision = Decision()

    def forward(self, image: Tensor, dt: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        half_size = nn.functional.avg_pool2d(image.permute(0, 3, 1, 2).float(), 2)
        return self.decision(self.perception(half_size).features(), dt, state)
