"""liqnav bag"""

import importlib
from argparse import Namespace

from liqnav.cli.result import Result


def run(arguments: Namespace) -> Result:
    """Each action has a module of its own, so that a recorder does not wait for ONNX Runtime and Matplotlib to load."""
    return importlib.import_module(f"liqnav.cli.bag_{arguments.action}").run(arguments)
