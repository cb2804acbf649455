"""liqnav train"""

import math
import statistics
import time
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from liqnav.cli.extras import TRAINING_PACKAGES, require
from liqnav.cli.flags import flagged, given
from liqnav.cli.learning.cloning import chosen_frames, chosen_lessons, chosen_model
from liqnav.cli.result import Result
from liqnav.jobs.workers import cores
from liqnav.training.balls.recipe import load_recipe
from liqnav.training.checkpoints import checkpoint_path
from liqnav.training.goto.recipe import GotoRecipe, load_goto_recipe
from liqnav.training.places.recipe import PlacesRecipe, load_places_recipe
from liqnav_core.errors import InputError
from liqnav_core.files import atomic_output, check_writable
from liqnav_core.settings import override

CLONING_OPTIONS = ("model", "frozen_eye", "device", "schedule", "frames", "epochs", "minutes")


def run(arguments: Namespace) -> Result:
    task = arguments.task
    arguments.out = arguments.out or Path("out/liquid.onnx" if task == "balls" else f"out/{task}.onnx")
    started, out = time.monotonic(), arguments.out
    if out.suffix != ".onnx":
        raise InputError(f"{out}: a policy file's name must end in .onnx")
    check_writable(out, keep=True)
    require("training needs", "train", TRAINING_PACKAGES)
    recipes = {"goto": _train_goto, "places": _train_places, "balls": _clone if arguments.data else _train}
    details = recipes[task](arguments)
    seconds = time.monotonic() - started
    data = {"policy": str(out.absolute()), "checkpoint": str(checkpoint_path(out.absolute())), "seconds": seconds}
    scoring = f"liqnav eval {f'--task {task} ' * (task != 'balls')}--policy"
    lines = [f"wrote {out} in {seconds / 60:.1f} minutes; score it with `{scoring}`"]
    if task == "places":
        lines.append(
            "it is sure of its pose, and right, in {sure_share:.0%} of views; {map} shows where".format(**details)
        )
        lines += ["film again around x {x}, y {y}: {area:g} m²".format(**spot) for spot in details["poor_spots"][:5]]
        lines += filter(None, [details["scale_guess"]])
    if arguments.data:
        lines.append("{steps} of {planned_steps} steps; best held-out loss {best_loss:.2e}".format(**details))
    return Result(data | details, "\n".join(lines))


def _train(arguments: Namespace) -> dict[str, Any]:
    _refuse(arguments, CLONING_OPTIONS, "belongs to the paper's recipe, which needs --data")
    recipe = load_recipe(*filter(None, [arguments.config]))
    changes = given(arguments, "train")
    changes |= {"scenes": (*recipe.scenes, *arguments.scene), "airframes": (*recipe.airframes, *arguments.airframe)}
    recipe = override(recipe, changes, "options")
    from liqnav.training.balls.run import Training

    Training(recipe, arguments.out, arguments.threads, arguments.restart, arguments.encoder).run(arguments.command_line)
    return {"seed": recipe.seed}


def _train_goto(arguments: Namespace) -> dict[str, Any]:
    _refuse(arguments, ("data", *CLONING_OPTIONS[:-1]), "belongs to the paper's recipe, and not to goto")
    _refuse(arguments, [name for name in flagged("train") if name not in GotoRecipe.model_fields], "is not for goto")
    if arguments.encoder:
        raise InputError("--eye is not for goto")
    recipe = load_goto_recipe(*filter(None, [arguments.config]))
    changes = {"scenes": (*recipe.scenes, *arguments.scene), "airframes": (*recipe.airframes, *arguments.airframe)}
    recipe = override(
        recipe, changes | {key: getattr(arguments, key) for key in ("seed", "latency", "wind")}, "options"
    )
    from liqnav.training.goto.run import GotoTraining

    training = GotoTraining(recipe, arguments.out, arguments.threads, arguments.restart, arguments.minutes)
    outcomes = training.run(arguments.command_line)
    return {"seed": recipe.seed, "rounds": training.recipe.rounds, "last_round": dict(outcomes)}


def _train_places(arguments: Namespace) -> dict[str, Any]:
    _refuse(arguments, ("data", *CLONING_OPTIONS[:-1]), "belongs to the paper's recipe, and not to places")
    _refuse(
        arguments, [name for name in flagged("train") if name not in PlacesRecipe.model_fields], "is not for places"
    )
    if len(arguments.scene) != 1:
        raise InputError("a places policy learns one building; name it with one --scene")
    recipe = load_places_recipe(*filter(None, [arguments.config]))
    changes = {key: getattr(arguments, key) for key in ("seed", "latency", "wind")}
    recipe = override(recipe, changes | {"airframes": (*recipe.airframes, *arguments.airframe)}, "options")
    check_writable(picture := arguments.out.with_suffix(".sure.png"), keep=True)
    from liqnav.reports.sureness import write_sureness
    from liqnav.training.places.run import PLANNED, PlacesTraining

    options = arguments.threads, arguments.restart, arguments.minutes, arguments.encoder
    training = PlacesTraining(recipe, arguments.scene[0], arguments.out, *options)
    outcomes, survey, scene = training.run(arguments.command_line), training.survey(), training.building.scene
    with atomic_output(picture, keep=True) as partial:
        write_sureness(partial, scene, survey)
    return training.recipe.model_dump(include={"seed", *PLANNED}) | {
        "places": [place.name for place in scene.places],
        "scale_guess": scene.scale_guess,
        "last_rounds": dict(outcomes),
        "map": str(picture.absolute()),
        "sure_share": float(survey.is_sure.mean()),
        "median_error": statistics.median(survey.errors.ravel().tolist()),
        "poor_spots": [spot._asdict() for spot in survey.poor_spots()],
    }


def _clone(arguments: Namespace) -> dict[str, Any]:
    if arguments.encoder:
        raise InputError("--eye belongs to liqnav's own recipe; with --data, see --frozen-eye")
    worldly = ["scene", "airframe", *(name for name in flagged("train") if name != "seed")]
    _refuse(arguments, worldly, "cannot change a data set; give it to `liqnav collect`")
    model, seed = (
        override(chosen_model(arguments), {"epochs": arguments.epochs}),
        load_recipe(seed=arguments.seed or 0).seed,
    )
    frames, lessons = chosen_frames(arguments), chosen_lessons(arguments, model)
    from liqnav.training.cloning.run import Cloning

    threads = arguments.threads or (1 if arguments.frozen_eye else cores())  # a head alone is too small to share
    cloning = Cloning(lessons, model, seed, arguments.device or "auto", threads, frames)
    minutes = math.inf if arguments.minutes is None else arguments.minutes
    cloning.run(arguments.out, arguments.command_line, minutes, arguments.restart)
    steps = {"steps": cloning.steps_done, "planned_steps": cloning.schedule.steps}
    losses = {"losses": cloning.losses, "best_loss": cloning.cloner.best_loss}
    return {"seed": seed, "model": model.name, "frames": frames, "device": cloning.cloner.device} | steps | losses


def _refuse(arguments: Namespace, options: Iterable[str], reason: str) -> None:
    for option in options:
        if (value := getattr(arguments, option)) is not None and value is not False and value != []:
            raise InputError(f"--{option.replace('_', '-')} {reason}")
