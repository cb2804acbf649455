"""A capture's plan before its fit: what the photos saw through, and where to film again."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from liqnav.reports.figures import save_figure
from liqnav_sim.capture.gaps import Covered
from liqnav_sim.capture.sight import Sight

KINDS = {"unseen": "#d9d9d9", "seen through": "#ffffff", "can be flown": "#a6dba0", "things at that height": "#404040"}


def write_coverage_plan(path: Path, sight: Sight, covered: Covered, scale_note: str) -> None:
    grid, figure = sight.grid, Figure(figsize=(10, 9), layout="constrained")
    axes, kinds = figure.subplots(), np.select([covered.flyable, covered.walls, covered.seen], [2, 3, 1])
    low = grid.origin[:2] - grid.cell / 2
    high = low + grid.cell * np.array(kinds.shape)
    colours = ListedColormap(list(KINDS.values()))
    axes.imshow(kinds.T, colours, vmin=0, vmax=3, origin="lower", extent=(low[0], high[0], low[1], high[1]))
    places, ways = np.array([(pose.position, pose.rotation[:, 0]) for pose in sight.poses.values()]).transpose(1, 2, 0)
    axes.quiver(*places[:2], *ways[:2], color="tab:blue", width=0.002, scale=30)
    (cameras,) = axes.plot(*places[:2], ".", color="tab:blue", label="photos")
    for number, gap in enumerate(covered.gaps, 1):
        box = {"boxstyle": "circle", "color": "tab:red"}
        axes.text(gap.at[0], gap.at[1], str(number), color="white", ha="center", va="center", weight="bold", bbox=box)
    swatches = [Patch(facecolor=colour, edgecolor="grey", label=name) for name, colour in KINDS.items()]
    axes.legend(handles=[*swatches, cameras], loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(title=f"at flying height: about {covered.area:.0f} m² can be flown", xlabel="x (m)", ylabel="y (m)")
    lines = [scale_note, *(f"{number}: {gap.advice}" for number, gap in enumerate(covered.gaps, 1))]
    figure.supxlabel("\n".join(textwrap.fill(line, 120) for line in lines), size="medium", parse_math=False)
    save_figure(figure, path)
