"""A scene's places, on a plan of it."""

from collections.abc import Iterable

from matplotlib.axes import Axes

from liqnav_sim.scenes.scene_file import Place


def mark_places(axes: Axes, places: Iterable[Place]) -> None:
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    for place in places:
        axes.plot(place.x, place.y, "D", color="gold", markeredgecolor="black", markersize=8)
        label = axes.annotate(
            place.name, (place.x, place.y), (0, 9), textcoords="offset points", ha="center", bbox=box, parse_math=False
        )
        label.set_in_layout(False)
