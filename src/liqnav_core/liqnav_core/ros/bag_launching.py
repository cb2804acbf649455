"""Recording and playing from launch files: with `ros2 bag`, or with `liqnav bag` where that is absent."""

import importlib.util
import os
import sys
from collections.abc import Mapping

from launch.actions import ExecuteProcess, Shutdown

from liqnav_core.ros.graph import RECORDED, absolute_topics
from liqnav_core.ros.launching import discovery


def recording(given: Mapping[str, str], *topics: str) -> list[ExecuteProcess]:
    """Of these topics and liqnav's own, if `record` is given. A flight goes on without a recorder that fails."""
    if "record" not in given:
        return []
    folder = os.path.abspath(os.path.expanduser(given["record"]))
    if os.path.lexists(folder):
        raise RuntimeError(f"{folder}: it exists, and a bag is never replaced; record to a new folder")
    names = absolute_topics(given.get("namespace", ""), (*topics, *RECORDED))
    return [_bag(given, "record", "-o", folder, *names)]


def playing(given: Mapping[str, str], *topics: str) -> ExecuteProcess:
    """The launch ends with the bag."""
    bag, names = os.path.abspath(given["bag"]), absolute_topics(given.get("namespace", ""), topics)
    return _bag(given, "play", bag, "--topics", *names, on_exit=[Shutdown(reason="the bag ended")])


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
