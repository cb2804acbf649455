"""What every policy offers, whether it is a file or a Python object."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from pydantic import PositiveFloat

from liqnav_core.camera import Camera
from liqnav_core.geometry import Floats
from liqnav_core.observation import COLOUR, IMAGE, Observation
from liqnav_core.settings import Settings


class TrainedLimits(Settings):
    """The speeds that a policy was trained for, in m/s and rad/s. A simulated guard follows those that are given."""

    max_horizontal_speed: PositiveFloat | None = None
    max_vertical_speed: PositiveFloat | None = None
    max_yaw_rate: PositiveFloat | None = None


class Declared(Settings):
    """What a policy says of itself, besides its inputs."""

    camera: Camera | None = None  # for `image` and `depth`; with none they come as the rig makes them
    limits: TrainedLimits = TrainedLimits()
    places: tuple[str, ...] = ()
    needs_colour: bool = False


class Action(NamedTuple):
    """A policy's answer to one frame.

    Attributes:
        command: Forward, left and up in m/s, and a yaw rate in rad/s.
        state: For the next step.
        arrived: The probability that it is at its goal, if it says.
        lost: The probability that it does not know where it is, likewise.
    """

    command: Floats
    state: Any = None
    arrived: float | None = None
    lost: float | None = None


class BasePolicy(ABC):
    name: str  # for messages and summaries
    inputs: tuple[str, ...]
    declared: Declared
    sha256: str = ""

    @property
    def needs(self) -> tuple[str, ...]:
        return self.inputs + (COLOUR,) * (self.declared.needs_colour and IMAGE in self.inputs)

    @property
    def provider(self) -> str:
        return "Python"

    def flew_as(self, sha256: str) -> bool:
        """Whether a recorded flight's policy was this one, so that its recorded state can be taken up."""
        return False

    @abstractmethod
    def initial_state(self) -> Any: ...

    @abstractmethod
    def step(self, observation: Observation, state: Any) -> Action: ...
