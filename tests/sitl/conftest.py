import os
import sys

import pytest

from helpers import SUPPORT


@pytest.fixture
def script(tmp_path):
    def write(text, name="program"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def unarmable(script):
    return script(f'exec "{sys.executable}" "{SUPPORT}/unarmable_copter.py" "$@"')


@pytest.fixture
def built():
    """The options that name a user's own build of an autopilot."""

    def options(autopilot):
        if not (program := os.environ.get(f"LIQNAV_{autopilot.upper()}")):
            pytest.skip(f"set LIQNAV_{autopilot.upper()} to its software-in-the-loop program")
        return "--autopilot", autopilot, "--sitl", program

    return options
