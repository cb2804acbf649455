"""Parsers for the values of options, and for a command's actions."""

import argparse
import keyword
from collections.abc import Callable
from pathlib import Path

JSON_HELP = "print one JSON object"
POLICY_HELP = "an ONNX policy file, Python that sets POLICY, goto or paper (default: the task's shipped one)"

Add = Callable[..., object]  # the add_argument of a parser or a group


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


def number(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= float(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:g} to {high:g}, not {text!r}")
        return float(text)

    return number


def port_option(add: Add, dest: str = "port") -> None:
    meaning = "of the view on 127.0.0.1, or 0 for any (default: the first free one from 8080)"
    add("--port", dest=dest, type=whole_number(0, 65535), metavar="N", help=meaning)


def add_actions(
    parser: argparse.ArgumentParser, package: str, *actions: tuple[str, str, Callable[[argparse.ArgumentParser], None]]
) -> None:
    """A command's actions: each one's name, summary and options. It runs the package's module of its name."""
    parsers = parser.add_subparsers(dest="action", required=True)
    for name, summary, add_options in actions:
        action = parsers.add_parser(name, help=summary, description=summary)
        add_options(action)
        action.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help=JSON_HELP)
        action.set_defaults(module=f"{package}.{name}ing" if keyword.iskeyword(name) else f"{package}.{name}")
