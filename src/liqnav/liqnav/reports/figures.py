"""Saves figures that hold users' own text."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure


def save_figure(figure: Figure, path: Path, dpi: int = 110) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name may be in a script that the font lacks
        figure.savefig(path, dpi=dpi, format="png")
