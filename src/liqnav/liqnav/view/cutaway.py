"""A scene's splats in horizontal layers, with a slider that hides the upper ones."""

import math

import numpy as np
import viser

from liqnav.view.gaussians import add_splats
from liqnav_sim.splats.cloud import Splats

MAX_LAYERS = 32


def add_cutaway(
    server: viser.ViserServer, name: str, splats: Splats, floor: float, height: float
) -> "viser.GuiSliderHandle[float]":
    """The slider is in metres above the floor, and its maximum shows everything. Moving it sends no splats again."""
    decade = 10.0 ** math.floor(math.log10(height / MAX_LAYERS))
    step = next(decade * times for times in (1, 2, 5, 10, 20) if decade * times * MAX_LAYERS >= height)
    count = math.ceil(height / step)
    levels = np.ceil((splats.means[:, 2] - floor) / step).clip(1, count).astype(int)
    layers = {n: add_splats(server, f"{name}/{n}", splats.select(levels == n)) for n in np.unique(levels).tolist()}
    highest = round(count * step, 9)
    slider = server.gui.add_slider(
        "Cut at (m)", step, highest, step, highest, marks=(), hint="Hides what is higher than this above the floor"
    )

    @slider.on_update
    async def _(_: object) -> None:  # viser keeps coroutines in order, and runs plain callbacks on many threads
        for level, layer in layers.items():
            layer.visible = level <= round(slider.value / step)

    return slider
