"""The paper's equation 11: the actor must satisfy the target's critic and the source's at once."""

import numpy as np

from liqnav_core.geometry import Floats

MIN_VALUE = 1e-3  # an unbounded critic can dip below zero, where a product would turn its gradients round


def joint_value(values: Floats, anchor_weight: float) -> tuple[float, Floats]:
    """E[Q_target · Q_anchor^w], and its slope at each value.

    `values` holds the target's batch and then the anchor's. At weight 0 it holds one batch, and this is E[Q].
    """
    if not anchor_weight:
        return float(values.mean()), np.full_like(values, 1 / len(values))
    target, anchor = np.maximum(values, MIN_VALUE).reshape(2, -1, 1)
    product = target * anchor**anchor_weight
    slopes = np.concatenate((product / target, anchor_weight * product / anchor)) / len(product)
    return float(product.mean()), slopes
