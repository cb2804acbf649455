"""Progress bars on standard error."""

import sys
from typing import NoReturn

from tqdm import tqdm

LOG_INTERVAL = 10.0  # s between lines when standard error is a file


def progress_bar(label: str, total: int, unit: str, done: int = 0) -> "tqdm[NoReturn]":
    interval = 0.2 if sys.stderr.isatty() else LOG_INTERVAL
    return tqdm(desc=label, total=total, unit=unit, initial=done, mininterval=interval, dynamic_ncols=True)
