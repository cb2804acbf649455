"""Lets a command use rclpy from a shell that has sourced nothing."""

import importlib.util
import os
import shlex
import sys

from liqnav.ros.workspace import Workspace
from liqnav_core.errors import InputError

RESTARTED = "LIQNAV_IN_WORKSPACE"


def restart_in_workspace(command_line: str) -> None:
    """Library paths are read when a process starts. It keeps its id, so signals still reach it."""
    if not os.environ.pop(RESTARTED, None):
        environment = Workspace.find().environment
        if environment != dict(os.environ):
            command = [sys.executable, "-m", *shlex.split(command_line)]
            os.execve(sys.executable, command, environment | {RESTARTED: "1"})
    if not importlib.util.find_spec("rclpy"):
        raise InputError("this command needs ROS 2; run `make setup` in a checkout, or source its setup.bash")
