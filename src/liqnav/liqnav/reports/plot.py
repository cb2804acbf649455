"""A flight seen from above, over the scene with its ceiling lifted off."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from liqnav.flight import FlightLog
from liqnav.reports.figures import save_figure
from liqnav.reports.legs import shown_legs
from liqnav.reports.overhead import overhead
from liqnav_sim.scenes.solids import VOXEL
from liqnav_sim.scenes.targets import TARGET_RADIUS
from liqnav_sim.world import World

BORDER = 2.5  # m around the flight
HEADROOM = 0.4  # m above the flight that stay in the picture


def write_plot(path: Path, world: World, log: FlightLog) -> None:
    scene, episode, legs = world.scene, log.episode, shown_legs(world, log)
    goals, routes = (
        [leg.goal for leg in legs if leg.goal is not None],
        [leg.route for leg in legs if leg.route is not None],
    )
    points = np.vstack([log.positions, *(item.position for item in episode.waypoints), *goals, *routes])
    low, high = points.min(0), points.max(0)
    centre, half = (low + high)[:2] / 2, float((high - low)[:2].max()) / 2 + BORDER
    extent = (centre[0] - half, centre[0] + half, centre[1] - half, centre[1] + half)

    figure = Figure(figsize=(7, 7.4), layout="constrained")
    axes = figure.subplots()
    axes.set_facecolor("white")
    ground = overhead(
        scene.splats, np.append(centre, max(scene.solids.floor, low[2] - BORDER)), half, high[2] + HEADROOM
    )
    axes.imshow(ground, extent=extent, alpha=0.6)
    solids = scene.solids.solids
    at_height = (solids[:, 2] > low[2] - VOXEL) & (solids[:, 2] < high[2] + VOXEL)
    nearby = solids[at_height & (np.abs(solids[:, :2] - centre) < half).all(1)]
    axes.plot(*np.unique(nearby[:, :2], axis=0).T, "s", color="0.2", markersize=1.5, label="solid at flight height")
    for number, route in enumerate(routes):
        axes.plot(*route[:, :2].T, color="dodgerblue", linewidth=3.5, alpha=0.7, label=None if number else "plan")
    axes.plot(*log.positions[:, :2].T, color="black", linewidth=2, label="path")
    axes.plot(*log.positions[0, :2], "o", color="white", markeredgecolor="black", markersize=9, label="start")
    if np.abs(log.estimates[:, :3] - log.positions).max() > 0.01:
        axes.plot(*log.estimates[:, :2].T, "--", color="darkviolet", linewidth=1.2, label="odometry")
    if goals:
        axes.plot(
            *np.array(goals)[:, :2].T, "*", color="limegreen", markeredgecolor="black", markersize=16, label="goal"
        )
    for number, item in enumerate(episode.waypoints, 1):
        x, y = item.position[:2]
        axes.add_patch(Circle((x, y), TARGET_RADIUS, facecolor=item.colour, edgecolor="white", zorder=3))
        if len(episode.waypoints) <= 20 or number % 10 == 0:
            axes.annotate(str(number), (x, y), (7, 7), textcoords="offset points", weight="bold")
    if episode.failed:
        axes.plot(*log.positions[-1, :2], "X", color="darkorange", markersize=12, label="failed")
    axes.set(xlim=extent[:2], ylim=extent[2:], xlabel="x (m)", ylabel="y (m)")
    title = f"{Path(scene.name).name}: {log.describe()}"
    axes.set_title(title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    save_figure(figure, path, dpi=120)
