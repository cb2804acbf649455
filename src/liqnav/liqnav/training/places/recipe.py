"""Settings of `liqnav train --task places`."""

from pathlib import Path
from typing import Any

from liqnav.training.goto.recipe import Head
from liqnav_core.settings import Seed, Settings, load_settings, override, setting

DEFAULTS = Path(__file__).parents[2] / "config" / "train_places.yaml"


class PlacesRecipe(Settings):
    seed: Seed = setting(0, "of everything that is drawn", flag=False)
    head: Head = setting("cfc", "the memory; the others are baselines", flag=False)
    picture: bool = setting(True, "false blanks it, for a baseline", flag=False)
    airframes: tuple[str, ...] = setting(("crazyflie",), "it keeps room for the widest", flag=False, min_length=1)
    fov: float = setting(90.0, "degrees across; no wider than your camera's", flag=False, ge=40, le=130)
    change: float = setting(1.0, "how far the real place and camera may differ from the scan", flag=False, ge=0, le=2)
    views: int = setting(120_000, "rendered for the encoder, of 9 kB each", flag=False, ge=100, le=1_000_000)
    seeing_steps: int = setting(6000, "of the encoder", flag=False, ge=1)
    batch: int = setting(256, "views in each", flag=False, ge=16, le=4096)
    rounds: int = setting(30, "of flying, and then learning from those flights", flag=False, ge=1)
    vehicles: int = setting(64, "flown side by side", flag=False, ge=1, le=2048)
    frames: int = setting(128, "of each vehicle, in a round", flag=False, ge=32, le=1024)
    flying_steps: int = setting(60, "of the head, in each round", flag=False, ge=1)
    speed: float = setting(0.8, "m/s in the open", flag=False, ge=0.2, le=3)
    lag: float = setting(1.2, "s; the slowest vehicle's time constant", flag=False, ge=0.3, le=3)
    latency: float = setting(0.2, "s before a command takes effect, at most", flag=False, ge=0, le=1)
    wind: float = setting(2.0, "m/s, at most", flag=False, ge=0, le=10)


def load_places_recipe(*files: Path, **changes: Any) -> PlacesRecipe:
    return override(load_settings(PlacesRecipe, DEFAULTS, *files), changes)
