"""Trains a rate controller on an airframe's nominal plant."""

from pathlib import Path

from pydantic import Field

from liqnav_adapt.environment import VectorRateEnv
from liqnav_adapt.learn import Agent, Hyperparameters
from liqnav_adapt.learn.algorithms import ALGORITHMS
from liqnav_adapt.learn.hyperparameters import Steps
from liqnav_adapt.learn.rollout import Rollout
from liqnav_adapt.learn.training import Watcher, learn
from liqnav_adapt.loop import observation_scale
from liqnav_adapt.plant import RatePlant
from liqnav_core.airframe import Airframe
from liqnav_core.settings import Version1, load_settings

DEFAULTS = Path(__file__).parent / "config" / "rate.yaml"


class RateRecipe(Hyperparameters):
    version: Version1
    steps: Steps
    vehicles: int = Field(ge=1, le=1024)
    kept_transitions: int = Field(ge=1000)

    def hyperparameters(self, airframe: Airframe) -> Hyperparameters:
        values = self.model_dump(include=set(Hyperparameters.model_fields))
        scale = self.input_scale or observation_scale(len(airframe.rotors))
        return Hyperparameters.model_validate(values | {"input_scale": scale})


def load_rate_recipe(*changes: Path) -> RateRecipe:
    return load_settings(RateRecipe, DEFAULTS, *changes)


def train_rate_controller(
    airframe: Airframe, recipe: RateRecipe, seed: int, watch: Watcher | None = None, resumed: Agent | None = None
) -> Agent:
    """The agent's notes hold its airframe, recipe, seed and steps, so that a checkpoint of it can be `resumed`."""
    done = resumed.notes["steps"] if resumed else 0
    rollout = Rollout(VectorRateEnv(RatePlant(airframe), recipe.vehicles), seed + done)
    settings = recipe.hyperparameters(airframe)
    agent = resumed or ALGORITHMS[recipe.algorithm](rollout.observation_size, rollout.low, rollout.high, settings, seed)
    agent.notes = training_notes(airframe, recipe, seed) | {"steps": done}

    def note_progress(_: Agent, steps: int) -> None:
        agent.notes["steps"] = steps
        if watch:
            watch(agent, steps)

    learn(agent, rollout, recipe.steps, note_progress, done)
    return agent.thinned(recipe.kept_transitions)


def training_notes(airframe: Airframe, recipe: RateRecipe, seed: int) -> dict[str, object]:
    return {"airframe": airframe.model_dump(mode="json"), "recipe": recipe.model_dump(mode="json"), "seed": seed}
