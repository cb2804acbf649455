"""A cloud of 3D Gaussians, in linear units."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import scipy  # its parts load on first use, which a scene from the cache never comes to
from numpy.typing import ArrayLike, NDArray

from liqnav_core.geometry import Floats, quaternion_rotations
from liqnav_sim.splats.harmonics import DEGREE_BY_REST_COUNT, rotate_rest

# Beyond this, squared distances in pixels overflow float32.
MAX_COORDINATE = 1e9


@dataclass(frozen=True, eq=False)
class Splats:
    means: Floats  # [N, 3]
    scales: Floats  # [N, 3] standard deviations
    quaternions: Floats  # [N, 4] unit, as w, x, y, z
    opacities: Floats  # [N] in 0..1
    colours: Floats  # [N, 3] the view-independent part, nominally 0..1
    sh_rest: Floats  # [N, K, 3] harmonics above degree 0; K is 0, 3, 8 or 15

    @classmethod
    def plain(
        cls,
        means: ArrayLike,
        scales: ArrayLike,
        colours: ArrayLike,
        opacities: ArrayLike = 1.0,
        quaternions: ArrayLike = (1.0, 0.0, 0.0, 0.0),
    ) -> "Splats":
        """Gaussians with no view-dependent colour. Every argument is broadcast against `means`."""
        count = len(np.asarray(means))

        def rows(values: ArrayLike, *shape: int) -> Floats:
            return np.broadcast_to(values, (count, *shape)).astype(np.float32)

        return cls(
            rows(means, 3), rows(scales, 3), rows(quaternions, 4), rows(opacities), rows(colours, 3), rows(0.0, 0, 3)
        )

    @classmethod
    def join(cls, parts: Sequence["Splats"]) -> "Splats":
        """One cloud, of the highest SH degree among its parts."""
        most = max(part.sh_rest.shape[1] for part in parts)
        parts = [
            replace(part, sh_rest=np.pad(part.sh_rest, ((0, 0), (0, missing), (0, 0)))) if missing else part
            for part, missing in ((part, most - part.sh_rest.shape[1]) for part in parts)
        ]
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.means)

    @property
    def sh_degree(self) -> int:
        return DEGREE_BY_REST_COUNT[self.sh_rest.shape[1]]

    def select(self, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Splats":
        columns = (getattr(self, f.name) for f in fields(self))
        if isinstance(rows, np.ndarray) and rows.dtype == bool and len(rows) == len(self):
            return Splats(*(column.compress(rows, axis=0) for column in columns))  # several times faster than a mask
        return Splats(*(column[rows] for column in columns))

    def axes(self) -> Floats:
        """[N, 3, 3] whose columns are the principal axes, each one standard deviation long."""
        return quaternion_rotations(self.quaternions) * self.scales[:, None, :]

    def drawable(self) -> NDArray[np.bool_]:
        """Rows whose numbers are all usable. Trainers leave NaN and overflowed rows behind."""
        usable = np.isfinite(self.opacities)
        for values in (self.means, self.scales, self.quaternions, self.colours, self.sh_rest):
            # Most clouds pass as a whole, which needs no copy of them.
            if not -MAX_COORDINATE < values.min(initial=0) <= values.max(initial=0) < MAX_COORDINATE:
                usable &= (np.abs(values) < MAX_COORDINATE).all(axis=tuple(range(1, values.ndim)))
        return usable

    def transformed(self, rotation: Floats, translation: ArrayLike = 0.0, scale: float = 1.0) -> "Splats":
        """The cloud scaled, then rotated or mirrored, then moved. View-dependent colours turn with it."""
        # A Gaussian is symmetric about its centre, so a mirror acts on its shape as the opposite rotation does.
        x, y, z, w = scipy.spatial.transform.Rotation.from_matrix(rotation * np.sign(np.linalg.det(rotation))).as_quat()
        multiply_on_left = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]], np.float32)
        return replace(
            self,
            means=(scale * self.means @ rotation.T + np.asarray(translation)).astype(np.float32),
            scales=self.scales * np.float32(scale),
            quaternions=self.quaternions @ multiply_on_left.T,
            sh_rest=rotate_rest(self.sh_rest, rotation),
        )
