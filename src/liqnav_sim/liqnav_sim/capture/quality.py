"""How well a trained splat predicts the photos that it never saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from liqnav_core.geometry import Pixels
from liqnav_sim.capture.survey import View
from liqnav_sim.render.cpu import CpuRenderer
from liqnav_sim.splats.cloud import Splats

SHEET_WIDTH, SHEET_ROWS = 640, 6


@dataclass(frozen=True, eq=False)
class Prediction:
    view: View
    plain: Pixels
    exposed: Pixels  # as the photo's own exposure would show it

    def psnr(self, picture: Pixels) -> float:
        shown = ... if self.view.masked is None or self.view.masked.all() else ~self.view.masked
        return psnr(picture[shown], self.view.rgb[shown])


def predictions(splats: Splats, views: Sequence[View], threads: int | None = None) -> list[Prediction]:
    # A dimmed copy keeps the highlights that a darker photo shows, and that the plain picture clips.
    dimming = min(1.0, *(float(view.gain.min()) for view in views))
    dimmed = replace(splats, colours=dimming * splats.colours, sh_rest=dimming * splats.sh_rest)
    plain, dim = CpuRenderer(splats, threads), CpuRenderer(dimmed, threads)
    predicted = []
    for view in views:
        exposed = (dim.render(view.camera, view.pose).rgb * (view.gain / dimming)).clip(0, 255).round()
        predicted.append(Prediction(view, plain.render(view.camera, view.pose).rgb, exposed.astype(np.uint8)))
    return predicted


def psnr(picture: Pixels, photo: Pixels) -> float:
    return 10 * math.log10(255**2 / max(float(np.mean((picture.astype(np.float32) - photo) ** 2)), 1e-9))


def contact_sheet(predicted: Sequence[Prediction]) -> Pixels:
    """Photos on the left, and the splat's pictures on the right."""
    rows = []
    for item in predicted[:: math.ceil(len(predicted) / SHEET_ROWS)]:
        size = (2 * SHEET_WIDTH, max(1, SHEET_WIDTH * item.view.camera.height // item.view.camera.width))
        rows.append(cv2.resize(np.hstack([item.view.rgb, item.exposed]), size, interpolation=cv2.INTER_AREA))
    return np.vstack(rows)
