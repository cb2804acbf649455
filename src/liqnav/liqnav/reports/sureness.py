"""A plan of where a places policy knows its pose."""

import math
from pathlib import Path

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from liqnav.reports.figures import save_figure
from liqnav.reports.overhead import overhead
from liqnav.reports.place_marks import mark_places
from liqnav.training.places.survey import HEADINGS, Survey
from liqnav_sim.scenes.scene import Scene

BORDER, CUT = 1.0, 1.9  # m around what was surveyed, and above the floor
SURE, UNSURE = "#2c7bb6", "#ff5a1f"


def write_sureness(path: Path, scene: Scene, survey: Survey) -> None:
    low, high = survey.points[:, :2].min(0) - BORDER, survey.points[:, :2].max(0) + BORDER
    (x, y), half, floor = (low + high) / 2, float((high - low).max()) / 2, scene.free_space.floor
    shape = float(np.clip((high - low)[1] / (high - low)[0], 0.4, 1.3))
    figure = Figure(figsize=(10, 1.2 + 9 * shape), layout="constrained")
    axes = figure.subplots()
    ground = overhead(scene.splats, np.array([x, y, floor]), half, floor + CUT)
    axes.imshow(ground, extent=(x - half, x + half, y - half, y + half))
    step, middles = 360 / HEADINGS, survey.cell * np.round(survey.points[:, :2] / survey.cell)
    for chosen, colour, alpha in ((survey.is_sure, SURE, 0.45), (~survey.is_sure, UNSURE, 0.95)):
        wedges = [
            Wedge(middles[row], 0.45 * survey.cell, (heading - 0.5) * step, (heading + 0.5) * step)
            for row, heading in np.argwhere(chosen)
        ]
        axes.add_collection(PatchCollection(wedges, facecolor=colour, alpha=alpha, linewidth=0))
    mark_places(axes, scene.places)
    share = math.floor(100 * survey.is_sure.mean())
    title = f"Sure and right in {share}% of views. Each orange slice looks towards something to film again"
    axes.set(title=title, xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x (m)", ylabel="y (m)")
    save_figure(figure, path)
