"""One line of the preflight check."""

from typing import NamedTuple


class Finding(NamedTuple):
    name: str
    detail: str
    remedy: str = ""  # what to change; empty if nothing
    checked: bool = True

    @classmethod
    def unchecked(cls, name: str, why: str) -> "Finding":
        return cls(name, why, checked=False)
