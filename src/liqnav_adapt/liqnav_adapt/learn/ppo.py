"""Stable-Baselines3's PPO on the rate plant, as a baseline. It has the recipe's layers and input scale."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from liqnav_adapt.environment import VectorRateEnv
from liqnav_adapt.learn.rollout import Policy
from liqnav_adapt.plant import RatePlant
from liqnav_adapt.rate_training import RateRecipe
from liqnav_core.airframe import Airframe
from liqnav_core.geometry import Floats

BATCH, EPOCHS = 256, 10


class _ScaledVehicles(VecEnv):
    """A `VectorRateEnv` in Stable-Baselines3's form, which resets within an episode's last step."""

    def __init__(self, environment: VectorRateEnv, scale: Floats) -> None:
        self._environment, self._scale = environment, scale
        super().__init__(environment.num_envs, environment.single_observation_space, environment.single_action_space)

    def reset(self) -> Floats:
        observations = self._environment.reset(seed=self._seeds[0])[0]
        self._reset_seeds()
        return observations * self._scale

    def step_async(self, actions: Floats) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, _, ended, _ = self._environment.step(self._actions)
        if not ended.any():
            return observations * self._scale, rewards, ended, [{} for _ in ended]
        infos = [{"terminal_observation": last, "TimeLimit.truncated": True} for last in observations * self._scale]
        return self.reset(), rewards, ended, infos

    def close(self) -> None:
        self._environment.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._environment, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._environment, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **options: Any) -> list[Any]:
        return [getattr(self._environment, method_name)(*arguments, **options)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs


class PpoController:
    def __init__(self, model: PPO, scale: Floats) -> None:
        self._model, self._scale = model, scale

    def start(self) -> Policy:
        return lambda observations: self._model.predict(observations * self._scale, deterministic=True)[0]


def train_ppo(
    airframe: Airframe,
    recipe: RateRecipe,
    steps: int,
    seed: int,
    watch: Callable[[PpoController, int], object] | None,
    *,
    rate: float,
    discount: float,
    gae_lambda: float,
    exploration: float,
    ticks: int,
) -> PpoController:
    """`ticks` are flown by every vehicle between updates, and `exploration` is the first σ of the actions."""
    torch.set_num_threads(1)
    scale = np.array(recipe.hyperparameters(airframe).input_scale, np.float32)
    vehicles = _ScaledVehicles(VectorRateEnv(RatePlant(airframe), recipe.vehicles), scale)
    layers: dict[str, Sequence[int]] = {"pi": list(recipe.actor_layers), "vf": list(recipe.critic_layers)}
    model = PPO(
        "MlpPolicy",
        VecNormalize(vehicles, norm_obs=False, gamma=discount),
        learning_rate=lambda left: rate * (recipe.final_rate_share + (1 - recipe.final_rate_share) * max(left, 0)),
        n_steps=ticks,
        batch_size=BATCH,
        n_epochs=EPOCHS,
        gamma=discount,
        gae_lambda=gae_lambda,
        policy_kwargs={"net_arch": layers, "log_std_init": float(np.log(exploration))},
        seed=seed,
        device="cpu",
    )
    controller = PpoController(model, scale)

    def report(*_: object) -> bool:
        if watch:
            watch(controller, min(model.num_timesteps, steps - 1))
        return True

    model.learn(steps, report)
    if watch:
        watch(controller, steps)
    return controller
