"""The same networks and labels as `Cloner`, learned in minutes on a CPU. docs/training.md lists the departures."""

import numpy as np
import torch
from torch import Tensor, nn

from liqnav_core.geometry import Floats
from liqnav_policy.learn.augmentation import recoloured
from liqnav_policy.learn.cloner import Cloner, Device, Weights, Windows
from liqnav_policy.learn.muon import Muon
from liqnav_policy.learn.precision import QUICKEST, quickest_precision
from liqnav_policy.paper_models import Model

MUON_RATE, HEAD_RATE, WEIGHT_DECAY, LONGEST_GRADIENT = 0.015, 1e-2, 0.02, 1.0
BIAS_RATE = 3e-4  # at the head's rate, half of a convolution's filters die
SIZE_COST = 0.05  # of the dense layer's outputs past ±1; with no normalisation they would grow and saturate the head
MOTOR_REACH = 3.5  # units of a command, for a motor neuron at its limit


class QuickCloner(Cloner):
    """`units` [4] are the commands' usual sizes. It learns in those, so that a gentle axis counts as much as any."""

    def __init__(
        self, model: Model, seed: int, encoder: Weights, units: Floats, device: Device = "auto", threads: int = 1
    ) -> None:
        super().__init__(model, seed, encoder, device, threads)
        network, self._units = self.network, torch.tensor(units, dtype=torch.float32)
        if model.liquid:  # from a random readout, two axes can settle on one motor neuron
            network.head.get_parameter("readout.weight").data.copy_(MOTOR_REACH * torch.eye(4))
        network.encoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        front = [*network.encoder.parameters(), *network.dense.parameters()]
        matrices, biases = ([each for each in front if (each.dim() > 1) == wanted] for wanted in (True, False))
        head = [each for each in network.head.parameters() if each.requires_grad]
        self._optimisers = {
            "filters": (Muon(matrices, WEIGHT_DECAY, QUICKEST), MUON_RATE),
            "biases": (torch.optim.Adam(biases, betas=(0.9, 0.99), fused=True), BIAS_RATE),
            "head": (torch.optim.Adam(head, betas=(0.9, 0.99), fused=True), HEAD_RATE),
        }

    def _descend(self, share: float) -> None:
        nn.utils.clip_grad_norm_(self.network.parameters(), LONGEST_GRADIENT)
        super()._descend(share)

    def _loss(self, part: Windows) -> Tensor:
        # Large commands count for more, or doubt about when to turn would give half a turn, which is too slow.
        # The error stays squared: with an absolute one it stops just short of turning, and stays there.
        sizes = np.linalg.norm(part.commands / self._units.numpy(), axis=2, keepdims=True)
        part = part._replace(real=part.real * (1 + 2 * sizes) / 4)
        if not self.network.training:
            return super()._loss(part)
        outputs: list[Tensor] = []
        with self.network.dense[0].register_forward_hook(lambda _, __, output: outputs.append(output)):
            error = super()._loss(part._replace(inputs=recoloured(part.inputs)))
        return error + SIZE_COST * (outputs[0].abs() - 1).relu().square().mean(2).sum()

    def _features(self, frames: Tensor) -> Tensor:
        encoder, precision = self.network.encoder, QUICKEST if self.device == "cpu" else torch.float32
        mean, deviation = (encoder.get_buffer(name).flatten().repeat(frames.shape[3]) for name in ("mean", "deviation"))
        # Whole rows at once: torch is slow to broadcast over three channels.
        rows = frames.flatten(0, 1).flatten(2).to(precision)
        rows.sub_((255 * mean).to(precision)).div_((255 * deviation).to(precision))
        with quickest_precision():
            features = encoder.get_submodule("convolutions")(rows.unflatten(2, (-1, 3)).permute(0, 3, 1, 2))
        return features.flatten(1).float().unflatten(0, frames.shape[:2])
