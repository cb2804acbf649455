"""Training settings."""

from pathlib import Path
from typing import Any, Literal

from liqnav_core.settings import Seed, load_settings, override, setting
from liqnav_sim.settings import Disturbances

DEFAULTS = Path(__file__).parents[2] / "config" / "train.yaml"
SCENES = (*(f"hall:{seed}" for seed in range(1, 7)), *(f"outdoor:{seed}" for seed in range(1, 4)))
# Each flight or frame draws its disturbances up to these.
ROUGHEST = Disturbances(
    wind=3, latency=0.25, dropped_frames=0.15, blur=2, exposure=1.5, colour_cast=0.2, clutter=6, next_in_sight=2
)


class Recipe(Disturbances):
    seed: Seed = setting(0, "of everything that is drawn", "K")
    scenes: tuple[str, ...] = setting(SCENES, "in which views are rendered", flag=False, min_length=1)
    views_per_scene: int = setting(200, "each with and without a target", flag=False, ge=1, le=5000)
    lod: bool = setting(False, "render those with level of detail")
    perception_steps: int = setting(5500, "of the encoder", flag=False, ge=1)
    perception_batch: int = setting(48, "frames in each", flag=False, ge=2, le=1024)
    dagger_rounds: int = setting(4, "the expert flies the first, and the learner the rest", flag=False, ge=1, le=100)
    episodes_per_round: int = setting(192, "flown side by side", flag=False, ge=1, le=2048)
    episode_frames: int = setting(128, "in each", flag=False, ge=1, le=1024)
    decision_steps: int = setting(500, "of the head, in each round", flag=False, ge=1)
    decision_batch: int = setting(64, "flights in each", flag=False, ge=1, le=4096)
    target_shape: Literal["ball", "disc", "both"] = setting("both", "of the targets that it learns")
    airframes: tuple[str, ...] = setting(
        ("crazyflie", "heavy"), "practice vehicles range from the quickest to the slowest", flag=False, min_length=1
    )
    task_file: str = setting("", "Python that sets RULES; `liqnav examples` writes gates.py", "FILE")


def load_recipe(*files: Path, **changes: Any) -> Recipe:
    return override(load_settings(Recipe, DEFAULTS, *files), changes)
