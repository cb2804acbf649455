"""Training settings. config/train.yaml holds the defaults."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from liqnav_core.settings import Seed, Settings, load_settings, override

DEFAULTS = Path(__file__).parents[1] / "config" / "train.yaml"


class Recipe(Settings):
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


def load_recipe(*files: Path, **changes: Any) -> Recipe:
    return override(load_settings(Recipe, DEFAULTS, *files), changes)
