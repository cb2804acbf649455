"""liqnav train"""

import importlib.util
import time
from argparse import Namespace

from liqnav.cli.result import Result
from liqnav.training.recipe import load_recipe
from liqnav_core.errors import InputError
from liqnav_core.settings import override

TRAINING_PACKAGES = ("torch", "ncps", "onnx")


def run(arguments: Namespace) -> Result:
    started = time.monotonic()
    recipe = load_recipe(*filter(None, [arguments.config]))
    recipe = override(recipe, {"seed": arguments.seed, "scenes": (*recipe.scenes, *arguments.scene)}, "options")
    if arguments.out.suffix != ".onnx":
        raise InputError(f"{arguments.out}: a policy file's name must end in .onnx")
    if missing := [name for name in TRAINING_PACKAGES if importlib.util.find_spec(name) is None]:
        raise InputError(
            f'training needs {", ".join(missing)}; in a checkout, run `make setup` or `pip install ".[train]"`'
        )
    from liqnav.training.run import Training, checkpoint_path

    Training(recipe, arguments.out, arguments.threads, arguments.restart).run(arguments.command_line)
    seconds = time.monotonic() - started
    policy = arguments.out.absolute()
    data = {"policy": str(policy), "checkpoint": str(checkpoint_path(policy)), "seed": recipe.seed, "seconds": seconds}
    return Result(data, f"wrote {arguments.out} in {seconds / 60:.1f} minutes; score it with `liqnav eval --policy`")
