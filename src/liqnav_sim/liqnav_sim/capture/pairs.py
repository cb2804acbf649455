"""Which photos are worth matching. Trying every pair would grow with the square of their number."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from liqnav_core.geometry import Floats

WORDS = 128
WORD_SAMPLES = 40_000
MOST_ALIKE = 14
NEXT_IN_ORDER = 3


def likely_pairs(descriptors: Sequence[NDArray[np.uint8]]) -> list[tuple[int, int]]:
    """Each photo with those taken just after it, and with those whose SIFT descriptors [N, 128] look most alike."""
    count = len(descriptors)
    if count <= 1.5 * MOST_ALIKE or sum(map(len, descriptors)) < WORDS:
        return list(itertools.combinations(range(count), 2))
    words = _vocabulary(descriptors)
    summaries = np.stack([_vlad(rows.astype(np.float32), words) for rows in descriptors])
    summaries = _unit(summaries - summaries.mean(0))
    likeness = summaries @ summaries.T
    np.fill_diagonal(likeness, -np.inf)
    pairs = {(min(a, b), max(a, b)) for a in range(count) for b in np.argsort(-likeness[a])[:MOST_ALIKE].tolist()}
    return sorted(pairs | {(a, b) for a in range(count) for b in range(a + 1, min(count, a + 1 + NEXT_IN_ORDER))})


def _vocabulary(descriptors: Sequence[NDArray[np.uint8]]) -> Floats:
    """k-means centres."""
    rng, each = np.random.default_rng(0), max(WORDS, WORD_SAMPLES // len(descriptors))
    samples = np.concatenate([rng.permutation(rows)[:each] for rows in descriptors]).astype(np.float32)
    words = rng.permutation(samples)[:WORDS]
    for _ in range(8):
        members = _membership(samples, words)
        words = (members.T @ samples + words) / (members.sum(0)[:, None] + 1)
    return words


def _membership(rows: Floats, words: Floats) -> Floats:
    """[N, WORDS], with a one at each row's nearest word."""
    return np.eye(WORDS, dtype=np.float32)[np.argmax(2 * rows @ words.T - (words**2).sum(1), axis=1)]


def _vlad(rows: Floats, words: Floats) -> Floats:
    """For each word, the direction in which this photo's descriptors differ from it."""
    members = _membership(rows, words)
    return _unit(members.T @ rows - members.sum(0)[:, None] * words).ravel()


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
