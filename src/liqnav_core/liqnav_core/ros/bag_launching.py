"""Recording and playing from launch files: with `ros2 bag`, or with `liqnav bag` where that is absent."""

import importlib.util
import os
import posixpath
import sys
from collections.abc import Iterable, Mapping

from launch.actions import ExecuteProcess, Shutdown

from liqnav_core.ros.graph import RECORDED
from liqnav_core.ros.launching import discovery


def recording(given: Mapping[str, str], *topics: str) -> list[ExecuteProcess]:
    """Of these topics and liqnav's own, if `record` is given. A flight goes on without a recorder that fails."""
    if "record" not in given:
        return []
    folder = os.path.abspath(os.path.expanduser(given["record"]))
    if os.path.lexists(folder):
        raise RuntimeError(f"{folder}: it exists, and a bag is never replaced; record to a new folder")
    return [_bag(given, "record", "-o", folder, *_absolute(given, (*topics, *RECORDED)))]


def playing(given: Mapping[str, str], *topics: str) -> ExecuteProcess:
    """The launch ends with the bag."""
    bag = os.path.abspath(given["bag"])
    return _bag(given, "play", bag, "--topics", *_absolute(given, topics), on_exit=[Shutdown(reason="the bag ended")])


def _absolute(given: Mapping[str, str], topics: Iterable[str]) -> list[str]:
    return [posixpath.join("/", given.get("namespace", "").strip("/"), topic) for topic in topics]


def _bag(given: Mapping[str, str], *arguments: str, on_exit: list[Shutdown] | None = None) -> ExecuteProcess:
    if importlib.util.find_spec("ros2bag"):
        program = ["ros2"]
    elif importlib.util.find_spec("liqnav"):
        program = [sys.executable, "-m", "liqnav"]
    else:
        raise RuntimeError("bags need `ros2 bag`: sudo apt install ros-$ROS_DISTRO-rosbag2")
    environment = discovery(given)
    return ExecuteProcess(
        cmd=[*program, "bag", *arguments], name="bag", additional_env=environment, output="screen", on_exit=on_exit
    )
