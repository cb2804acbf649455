"""liqnav scene"""

import importlib
from argparse import Namespace

from liqnav.cli.result import Result


def run(arguments: Namespace) -> Result:
    return importlib.import_module(f"liqnav.cli.scene_{arguments.action}").run(arguments)
