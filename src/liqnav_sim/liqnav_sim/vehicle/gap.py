"""The reality gap that simulated vehicles fly across."""

from pathlib import Path

from liqnav_core.gap import Gap
from liqnav_core.settings import load_settings

DEFAULT_GAP = Path(__file__).parents[1] / "config" / "gap.yaml"
ROUGH_GAP = DEFAULT_GAP.with_name("gap_rough.yaml")


def load_gap(path: Path = DEFAULT_GAP) -> Gap:
    """In all that the file leaves out, the vehicle is as its airframe says."""
    return load_settings(Gap, path)


def named_gap(name: str) -> Gap:
    """`none`, `default`, or a file."""
    if name == "none":
        return Gap()
    return load_gap() if name == "default" else load_gap(Path(name).expanduser())
