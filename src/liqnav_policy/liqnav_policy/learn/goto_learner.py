"""Teaches the goto policy, on NumPy arrays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from liqnav_core.geometry import Floats
from liqnav_policy.learn.checkpoints import load_checkpoint, save_checkpoint
from liqnav_policy.learn.export import export_policy
from liqnav_policy.learn.goto_network import CAMERA, UNITS, GotoPolicy
from liqnav_policy.learn.muon import Muon

KIND = "goto"
MUON_RATE, ADAM_RATE, WEIGHT_DECAY, WARM_UP = 0.012, 2e-3, 0.02, 0.01
AXIS_WEIGHTS, SMOOTH_BELOW = (1.0, 1.0, 1.5, 0.5), 0.3


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Saturated gates make them, and they are slow. The switch is the whole thread's, so it is put back."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Steps(NamedTuple):
    """What the network met and held, each [..., N, ...]."""

    channels: NDArray[np.float32]
    goal: NDArray[np.float32]
    velocity: NDArray[np.float32]
    last_command: NDArray[np.float32]
    dt: NDArray[np.float32]
    memory: NDArray[np.float32]


class GotoLearner:
    def __init__(self, head: str, speed: float, seed: int, threads: int = 1) -> None:
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        self.network = GotoPolicy(head, speed)
        matrices = [each for each in self.network.parameters() if each.dim() == 2 and min(each.shape) > 16]
        others = [each for each in self.network.parameters() if not any(each is matrix for matrix in matrices)]
        self._optimisers = [Muon(matrices, WEIGHT_DECAY), torch.optim.Adam(others, betas=(0.9, 0.99))]

    @staticmethod
    def blank_memory(count: int) -> NDArray[np.float32]:
        return np.zeros((count, UNITS), np.float32)

    def channels(self, depth: Floats) -> NDArray[np.float32]:
        pooled = torch.as_tensor(depth)
        return self.network.encoder.channels(pooled, ~pooled.isnan()).numpy()

    @torch.no_grad()
    def decide(self, step: Steps) -> tuple[Floats, NDArray[np.float32]]:
        """Commands [N, 4], and the next memory."""
        *inputs, memory = map(torch.as_tensor, step)
        commands, memory = self.network.over([each[None] for each in inputs], memory)
        return self.network.limited(commands[0]).numpy(), memory.numpy()

    @flushing_denormals()
    def learn(self, window: Steps, wanted: Floats, risk: Callable[[Floats], Floats], progress: float) -> float:
        """One update on steps [T, N, ...]. `risk` gives the gradient of a further loss at any commands."""
        *inputs, memory = map(torch.as_tensor, window)
        commands = self.network.over(inputs, memory[0])[0]
        target = self.network.limited(torch.as_tensor(wanted, dtype=torch.float32))
        errors = nn.functional.smooth_l1_loss(commands, target, reduction="none", beta=SMOOTH_BELOW)
        loss = (errors @ torch.tensor(AXIS_WEIGHTS)).mean()
        slope = torch.as_tensor(risk(commands.detach().numpy()), dtype=torch.float32)
        self.network.zero_grad()
        (loss + (commands * slope).sum(2).mean()).backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        share = min(progress / WARM_UP + 0.05, 1, 1.4 * (1 - progress) + 0.01)
        for optimiser, rate in zip(self._optimisers, (MUON_RATE, ADAM_RATE), strict=True):
            optimiser.param_groups[0]["lr"] = share * rate
            optimiser.step()
        return loss.item()

    def save(self, path: Path, notes: dict[str, Any]) -> None:
        optimisers = [each.state_dict() for each in self._optimisers]
        save_checkpoint(path, KIND, {"network": self.network.state_dict(), "optimisers": optimisers, "notes": notes})

    @staticmethod
    def notes_of(path: Path) -> dict[str, Any]:
        return dict(load_checkpoint(path, KIND)["notes"])

    def restore(self, path: Path) -> None:
        stored = load_checkpoint(path, KIND)
        self.network.load_state_dict(stored["network"])
        for optimiser, state in zip(self._optimisers, stored["optimisers"], strict=True):
            optimiser.load_state_dict(state)

    def export(self, path: Path, metadata: dict[str, str]) -> None:
        network = self.network
        export_policy(
            network, path, camera=CAMERA, state_size=network.state_size, limits=network.limits, metadata=metadata
        )
