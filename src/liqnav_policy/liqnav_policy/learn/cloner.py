"""Behaviour cloning as the paper does it, behind NumPy arrays: Adam on the unweighted squared error."""

import copy
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_policy.learn.augmentation import augmented
from liqnav_policy.learn.checkpoints import load_checkpoint, save_checkpoint
from liqnav_policy.learn.networks import PaperPolicy, export_network
from liqnav_policy.paper_models import Model

KIND = "behaviour cloning"

Device = Literal["auto", "cpu", "cuda"]
Weights = dict[str, np.ndarray]


class Windows(NamedTuple):
    inputs: np.ndarray  # uint8 frames [T, B, 144, 256, 3], or a frozen encoder's features [T, B, 5]
    dts: Floats  # [T, B, 1]
    commands: Floats  # [T, B, 4]
    real: Floats  # [T, B, 1]: 0 where a short episode is padded


class Cloner:
    """`encoder` holds the pictures' mean and deviation, or the weights of a frozen encoder."""

    def __init__(self, model: Model, seed: int, encoder: Weights, device: Device = "auto", threads: int = 1) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("--device cuda: torch finds no GPU")
        self.device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        self.model, self.network, self.best_loss = model, PaperPolicy(model, frozen="mean" not in encoder), math.inf
        self.network.encoder.load_state_dict(
            self.network.encoder.state_dict() | {k: torch.tensor(v) for k, v in encoder.items()}
        )
        self.network.to(self.device)
        self._best = copy.deepcopy(self.network.state_dict())
        adam = torch.optim.Adam([p for p in self.network.parameters() if p.requires_grad], eps=1e-7)
        self._optimisers: dict[str, tuple[torch.optim.Optimizer, float]] = {"optimiser": (adam, model.learning_rate)}
        self._units = torch.ones(4)

    def learn(self, parts: Iterable[Windows], real_steps: int, share: float, seed: int) -> float:
        """One update, at that share of the learning rate. The batch comes in parts, or pictures would take 10 GB."""
        torch.manual_seed(seed)
        self.network.train()
        self.network.zero_grad()
        total = 0.0
        for part in parts:
            loss = self._loss(part) / real_steps
            loss.backward()
            total += loss.item()
        self._descend(share)
        return total

    @torch.no_grad()
    def validate(self, parts: Iterable[Windows], real_steps: int) -> float:
        """The best weights so far are kept, and are the ones exported."""
        self.network.eval()
        loss = sum(self._loss(part).item() for part in parts) / real_steps
        if loss < self.best_loss:
            self.best_loss, self._best = loss, copy.deepcopy(self.network.state_dict())
        return loss

    def export(self, path: Path, metadata: dict[str, str]) -> None:
        best = PaperPolicy(self.model, frozen="encoder.mean" not in self._best)
        best.load_state_dict(self._best)
        best.head.get_parameter("readout.weight").data *= self._units[:, None]
        best.head.get_parameter("readout.bias").data *= self._units
        export_network(best, path, metadata)

    def save(self, path: Path, notes: dict[str, Any]) -> None:
        states = {name: optimiser.state_dict() for name, (optimiser, _) in self._optimisers.items()}
        states |= {"network": self.network.state_dict(), "best": self._best}
        save_checkpoint(path, KIND, {"notes": notes, "best_loss": self.best_loss, **states})

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.network.load_state_dict(checkpoint["network"])
        for name, (optimiser, _) in self._optimisers.items():
            optimiser.load_state_dict(checkpoint[name])
        self.best_loss, self._best = checkpoint["best_loss"], checkpoint["best"]

    def _descend(self, share: float) -> None:
        for optimiser, rate in self._optimisers.values():
            optimiser.param_groups[0]["lr"] = share * rate
            optimiser.step()

    def _loss(self, part: Windows) -> Tensor:
        inputs, dts, commands, real = (torch.as_tensor(array, device=self.device) for array in part)
        features = self._features(inputs) if inputs.dtype == torch.uint8 else inputs
        errors = self.network.over_window(features, dts) - commands / self._units.to(self.device)
        return (errors.square() * real).mean(2).sum()

    def _features(self, frames: Tensor) -> Tensor:
        images = frames.permute(0, 1, 4, 2, 3).contiguous() / 255
        images = augmented(images) if self.network.training else images
        return self.network.encoder(images.flatten(0, 1)).unflatten(0, images.shape[:2])


def read_cloning_checkpoint(path: Path) -> dict[str, Any]:
    return load_checkpoint(path, KIND)
