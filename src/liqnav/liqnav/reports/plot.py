"""A flight seen from above, over the scene with its ceiling lifted off."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from liqnav.flight import FlightLog
from liqnav.reports.overhead import overhead
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.scenes.solids import VOXEL
from liqnav_sim.scenes.targets import TARGET_RADIUS

BORDER = 2.5  # m around the flight
HEADROOM = 0.4  # m above the flight that stay in the picture


def write_plot(path: Path, scene: Scene, log: FlightLog) -> None:
    points = np.vstack([log.positions, [item.target.position for item in log.checkpoints]])
    low, high = points.min(0), points.max(0)
    centre, half = (low + high)[:2] / 2, float((high - low)[:2].max()) / 2 + BORDER
    extent = (centre[0] - half, centre[0] + half, centre[1] - half, centre[1] + half)

    figure = Figure(figsize=(7, 7.4), layout="constrained")
    axes = figure.subplots()
    axes.set_facecolor("white")
    ground = overhead(scene.splats, np.append(centre, scene.free_space.floor), half, high[2] + HEADROOM)
    axes.imshow(ground, extent=extent, alpha=0.6)
    solids = scene.free_space.solids
    at_height = (solids[:, 2] > low[2] - VOXEL) & (solids[:, 2] < high[2] + VOXEL)
    nearby = solids[at_height & (np.abs(solids[:, :2] - centre) < half).all(1)]
    axes.plot(*np.unique(nearby[:, :2], axis=0).T, "s", color="0.2", markersize=1.5, label="solid at flight height")
    axes.plot(*log.positions[:, :2].T, color="black", linewidth=2, label="path")
    axes.plot(*log.positions[0, :2], "o", color="white", markeredgecolor="black", markersize=9, label="start")
    for number, item in enumerate(log.checkpoints, 1):
        x, y = item.target.position[:2]
        axes.add_patch(Circle((x, y), TARGET_RADIUS, facecolor=item.target.colour.value, edgecolor="white", zorder=3))
        if len(log.checkpoints) <= 20 or number % 10 == 0:
            axes.annotate(str(number), (x, y), (7, 7), textcoords="offset points", weight="bold")
    if (last := log.checkpoints[-1].outcome).failed:
        axes.plot(*log.positions[-1, :2], "X", color="darkorange", markersize=12, label=last.value.replace("_", " "))
    axes.set(xlim=extent[:2], ylim=extent[2:], xlabel="x (m)", ylabel="y (m)")
    title = f"{Path(scene.name).name}: {log.passed} of {log.length} checkpoints in {log.times[-1]:.0f} s"
    axes.set_title(title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a scene's name may be in a script that the font lacks
        figure.savefig(path, dpi=120, format="png")
