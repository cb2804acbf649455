"""The path flown so far."""

import numpy as np
import viser

from liqnav_core.geometry import Floats

COLOUR = (255, 215, 0)
SPACING = 0.03  # m
PIECE = 100  # points; only the last piece is sent again, however long the flight


class Trail:
    def __init__(self, server: viser.ViserServer, name: str, start: Floats) -> None:
        self._server, self._name = server, name
        self._points, self._pieces = [start], 0
        self._line: viser.LineSegmentsHandle | None = None

    def extend(self, position: Floats) -> None:
        if np.linalg.norm(position - self._points[-1]) < SPACING:
            return
        self._points.append(position)
        segments = np.stack([self._points[:-1], self._points[1:]], axis=1).astype(np.float32)
        if self._line:
            self._line.points = segments
        else:
            self._line = self._server.scene.add_line_segments(
                f"{self._name}/{self._pieces}", segments, COLOUR, thickness=3, thickness_units="screen"
            )
        if len(self._points) == PIECE:
            self._points, self._pieces, self._line = [position], self._pieces + 1, None
