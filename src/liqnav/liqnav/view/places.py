"""A scene's places in the browser, where a click adds or moves one."""

import itertools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import viser

from liqnav.view.clicks import STAND_OFF, clicked_spot, goal_near
from liqnav.view.panel import table
from liqnav.view.stage import ROOT, Stage
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.settings import load_settings, validate
from liqnav_sim.scenes.clearance_grid import distance_grid
from liqnav_sim.scenes.free_space import CRUISE_HEIGHT
from liqnav_sim.scenes.place_edits import write_places
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.scenes.scene_file import Place, SceneFile
from liqnav_sim.tasks.places import check_places
from liqnav_sim.vehicle.airframe import load_airframe

RADIUS, COLOUR = 0.12, (255, 200, 0)
NOTHING, ADD, MOVE = "does nothing", "adds a place", "moves this place"
NONE = "(none)"


class PlaceMarks:
    def __init__(self, server: viser.ViserServer) -> None:
        self._server, self._shown = server, list[viser.SceneNodeHandle]()

    def show(self, places: Sequence[Place]) -> None:
        while self._shown:
            self._shown.pop().remove()
        for number, place in enumerate(places):
            name, above = f"{ROOT}/places/{number}", np.add(place.point, (0, 0, 2 * RADIUS))
            self._shown.append(self._server.scene.add_icosphere(name, RADIUS, COLOUR, position=place.point))
            self._shown.append(
                self._server.scene.add_label(f"{name}-name", place.name, position=above, anchor="bottom-center")
            )


class PlaceEditor:
    """Each change is written to the scene file at once, on top of whatever that holds by then."""

    def __init__(self, server: viser.ViserServer, stage: Stage, scene: Scene, file: Path) -> None:
        self._stage, self._scene, self._file, self._lock = stage, scene, file, threading.Lock()
        self._marks, self._radius = PlaceMarks(server), load_airframe().radius
        with server.gui.add_folder("Places"):
            self.chosen = server.gui.add_dropdown("Place", [NONE])
            self.name = server.gui.add_text("New name", "")
            self.mode = server.gui.add_dropdown("A click", [NOTHING, ADD, MOVE])
            server.gui.add_button("Rename").on_click(lambda _: self.rename())
            server.gui.add_button("Remove").on_click(lambda _: self.remove())
            self._note = server.gui.add_html("")
        self._show(scene.places, "")

        @server.scene.on_click()
        def _(click: viser.SceneClickEvent) -> None:
            self.click(np.array(click.ray_origin), np.array(click.ray_direction))

    def click(self, origin: Floats, direction: Floats) -> None:
        def change(places: list[Place]) -> str:
            scene, index = self._scene, len(places) if mode == ADD else self._index_in(places)
            free = (name for n in itertools.count(1) if (name := f"place-{n}") not in [each.name for each in places])
            name = (self.name.value.strip() or next(free)) if mode == ADD else places[index].name
            height = scene.free_space.floor + CRUISE_HEIGHT if mode == ADD else places[index].z
            spot = clicked_spot(scene, origin, direction, self._stage.cut_height)
            x, y, z = np.round(
                goal_near(distance_grid(scene), spot, direction, height, self._radius + STAND_OFF), 2
            ).tolist()
            places[index : index + 1] = [place := validate(Place, {"name": name, "x": x, "y": y, "z": z}, "the place")]
            check_places(scene, self._radius, [place])
            return place.name

        if (mode := self.mode.value) != NOTHING:
            self._edit(change)

    def rename(self) -> None:
        def change(places: list[Place]) -> str:
            index = self._index_in(places)
            places[index] = validate(Place, places[index].model_dump() | {"name": self.name.value}, "the place")
            return places[index].name

        self._edit(change)

    def remove(self) -> None:
        self._edit(lambda places: places.pop(self._index_in(places)).name)

    def _index_in(self, places: list[Place]) -> int:
        if self.chosen.value not in (names := [place.name for place in places]):
            raise InputError("choose a place first")
        return names.index(self.chosen.value)

    def _edit(self, change: Callable[[list[Place]], str]) -> None:
        with self._lock:
            try:
                stored = load_settings(SceneFile, self._file).places
                name = change(places := list(self._scene.places if stored is None else stored))
                write_places(self._file, places)
            except (InputError, OSError) as error:
                self._note.content = table({"Refused": str(error)})
            else:
                self._show(places, name)
                # Or turning the view could move a place. mypy does not see viser's setters.
                self.name.value, self.mode.value = "", NOTHING  # type: ignore[misc]
                self._note.content = table({"Saved": str(self._file)})

    def _show(self, places: Sequence[Place], chosen: str) -> None:
        self._marks.show(places)
        self.chosen.options = names = [place.name for place in places] or [NONE]
        self.chosen.value = chosen if chosen in names else names[0]  # type: ignore[misc]
