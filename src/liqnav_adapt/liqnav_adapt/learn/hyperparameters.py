"""What an agent learns with. The defaults suit small Gymnasium tasks."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from liqnav_core.settings import Settings

Algorithm = Literal["ddpgx", "ddpg", "td3", "sac"]
Layers = Annotated[tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(min_length=1, max_length=8)]
LearningRate = Annotated[float, Field(gt=0, le=1)]
Steps = Annotated[int, Field(ge=1, le=1_000_000_000)]


class Hyperparameters(Settings):
    algorithm: Algorithm = "ddpgx"

    actor_layers: Layers = (64, 64)
    critic_layers: Layers = (64, 64)
    input_scale: tuple[PositiveFloat, ...] = ()  # multiplies the observation, value by value
    odd_actor: bool = False  # tanh layers without biases, so that the opposite observation gets the opposite action
    squash_inputs: bool = False  # the critic sees asinh of its inputs, and so resolves small values beside large ones
    action_scale: PositiveFloat = 1.0  # multiplies the action that the critic sees

    discount: float = Field(default=0.97, gt=0, lt=1)
    lookahead: int = Field(default=3, ge=1, le=256)  # rewards summed before the critic's estimate takes over
    polyak: float = Field(default=0.98, ge=0, lt=1)
    actor_rate: LearningRate = 1e-3
    critic_rate: LearningRate = 1e-3
    final_rate_share: float = Field(default=0.1, gt=0, le=1)  # both rates fall to this share over a run
    batch: int = Field(default=128, ge=1, le=65536)
    buffer_size: int = Field(default=300_000, ge=1, le=10_000_000)
    updates_per_step: float = Field(default=0.5, gt=0, le=100)
    warm_up: int = Field(default=1000, ge=0)  # steps before the first update
    exploration: NonNegativeFloat = 0.1  # σ of the noise on actions in [-1, 1]; SAC samples its own

    # DDPG×: each penalty halves its term of the objective when it reaches its threshold.
    composition: Literal["multiplicative", "linear"] = "multiplicative"
    temporal_threshold: PositiveFloat = 200.0
    spatial_threshold: PositiveFloat = 200.0
    activation_threshold: PositiveFloat = 2000.0
    spatial_noise: PositiveFloat = 0.05  # σ, on the scaled observation

    target_noise: NonNegativeFloat = 0.1  # TD3: σ of the noise on the next action
    entropy_weight: PositiveFloat = 0.05  # SAC: α at the start, in units of one step's reward
    target_entropy: float = -1.0  # SAC: for each action value
