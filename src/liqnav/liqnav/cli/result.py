"""What a subcommand hands back."""

from typing import Any, NamedTuple


class Result(NamedTuple):
    data: dict[str, Any]  # printed with --json
    text: str  # printed without
    status: int = 0
