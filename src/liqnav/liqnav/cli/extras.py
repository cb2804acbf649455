"""Commands that need more than flying does say what to install."""

import importlib.util
from collections.abc import Iterable

from liqnav_core.errors import InputError

TRAINING_PACKAGES = ("torch", "ncps", "onnx")


def require(who_needs: str, extra: str, packages: Iterable[str]) -> None:
    if missing := [name for name in packages if importlib.util.find_spec(name) is None]:
        advice = f'in a checkout, run `make setup` or `pip install ".[{extra}]"`'
        raise InputError(f"{who_needs} {', '.join(missing)}; {advice}")
