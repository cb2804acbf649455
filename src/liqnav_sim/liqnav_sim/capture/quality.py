"""How well a trained splat predicts the photos that it never saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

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

    @property
    def exposed(self) -> Pixels:
        """As the photo's own exposure would show it."""
        return np.clip(self.plain * self.view.gain, 0, 255).round().astype(np.uint8)


def predictions(splats: Splats, views: Sequence[View], threads: int | None = None) -> list[Prediction]:
    renderer = CpuRenderer(splats, threads)
    return [Prediction(view, renderer.render(view.camera, view.pose).rgb) for view in views]


def psnr(picture: Pixels, photo: Pixels) -> float:
    return 10 * math.log10(255**2 / max(float(np.mean((picture.astype(np.float32) - photo) ** 2)), 1e-9))


def contact_sheet(predicted: Sequence[Prediction]) -> Pixels:
    """Photos on the left, and the splat's pictures on the right."""
    rows = []
    for item in predicted[:: math.ceil(len(predicted) / SHEET_ROWS)]:
        size = (2 * SHEET_WIDTH, max(1, SHEET_WIDTH * item.view.camera.height // item.view.camera.width))
        rows.append(cv2.resize(np.hstack([item.view.rgb, item.exposed]), size, interpolation=cv2.INTER_AREA))
    return np.vstack(rows)
