"""Tables that read well in a terminal and as Markdown."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

# Each measure of a rate controller: its heading, its scale and its decimal places.
RATE_COLUMNS = {
    "reward": ("Reward", 1, 3),
    "mae": ("MAE (°/s)", 1, 2),
    "mae_aggressive": ("Aggressive", 1, 1),
    "mae_recorded": ("Recorded", 1, 2),
    "smoothness": ("Sm × 10⁴", 1e4, 2),
    "power": ("Power (W)", 1, 1),
}


def spread(values: Iterable[float], digits: int) -> str:
    """The mean ± the sample's standard deviation."""
    sample = np.array(list(values))
    deviation = f" ± {sample.std(ddof=1):.{digits}f}" if len(sample) > 1 else ""
    return f"{sample.mean():.{digits}f}{deviation}"


def rate_cells(*runs: Mapping[str, float]) -> dict[str, str]:
    """Each measure that the runs hold, with its spread."""
    return {
        heading: spread((run[key] * scale for run in runs), digits)
        for key, (heading, scale, digits) in RATE_COLUMNS.items()
        if key in runs[0]
    }


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    widths = {name: max(len(name), *(len(row.get(name, "")) for row in rows)) for name in rows[0]}
    lines = [{name: name for name in widths}, {name: "-" * width for name, width in widths.items()}, *rows]
    return "\n".join(
        "| " + " | ".join(line.get(name, "").ljust(width) for name, width in widths.items()) + " |" for line in lines
    )
