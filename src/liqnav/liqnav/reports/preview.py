"""One picture that shows whether a scene is upright, the right size, and open enough to fly."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from liqnav.reports.figures import save_figure
from liqnav.reports.overhead import distant_view, overhead
from liqnav.reports.place_marks import mark_places
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Floats, Pose
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.scenes.free_space import CRUISE_HEIGHT, FreeSpace
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.scenes.solids import VOXEL
from liqnav_sim.splats.cloud import Splats

BORDER = 2.0  # m around the open area
PLAN_TOP = 1.9  # m above the floor
PERSON = 1.75  # m


def write_preview(path: Path, scene: Scene, space: FreeSpace | None, notes: Sequence[str]) -> None:
    """`space` is None for a scene that has no room to fly."""
    scan = scene.splats.select(slice(-len(scene.sky) if scene.sky else None))
    scan = replace(scan, sh_rest=scan.sh_rest[:, :0])
    if space:
        low, high = space.region_points.min(0), space.region_points.max(0)
        centre, half = np.append((low + high) / 2, space.floor), float((high - low).max()) / 2 + BORDER
        spot = space.most_open_point()
    else:
        low, high = np.quantile(scan.means.astype(float), (0.03, 0.97), axis=0)
        floor = scene.solids.floor if math.isfinite(scene.solids.floor) else low[2]
        centre, half = np.append((low + high)[:2] / 2, floor), max(0.7 * float((high - low).max()), 0.01)
        spot = (low + high) / 2

    figure = Figure(figsize=(13, 8.2), layout="constrained")
    axes = figure.subplot_mosaic("PPSS;PP01;PP23", height_ratios=(1.4, 1, 1))
    _draw_plan(axes["P"], scan, space, centre, half)
    axes["P"].plot(*spot[:2], "o", color="white", markeredgecolor="black", markersize=9)
    mark_places(axes["P"], scene.places if space else ())
    _draw_side(axes["S"], scan, np.array([centre[0], spot[1], centre[2]]), half, spot[0])
    renderer = CpuRenderer(scene.packed)
    for quarter, facing in enumerate(("+x", "+y", "-x", "-y")):
        look = axes[str(quarter)]
        look.imshow(renderer.render(POLICY_CAMERA.scaled(2), Pose.level(spot, quarter * math.pi / 2)).rgb)
        look.set(title=f"from the dot, toward {facing}", xticks=[], yticks=[])
    figure.suptitle(scene.name, parse_math=False, weight="bold")
    figure.supxlabel("\n".join(textwrap.fill(note, 160) for note in notes), size="medium", parse_math=False)
    save_figure(figure, path)


def _draw_plan(axes: Axes, scan: Splats, space: FreeSpace | None, centre: Floats, half: float) -> None:
    extent = (centre[0] - half, centre[0] + half, centre[1] - half, centre[1] + half)
    axes.imshow(overhead(scan, centre, half, centre[2] + PLAN_TOP if space else np.inf), extent=extent)
    if space:
        first = space.region_points.min(0) - VOXEL * (np.argwhere(space.region).min(0) + 1)
        region = np.pad(space.region, 1)
        x, y = (start + VOXEL * np.arange(count) for start, count in zip(first, region.shape, strict=True))
        axes.contour(x, y, region.T, [0.5], colors="lime", linewidths=1.5)
    title = f"from above; green bounds the {space.area:.0f} m² that can be flown" if space else "from above"
    axes.set(title=title, xlim=extent[:2], ylim=extent[2:], xlabel="x (m)", ylabel="y (m)")


def _draw_side(axes: Axes, scan: Splats, centre: Floats, half: float, person_at: float) -> None:
    """The scene cut through at `centre`, looking along +y."""
    rise = 0.4 * half
    middle = centre + np.array([0, 0, min(0.6 * rise, 2 * CRUISE_HEIGHT)])
    shown = (scan.means[:, 1] > centre[1]) & (np.abs(scan.means - middle) < (half + 1, 2 * half, rise + 1)).all(1)
    extent = (middle[0] - half, middle[0] + half, middle[2] - rise, middle[2] + rise)
    axes.imshow(distant_view(scan.select(shown), Pose.level(middle, math.pi / 2), half, rise), extent=extent)
    axes.axhline(centre[2], color="lime", linewidth=1)
    axes.plot([person_at] * 2, [centre[2], centre[2] + PERSON], color="darkorange", linewidth=4, solid_capstyle="butt")
    title = f"cut through the dot; the bar is a person of {PERSON} m"
    axes.set(title=title, xlim=extent[:2], ylim=extent[2:], xlabel="x (m)", ylabel="z (m)")
