"""Runs a subcommand, and turns bad input into one message."""

import contextlib
import importlib.util
import json
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from liqnav.cli.interrupts import Interrupts
from liqnav.cli.parser import parse_arguments
from liqnav.cli.result import Result
from liqnav_core.errors import BAD_INPUT_EXIT, InputError, describe
from liqnav_core.files import writing

INTERRUPTED_EXIT = 130


def main(argv: Sequence[str] | None = None) -> int:
    interrupts = Interrupts()
    logging.basicConfig(format="liqnav: %(message)s")
    for package in ("liqnav", "liqnav_core", "liqnav_sim"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        if arguments.command != "doctor" and not importlib.util.find_spec("liqnav_sim"):
            raise InputError("an onboard install has only `liqnav doctor --onboard`; `make setup` adds the rest")
        command = importlib.import_module(arguments.module)
        # Libraries print too, as Ray does when a worker dies.
        with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
            result: Result = command.run(arguments)
        with writing(Path("standard output")):
            print(json.dumps(result.data) if arguments.json else result.text, flush=True)
        return result.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f"liqnav: {describe(error)}", file=sys.stderr)
        return BAD_INPUT_EXIT
    except BaseException:
        if not interrupts.seen:  # compiled modules turn an interrupt during import into other errors
            raise
        print("liqnav: interrupted", file=sys.stderr)
        return INTERRUPTED_EXIT
