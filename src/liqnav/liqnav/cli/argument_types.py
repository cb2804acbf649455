"""Parsers for the values of options."""

import argparse
from collections.abc import Callable
from pathlib import Path


def path(text: str) -> Path:
    return Path(text).expanduser()


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= float(text) <= high:
            raise argparse.ArgumentTypeError(f"must be a whole number from {low} to {high}, not {text!r}")
        return int(text)

    return parse


count, seed, baud = whole_number(1, 1_000_000), whole_number(0, 2**32 - 1), whole_number(9600, 921_600)


def share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be above 0 and at most 1, not {text!r}")
    return float(text)


def probability(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, not {text!r}")
    return float(text)
