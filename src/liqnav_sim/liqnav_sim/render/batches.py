"""Pictures for many vehicles and cameras, in as few calls as a renderer needs."""

from collections.abc import Sequence
from typing import NamedTuple

from liqnav_core.camera import Camera
from liqnav_sim.render.cpu import View
from liqnav_sim.render.frame import Frame
from liqnav_sim.render.interface import Renderer


class Exposure(NamedTuple):
    camera: Camera
    colour: bool
    view: View


def draw_all(renderer: Renderer, exposures: Sequence[Exposure]) -> list[Frame]:
    batches: dict[tuple[Camera, bool], list[int]] = {}
    for number, (camera, colour, _) in enumerate(exposures):
        batches.setdefault((camera, colour), []).append(number)
    frames: dict[int, Frame] = {}
    for (camera, colour), numbers in batches.items():
        drawn = renderer.render_views(camera, [exposures[number].view for number in numbers], colour)
        frames.update(zip(numbers, drawn, strict=True))
    return [frames[number] for number in range(len(exposures))]
