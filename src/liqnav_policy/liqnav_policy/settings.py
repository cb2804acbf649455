"""Settings of the policy and the guard. config/ holds the defaults and says what each one does."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, model_validator

from liqnav_core.settings import FrameRate, Settings, load_settings, override

CONFIG = Path(__file__).parent / "config"


class PolicySettings(Settings):
    policy: str
    threads: int = Field(ge=1, le=64)


class GuardSettings(Settings):
    max_horizontal_speed: PositiveFloat
    max_vertical_speed: PositiveFloat
    max_yaw_rate: PositiveFloat
    rate: FrameRate
    timeout_periods: float = Field(gt=1)
    min_timeout: PositiveFloat
    max_timeout: PositiveFloat
    max_delay: PositiveFloat
    lockstep: bool

    @model_validator(mode="after")
    def _timeouts_in_order(self) -> "GuardSettings":
        if self.min_timeout > self.max_timeout:
            raise ValueError("min_timeout: must not exceed max_timeout")
        return self


def policy_settings(*files: Path, **changes: Any) -> PolicySettings:
    return override(load_settings(PolicySettings, CONFIG / "policy.yaml", *files), changes)


def guard_settings(*files: Path, **changes: Any) -> GuardSettings:
    """The defaults, changed by any files and then by keyword."""
    return override(load_settings(GuardSettings, CONFIG / "guard.yaml", *files), changes)
