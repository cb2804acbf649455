"""Teaches the places policy, on NumPy arrays."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from liqnav_core.geometry import Floats, Pixels
from liqnav_policy.learn.checkpoints import load_checkpoint, save_checkpoint
from liqnav_policy.learn.export import export_policy
from liqnav_policy.learn.goto_learner import AXIS_WEIGHTS, SMOOTH_BELOW, flushing_denormals
from liqnav_policy.learn.goto_network import UNITS
from liqnav_policy.learn.looks import Looks, restyled
from liqnav_policy.learn.muon import Muon
from liqnav_policy.learn.places_network import SIGHTING, Chart, PlacesPolicy, camera_of
from liqnav_policy.learn.precision import QUICKEST, quickest_precision

KIND = "places"
SEEING_RATES, FLYING_RATES, WEIGHT_DECAY, WARM_UP = (0.12, 8e-3), (0.02, 2e-3), 0.02, 0.02  # Muon's, and Adam's
CELL_SPREAD, HEADING_SHARPNESS = 0.55, 45.0  # of the soft labels
HEIGHT_WEIGHT, LANES_WEIGHT, ARRIVAL_WEIGHT, LOSS_WEIGHT = 5.0, 5.0, 0.4, 0.2
Array = NDArray[np.float32]


class Steps(NamedTuple):
    """What the head met and held, each [..., N, ...]."""

    cues: Array
    dt: Array
    memory: Array


class _Descent:
    def __init__(self, module: nn.Module, rates: tuple[float, float], plain: nn.Module) -> None:
        """Muon for the matrices, but for those of `plain`."""
        self._weights, self._rates, left = list(module.parameters()), rates, set(plain.parameters())
        matrices = [each for each in self._weights if each.dim() > 1 and len(each) > 16 and each not in left]
        others = [each for each in self._weights if each not in set(matrices)]
        self.optimisers = [
            Muon(matrices, WEIGHT_DECAY, QUICKEST, rounds=3),
            torch.optim.Adam(others, betas=(0.9, 0.99), fused=True),
        ]

    def step(self, loss: Tensor, progress: float) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, 2.0)
        share = min(progress / WARM_UP + 0.05, 1, 1.3 * (1 - progress) + 0.005)
        for optimiser, rate in zip(self.optimisers, self._rates, strict=True):
            optimiser.param_groups[0]["lr"] = share * rate
            optimiser.step()
            optimiser.zero_grad()


class PlacesLearner:
    def __init__(self, chart: Sequence[Any], head: str, speed: float, seed: int, threads: int = 1) -> None:
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        self._chart = Chart._make(torch.as_tensor(part) if isinstance(part, np.ndarray) else part for part in chart)
        self.network = network = PlacesPolicy(self._chart, head, speed)
        network.encoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._seeing = _Descent(network.encoder, SEEING_RATES, network.encoder.readout)
        self._flying = _Descent(network.head, FLYING_RATES, network.head["readout"])
        self._generator = torch.Generator()
        self._looks: Looks | None = None

    def reseed(self, rng: np.random.Generator) -> None:
        self._generator.manual_seed(int(rng.integers(2**62)))
        self._looks = None

    @flushing_denormals()
    def learn_to_see(self, pictures: Pixels, poses: Floats, strength: float, progress: float) -> float:
        """One update on pooled pictures. Poses are x, y, z, yaw and the blocked lanes, or NaN for another building."""
        network, truth = self.network, torch.as_tensor(poses, dtype=torch.float32)
        looks = Looks.drawn(len(pictures), strength, self._generator)
        images = restyled(torch.as_tensor(pictures), looks, self._generator)
        with quickest_precision():
            belief = network.encoder.train()(images)
        is_here, truth = ~truth[:, :1].isnan(), truth.nan_to_num()
        apart = torch.cdist(truth[:, :2], network.cells) / (CELL_SPREAD * self._chart.cell)
        cells = torch.cat([(-apart.square() / 2).softmax(1) * is_here, ~is_here], 1)
        facing = torch.stack([truth[:, 3].cos(), truth[:, 3].sin()], 1) @ network.headings.T
        headings = (HEADING_SHARPNESS * facing).softmax(1) * is_here
        misjudged = nn.functional.smooth_l1_loss(network.height(belief), truth[:, 2:3], reduction="none", beta=0.1)
        loss = nn.functional.cross_entropy(belief.cells, cells) + nn.functional.cross_entropy(belief.headings, headings)
        missed = nn.functional.binary_cross_entropy_with_logits(belief.lanes, truth[:, 4:], is_here * 1.0)
        loss += HEIGHT_WEIGHT * (misjudged * is_here).mean() + LANES_WEIGHT * missed
        self._seeing.step(loss, progress)
        return loss.item()

    @torch.no_grad()
    def see(
        self, pictures: Pixels, strength: float, renewed: np.ndarray | None = None, credulity: Floats | None = None
    ) -> Array:
        """Sightings. Each row keeps its look from call to call unless it is `renewed`.

        `credulity` is taken off the logit of being elsewhere, as by a building more alike than any that it has seen.
        """
        fresh = Looks.drawn(len(pictures), strength, self._generator)
        self._looks = (
            fresh if self._looks is None or renewed is None else self._looks.renewed(torch.as_tensor(renewed), fresh)
        )
        images = restyled(torch.as_tensor(pictures), self._looks, self._generator)
        with quickest_precision():
            belief = self.network.encoder.eval()(images * self.network.sees)
        if credulity is not None:
            belief.cells[:, -1] -= torch.as_tensor(credulity)
        return self.network.sighting(belief).numpy()

    @staticmethod
    def blank_state(count: int) -> tuple[Array, Array]:
        """A memory, and a sighting before the first."""
        return np.zeros((count, UNITS), np.float32), np.zeros((count, SIGHTING), np.float32)

    def cues(self, seen: Array, places: np.ndarray, before: Array, last_commands: Floats, dt: Array) -> Array:
        parts = seen, places, before, last_commands.astype(np.float32), dt
        return self.network.cues(*map(torch.as_tensor, parts)).numpy()

    @torch.no_grad()
    def decide(self, step: Steps) -> tuple[Floats, Floats, Array]:
        """Commands [N, 4], how likely it thinks that it has arrived, and the next memory."""
        cues, dt, memory = map(torch.as_tensor, step)
        outputs, memory = self.network.over(cues[None], dt[None], memory)
        return self.network.limited(outputs[0, :, :4]).numpy(), outputs[0, :, 4].sigmoid().numpy(), memory.numpy()

    @flushing_denormals()
    def learn_to_fly(self, window: Steps, wanted: Floats, risk: Callable[[Floats], Floats], progress: float) -> float:
        """One update on steps [T, N, ...]. `wanted` holds a command, arrived and lost; `risk` is as for goto."""
        cues, dts, memory = map(torch.as_tensor, window)
        commands, claims = self.network.over(cues, dts, memory[0])[0].split([4, 2], 2)
        target, truth = torch.as_tensor(wanted, dtype=torch.float32).split([4, 2], 2)
        errors = nn.functional.smooth_l1_loss(
            commands, self.network.limited(target), reduction="none", beta=SMOOTH_BELOW
        )
        # NaN leaves a claim open.
        surprises = nn.functional.binary_cross_entropy_with_logits(
            claims, truth.nan_to_num(), ~truth.isnan() * 1.0, reduction="none"
        )
        loss = (errors @ torch.tensor(AXIS_WEIGHTS) + surprises @ torch.tensor([ARRIVAL_WEIGHT, LOSS_WEIGHT])).mean()
        slope = torch.as_tensor(risk(commands.detach().numpy()), dtype=torch.float32)
        self._flying.step(loss + (commands * slope).sum(2).mean(), progress)
        return loss.item()

    def save(self, path: Path, notes: dict[str, Any], flights: Iterable[Sequence[np.ndarray]]) -> None:
        optimisers = [each.state_dict() for each in (*self._seeing.optimisers, *self._flying.optimisers)]
        save_checkpoint(
            path,
            KIND,
            {
                "network": self.network.state_dict(),
                "optimisers": optimisers,
                "notes": notes,
                "flights": [list(map(torch.as_tensor, each)) for each in flights],
            },
        )

    @staticmethod
    def notes_of(path: Path) -> dict[str, Any]:
        return dict(load_checkpoint(path, KIND)["notes"])

    def restore(self, path: Path) -> list[list[np.ndarray]]:
        """Returns the flights that were saved."""
        stored = load_checkpoint(path, KIND)
        self.network.load_state_dict(stored["network"])
        for optimiser, state in zip(
            (*self._seeing.optimisers, *self._flying.optimisers), stored["optimisers"], strict=True
        ):
            optimiser.load_state_dict(state)
        return [[part.numpy() for part in each] for each in stored["flights"]]

    def take_encoder(self, path: Path) -> None:
        weights = load_checkpoint(path, KIND)["network"]
        own = {name.removeprefix("encoder."): value for name, value in weights.items() if name.startswith("encoder.")}
        self.network.encoder.load_state_dict(own)

    def export(self, path: Path, fov: float, places: Sequence[str], metadata: dict[str, str]) -> None:
        network = self.network
        declared = {"state_size": network.state_size, "limits": network.limits, "places": places, "needs_colour": True}
        export_policy(network, path, camera=camera_of(fov), metadata=metadata, **declared)  # type: ignore[arg-type]
