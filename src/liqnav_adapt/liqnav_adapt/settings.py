"""How adaptation runs. config/adapt.yaml explains each key."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from liqnav_adapt.learn.agent import MAX_ANCHOR_WEIGHT
from liqnav_adapt.learn.hyperparameters import LearningRate
from liqnav_core.settings import Baud, Seed, Settings, Version1, load_settings, override, setting

CONFIG = Path(__file__).parent / "config"
METHODS = {"safe": (), "paper": ("adapt_paper",), "naive": ("adapt_paper", "adapt_naive")}

Flights = Annotated[int, Field(ge=0, le=256)]
Share = Annotated[float, Field(ge=0, le=1)]


class AdaptSettings(Settings):
    version: Version1
    steps: int = Field(ge=1, le=1000)
    transitions: int = Field(ge=300, le=100_000)
    exploration: Share

    anchor_weight: float = Field(ge=0, le=MAX_ANCHOR_WEIGHT)
    updates: int = Field(ge=0, le=100_000)
    warm_up_steps: int = Field(ge=0)
    actor_rate: LearningRate
    critic_rate: LearningRate
    final_rate_share: float = Field(gt=0, le=1)
    smoothness_threshold: PositiveFloat

    imagined_flights: Flights
    refreshed_flights: Flights
    refinements: int = Field(ge=0, le=10_000)
    refinement_rate: LearningRate
    motor_threshold: PositiveFloat
    power_weight: float = Field(default=0.0, ge=0, le=10)
    trim: bool
    gate: bool
    aggressive_slack: Share
    source_floor: Share

    @property
    def needs_fit(self) -> bool:
        return self.gate or self.trim or self.imagined_flights + self.refinements > 0


def adapt_settings(method: str = "safe", *changes: Path) -> AdaptSettings:
    return load_settings(AdaptSettings, *(CONFIG / f"{name}.yaml" for name in ("adapt", *METHODS[method])), *changes)


class AdapterSettings(Settings):
    """The node's parameters."""

    port: str = setting("/dev/ttyUSB0", "the serial port; the node waits for it to appear", min_length=1)
    baud: Baud = setting(115200, "of the serial line")
    key: str = setting("", "the key file; empty takes the one from `liqnav key`")
    controller: str = setting("", "from train-rate or adapt; empty takes the shipped racer's")
    config: str = setting("", "YAML that changes any key of adapt.yaml")
    seed: Seed = setting(0, "of exploration and learning")
    out: str = setting("out/adapt", "each run gets a numbered folder here", min_length=1)
    restart: bool = setting(False, "begin a new run, even if the last is unfinished")
    autostart: bool = setting(False, "explore and push graphs without waiting for the start service")


def adapter_settings(**changes: Any) -> AdapterSettings:
    return override(load_settings(AdapterSettings, CONFIG / "adapter.yaml"), changes)
