"""One row of a rehearsal's table."""

from typing import NamedTuple


class Outcome(NamedTuple):
    ok: bool
    text: str
    figures: dict[str, float]
    log: bytes = b""  # the link's traffic, as a .tlog
