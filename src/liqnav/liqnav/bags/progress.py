"""A progress bar for work that is often over at once."""

import sys
from typing import NoReturn

from tqdm import tqdm

from liqnav_core.progress import LOG_INTERVAL


def bar_if_slow(label: str, total: float | None, unit: str, shown: bool = True) -> "tqdm[NoReturn]":
    delay, interval = (0.5, 0.2) if sys.stderr.isatty() else (LOG_INTERVAL, LOG_INTERVAL)
    return tqdm(
        desc=label, total=total, unit=unit, delay=delay, mininterval=interval, dynamic_ncols=True, disable=not shown
    )
