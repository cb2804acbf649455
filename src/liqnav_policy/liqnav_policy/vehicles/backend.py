"""What every back end offers."""

from typing import NamedTuple, Protocol

from liqnav_core.geometry import Command
from liqnav_policy.vehicles.motion import Motion


class VehicleState(NamedTuple):
    connected: bool = False
    armed: bool = False
    obeying: bool = False
    mode: str = ""
    detail: str = ""  # why it is not connected or not obeying

    @classmethod
    def heard(cls, armed: bool, mode: str, obstacle: str = "") -> "VehicleState":
        """The state of a connected autopilot. It obeys if it is armed and nothing else is in the way."""
        detail = obstacle if armed else "not armed"
        return cls(True, armed, not detail, mode, detail)


class Backend(Protocol):
    def poll(self, now: float) -> tuple[VehicleState, Motion | None]:
        """The autopilot's state, and its motion if that has been measured since the last call."""

    def send(self, setpoint: Command | None, now: float) -> None:
        """Called once a period. None leaves the vehicle to its autopilot."""

    def close(self) -> None: ...
