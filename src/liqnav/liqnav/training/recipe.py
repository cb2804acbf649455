"""Training settings. config/train.yaml holds the defaults."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from liqnav_core.settings import Seed, load_settings, override
from liqnav_sim.disturbances import Disturbances

DEFAULTS = Path(__file__).parents[1] / "config" / "train.yaml"


class Recipe(Disturbances):
    seed: Seed
    scenes: tuple[str, ...] = Field(min_length=1)
    views_per_scene: int = Field(ge=1, le=5000)
    perception_steps: PositiveInt
    perception_batch: int = Field(ge=2, le=1024)
    dagger_rounds: int = Field(ge=1, le=100)
    episodes_per_round: int = Field(ge=1, le=2048)
    episode_frames: int = Field(ge=1, le=1024)
    decision_steps: PositiveInt
    decision_batch: int = Field(ge=1, le=4096)
    target_shape: Literal["ball", "disc", "both"] = "both"
    airframes: tuple[str, ...] = Field(default=("crazyflie", "heavy"), min_length=1)
    task_file: str = ""


def load_recipe(*files: Path, **changes: Any) -> Recipe:
    return override(load_settings(Recipe, DEFAULTS, *files), changes)
