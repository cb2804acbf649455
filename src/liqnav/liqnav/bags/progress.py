"""A progress bar for work that is usually over at once."""

import sys
from typing import NoReturn

from tqdm import tqdm

from liqnav.progress import LOG_INTERVAL


def bar_if_slow(label: str, total: float | None, unit: str) -> "tqdm[NoReturn]":
    delay, interval = (0.5, 0.2) if sys.stderr.isatty() else (LOG_INTERVAL, LOG_INTERVAL)
    return tqdm(
        desc=label, total=total, unit=unit, unit_scale=True, delay=delay, mininterval=interval, dynamic_ncols=True
    )
