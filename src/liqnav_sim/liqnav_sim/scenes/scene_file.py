"""The schema of scene.yaml."""

import math
import unicodedata
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats
from liqnav_core.settings import OrEmpty, Settings, Version1
from liqnav_sim.rules import Colour
from liqnav_sim.settings import Coordinate, Point, Rgb

AXES = {
    "+x": (1.0, 0.0, 0.0), "-x": (-1.0, 0.0, 0.0), "+y": (0.0, 1.0, 0.0), "-y": (0.0, -1.0, 0.0),
    "+z": (0.0, 0.0, 1.0), "-z": (0.0, 0.0, -1.0),
}  # fmt: skip
MAX_OBJECTS, MAX_PLACES = 100, 32


def axis_vector(name: str) -> Floats:
    if (vector := AXES.get(name.lower().rjust(2, "+"))) is None:
        raise InputError(f"up must be one of {', '.join(AXES)}, not {name!r}")
    return np.array(vector)


def _named_axis(value: Any) -> Any:
    return axis_vector(value).tolist() if isinstance(value, str) else value


def _unit(vector: tuple[float, ...]) -> tuple[float, ...]:
    if (length := math.hypot(*vector)) == 0:
        raise ValueError("a direction cannot be zero")
    return tuple(part / length for part in vector)


Direction = Annotated[Point, BeforeValidator(_named_axis), AfterValidator(_unit)]


class Sky(Settings):
    zenith: Rgb = (0.62, 0.72, 0.85)
    horizon: Rgb = (0.88, 0.9, 0.92)
    ground: Rgb = (0.45, 0.45, 0.42)  # below the horizon, beyond the scan's edge


class SceneObject(Settings):
    file: str = Field(min_length=1)  # a mesh or a splat file, relative to the scene file
    role: Literal["obstacle", "target", "distractor"]
    up: Direction | None = None  # of the file
    size: float | None = Field(None, ge=0.001, le=100)  # m along its longest side
    yaw: float = 0.0  # degrees
    paint: Rgb | None = None
    at: Point | None = None
    colour: Colour | None = None  # the targets that it stands for
    path: tuple[Point, ...] = ()
    speed: float = Field(0.5, ge=0, le=100)  # m/s
    solid: bool | None = None  # whether a distractor can be hit; by default it cannot

    @model_validator(mode="after")
    def _has_what_its_role_needs(self) -> "SceneObject":
        needed = {"obstacle": "at", "target": "colour", "distractor": "path"}[self.role]
        if not getattr(self, needed):
            raise ValueError(f"the role {self.role} needs the key {needed}")
        if unused := [key for key in ("at", "colour", "path") if key != needed and getattr(self, key)]:
            raise ValueError(f"the role {self.role} takes {needed}, not {unused[0]}")
        if self.role != "distractor" and self.solid not in (None, self.role == "obstacle"):
            raise ValueError("solid is a distractor's choice: an obstacle always is, and a target never")
        return self


def _place_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name).replace("\xa0", " ").strip()
    if not name or any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise ValueError("a name must be some text, on one line")
    return name


class Place(Settings):
    name: Annotated[str, Field(max_length=60), AfterValidator(_place_name)]
    x: Coordinate  # m, in the world
    y: Coordinate
    z: Coordinate

    @property
    def point(self) -> Point:
        return self.x, self.y, self.z


class Placement(Settings):
    """Of a splat file in the world."""

    up: Direction = AXES["+z"]
    scale: float = Field(default=1.0, ge=1e-9, le=1e9)  # metres per unit of the splat file
    origin: Point = (0.0, 0.0, 0.0)  # the point of the splat file that becomes the world's origin


class Seen(Placement):
    """A map in which unseen space is solid, and the placement that it was made for."""

    file: str = Field(min_length=1)  # relative to the scene file


class SceneFile(Placement):
    version: Version1
    splats: str = Field(min_length=1)  # a file relative to this one, or a built-in scene
    floor: Coordinate | None = None  # its height in the world, if the one found is wrong
    sky: Sky | None = None
    seen: Seen | None = None
    notes: tuple[str, ...] = ()  # how the above were found
    objects: tuple[SceneObject, ...] = Field(default=(), max_length=MAX_OBJECTS)
    places: Annotated[tuple[Place, ...] | None, OrEmpty] = Field(
        default=None, max_length=MAX_PLACES
    )  # None proposes some

    @model_validator(mode="after")
    def _one_place_for_each_name(self) -> "SceneFile":
        names = [place.name for place in self.places or ()]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"places: two are named {twice[0]!r}")
        return self

    @model_validator(mode="after")
    def _one_object_for_each_target(self) -> "SceneFile":
        colours = [item.colour for item in self.objects if item.colour]
        if len(colours) > len(set(colours)):
            raise ValueError("objects: two targets have the same colour")
        return self
