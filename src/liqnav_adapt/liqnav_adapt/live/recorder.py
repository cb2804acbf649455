"""Joins telemetry blocks into stretches. A lost block, a missed tick or a restart ends a stretch."""

import itertools
import threading
from collections import deque
from collections.abc import Sequence

import numpy as np

from liqnav_adapt.link.messages import Block
from liqnav_adapt.sysid.gap_fit import MIN_TICKS
from liqnav_adapt.telemetry import SETTLE_TICKS, Telemetry

KEPT_BLOCKS = 8000  # about six minutes
UNUSABLE_TICKS = SETTLE_TICKS + 1  # of each stretch


def _follows(block: Block, before: Block) -> bool:
    return block.boot == before.boot and block.telemetry.ticks[0] == before.telemetry.ticks[-1] + 1


def _joined(parts: Sequence[Telemetry]) -> Telemetry:
    return Telemetry(*map(np.concatenate, zip(*parts, strict=True)))


class Recorder:
    """One thread may add while another takes."""

    def __init__(self) -> None:
        self.usable_transitions = self.holes = 0  # since the start
        self._blocks: deque[Block] = deque(maxlen=KEPT_BLOCKS)
        self._last: Block | None = None
        self._unbroken_ticks = 0
        self._lock = threading.Lock()

    def add(self, block: Block) -> None:
        ticks, last = block.telemetry.ticks, self._last
        if last and (block.boot, ticks[0]) == (last.boot, last.telemetry.ticks[0]):
            return  # the line repeated a whole frame
        if last and not _follows(block, last):
            self._unbroken_ticks, self.holes = 0, self.holes + 1
        self._unbroken_ticks += len(ticks)
        self.usable_transitions += min(max(self._unbroken_ticks - UNUSABLE_TICKS, 0), len(ticks))
        self._last = block
        with self._lock:
            self._blocks.append(block)

    def clear(self) -> None:
        with self._lock:
            self._blocks.clear()

    def take(self, transitions: int, exploring: bool, version: int | None = None) -> Telemetry | None:
        """The newest stretches that are long enough to fit a plant to, once they hold so many transitions.

        With a `version`, only that graph's count. Ticks are numbered afresh with a hole after each stretch,
        since the count starts again when a device does.
        """
        with self._lock:
            blocks = [
                block for block in self._blocks if block.exploring == exploring and version in (None, block.version)
            ]
        cuts = [0, *(i for i in range(1, len(blocks)) if not _follows(blocks[i], blocks[i - 1])), len(blocks)]
        taken: list[Telemetry] = []
        for start, end in reversed(list(itertools.pairwise(cuts))):
            parts = [block.telemetry for block in blocks[start:end]]
            length = min(sum(len(part.ticks) for part in parts), max(transitions + UNUSABLE_TICKS, MIN_TICKS))
            if length >= MIN_TICKS:
                taken.insert(0, Telemetry._make(values[-length:] for values in _joined(parts)))
                transitions -= length - UNUSABLE_TICKS
            if transitions <= 0:
                holes_so_far = np.repeat(np.arange(len(taken)), [len(stretch.ticks) for stretch in taken])
                return _joined(taken)._replace(ticks=np.arange(len(holes_so_far)) + holes_so_far)
        return None
