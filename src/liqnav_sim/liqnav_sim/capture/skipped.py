"""A few bad items among many are named and left out. More than that is a fault of the whole."""

import logging
from collections.abc import Sequence
from pathlib import Path

from liqnav_core.errors import InputError

MOST_SHARE, MOST_NAMED = 0.25, 10

logger = logging.getLogger(__name__)


def check_skipped(faults: Sequence[str], total: int, source: Path) -> None:
    if len(faults) > MOST_SHARE * total:
        raise InputError(f"{source}: {len(faults)} of its {total} pictures cannot be used; the first: {faults[0]}")


def report_skipped(faults: Sequence[str], total: int, source: Path) -> None:
    check_skipped(faults, total, source)
    for fault in faults[:MOST_NAMED]:
        logger.warning("skipped %s", fault)
    if len(faults) > MOST_NAMED:
        logger.warning("and %d more", len(faults) - MOST_NAMED)
