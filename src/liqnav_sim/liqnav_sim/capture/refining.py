"""Densification and pruning: Gaussians move from where they do nothing to where the picture is still wrong."""

import numpy as np
from scipy.special import expit, logit

from liqnav_core.geometry import quaternion_rotations
from liqnav_sim.capture.gaussians import LOG_SCALE, LOGIT_OPACITY, MEAN, PULL, QUATERNION, SHOWN, SIGHTS, Gaussians

FAINTEST = 0.02
LEAST_SHOWN = 0.3  # pixels, over all the photos
MOST_GROWTH = 0.25


def refined(gaussians: Gaussians, wanted: int) -> Gaussians:
    """Prune, then split toward `wanted`. The tallies must cover every training photo, and start again."""
    useful = (gaussians.rows[:, LOGIT_OPACITY] > logit(FAINTEST)) & (gaussians.tallies[:, SHOWN] > LEAST_SHOWN)
    kept = np.flatnonzero(useful & np.isfinite(gaussians.rows).all(1))
    pulls = gaussians.tallies[kept, PULL] / gaussians.tallies[kept, SIGHTS] ** 0.5
    splits = int(np.clip(wanted - len(kept), 0, MOST_GROWTH * len(kept)))
    parents = np.sort(np.argsort(-pulls)[:splits])
    result = gaussians.select(np.concatenate([kept, kept[parents]]))
    result.tallies[:] = 0

    # The two halves lie along the longest axis, and together cover about what their parent did.
    rows, each = result.rows[parents], np.arange(splits)
    longest = rows[:, LOG_SCALE].argmax(1)
    directions = quaternion_rotations(rows[:, QUATERNION] / np.linalg.norm(rows[:, QUATERNION], axis=1, keepdims=True))
    offsets = 0.75 * directions[each, :, longest] * np.exp(rows[:, LOG_SCALE].max(1, keepdims=True))
    rows[:, LOG_SCALE] += np.log(0.92)
    rows[each, LOG_SCALE.start + longest] += np.log(0.66)
    rows[:, LOGIT_OPACITY] = logit(0.8 * expit(rows[:, LOGIT_OPACITY]))
    for half, side in ((parents, 1), (len(kept) + each, -1)):
        result.rows[half] = rows
        result.rows[half, MEAN] += side * offsets
        result.moments[:, half] = 0
    return result
