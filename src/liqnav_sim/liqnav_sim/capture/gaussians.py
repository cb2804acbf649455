"""Gaussians as they are trained: one row of unconstrained numbers each, with Adam's moments beside it.

Both fitters use the same Adam. It moves only the Gaussians that show in the picture, so it has no bias correction:
with these two decays, the first step is exactly the rate.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from liqnav_core.geometry import Floats
from liqnav_sim.capture.survey import View
from liqnav_sim.splats.cloud import Splats

# These mirror render/kernel/fit.h, fit_loss.h and fit.c.
MEAN, LOG_SCALE, QUATERNION, LOGIT_OPACITY, COLOUR, REST = (
    slice(3),
    slice(3, 6),
    slice(6, 10),
    10,
    slice(11, 14),
    slice(14, None),
)
PULL, SHOWN, SIGHTS = range(3)
SSIM_SHARE = 0.2
DEPTH_REACH = 0.1  # of a guide's depth. What is further off may be something that the guide missed
FIRST_DECAY, SECOND_DECAY, LEAST_SECOND_MOMENT = 0.1, 0.01, 1e-16


@dataclass(frozen=True, eq=False)
class Gaussians:
    rows: Floats  # [N, 14 + 3K]
    moments: Floats  # [2, N, 14 + 3K]
    tallies: Floats  # [N, 3] since the last refinement

    @classmethod
    def from_splats(cls, splats: Splats) -> "Gaussians":
        parts = [splats.means, np.log(splats.scales), splats.quaternions, logit(splats.opacities), splats.colours]
        rows = np.column_stack([*parts, splats.sh_rest.reshape(len(splats), -1)]).astype(np.float32)
        return cls(rows, np.zeros((2, *rows.shape), np.float32), np.zeros((len(rows), 3), np.float32))

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, chosen: NDArray[np.intp]) -> "Gaussians":
        return Gaussians(self.rows.take(chosen, 0), self.moments.take(chosen, 1), self.tallies.take(chosen, 0))

    def splats(self) -> Splats:
        rows = self.rows
        return Splats(
            rows[:, MEAN].copy(),
            np.exp(rows[:, LOG_SCALE]),
            rows[:, QUATERNION] / np.linalg.norm(rows[:, QUATERNION], axis=1, keepdims=True),
            expit(rows[:, LOGIT_OPACITY]),
            rows[:, COLOUR].copy(),
            rows[:, REST].reshape(len(rows), (rows.shape[1] - REST.start) // 3, 3).copy(),
        )


@dataclass(frozen=True, eq=False)
class Lesson:
    """One step of training.

    With a guide, each Gaussian's share of a pixel lowers the loss by the pixel's weight times how far within
    DEPTH_REACH its centre lies.
    """

    view: View
    background: Floats  # [3]
    lots: Floats  # [N]; Gaussians whose lot is negative sit this step out
    rates: Floats  # for each column
    penalties: Floats  # added to each column's slope
    guide: Floats | None = None  # [2, H, W]: each pixel's weight, and that over the depth that it should have


class Fitter(Protocol):
    name: str

    def load(self, gaussians: Gaussians) -> None: ...

    def learn(self, lesson: Lesson) -> float:
        """Returns the mean loss."""
        ...

    def unload(self) -> Gaussians: ...
