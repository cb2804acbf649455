"""Writing the binary PLY of the original 3DGS trainer, which every splat tool opens."""

from pathlib import Path

import numpy as np
import scipy

from liqnav_core.files import atomic_output
from liqnav_core.geometry import Floats
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.splats.decoding import ROWS_PER_BATCH
from liqnav_sim.splats.harmonics import BAND_0
from liqnav_sim.splats.ply import COLOUR, POSITION, ROTATION, SCALE

# The file holds logits and logarithms, and many readers refuse infinite ones.
OPACITY_MARGIN = 1e-6
SMALLEST_SCALE = 1e-12


def write_ply(path: Path | str, splats: Splats) -> None:
    rest = [f"f_rest_{index}" for index in range(3 * splats.sh_rest.shape[1])]
    names = [*POSITION, "nx", "ny", "nz", *COLOUR, *rest, "opacity", *SCALE, *ROTATION]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(splats)}"]
    lines += [*(f"property float {name}" for name in names), "end_header", ""]
    with atomic_output(Path(path)) as partial, partial.open("wb") as file:
        file.write("\n".join(lines).encode())
        for start in range(0, len(splats), ROWS_PER_BATCH):
            file.write(_rows(splats.select(slice(start, start + ROWS_PER_BATCH))).astype("<f4").tobytes())


def _rows(splats: Splats) -> Floats:
    return np.column_stack(
        [
            splats.means,
            np.zeros_like(splats.means),  # normals: unused, but some readers count on the columns
            (splats.colours - 0.5) / BAND_0,
            splats.sh_rest.transpose(0, 2, 1).reshape(len(splats), -1),
            scipy.special.logit(np.clip(splats.opacities, OPACITY_MARGIN, 1 - OPACITY_MARGIN)),
            np.log(np.maximum(splats.scales, SMALLEST_SCALE)),
            splats.quaternions,
        ]
    )
