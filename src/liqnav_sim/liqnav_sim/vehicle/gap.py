"""The reality gap that simulated vehicles fly across."""

from pathlib import Path

from liqnav_core.gap import Gap
from liqnav_core.settings import load_settings

DEFAULT_GAP = Path(__file__).parents[1] / "config" / "gap.yaml"


def load_gap(*changes: Path) -> Gap:
    return load_settings(Gap, DEFAULT_GAP, *changes)


def named_gap(name: str) -> Gap:
    """`none`, `default`, or a file that changes keys of the default."""
    if name == "none":
        return Gap()
    return load_gap() if name == "default" else load_gap(Path(name).expanduser())
