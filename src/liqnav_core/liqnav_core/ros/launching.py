"""What the launch files share: arguments that may be left empty, and nodes that get them as text."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext
from liqnav_core.errors import BAD_INPUT_EXIT
from liqnav_core.ros.graph import NodeSpec, loopback_discovery

RESPAWN_DELAY = 0.5  # s
COMMON_ARGUMENTS = {
    "policy": "an ONNX policy file",
    "record": "a new folder for a bag of the flight",
    "params_file": "a parameter file that changes any node's settings",
    "namespace": "moves every node and relative topic",
}
FLIGHT_ARGUMENTS = COMMON_ARGUMENTS | {
    "scene": "hall, outdoor, a scene.yaml or a splat file",
    "up": "the splat file's vertical axis, such as -y",
    "rate": "camera frames per second",
    "seed": "of the course",
    "task": "single, corner, pair or hike",
    "targets": "length of a hike",
    "airframe": "crazyflie, heavy, racer or an airframe file",
    "mount": "gimbal or body",
    "rviz": "true shows the camera, the path, the targets and the scene",
}


def declare(arguments: Mapping[str, str]) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(name, default_value="", description=f"{text}; empty takes the default")
        for name, text in arguments.items()
    ]


def given_arguments(context: LaunchContext, arguments: Mapping[str, str]) -> dict[str, str]:
    given = {name: value for name in arguments if (value := context.launch_configurations[name])}
    if "params_file" in given and not os.path.isfile(given["params_file"]):
        raise RuntimeError(f"{given['params_file']}: no such parameter file")
    return given


def discovery(given: Mapping[str, str]) -> dict[str, str]:
    """Humble has no way to tell a user's choice, and on an aircraft it must still find the camera and the ground."""
    return {} if "onboard" in given and os.environ.get("ROS_DISTRO") == "humble" else loopback_discovery(os.environ)


def node_action(
    node: NodeSpec,
    given: Mapping[str, str],
    presets: Mapping[str, Any] | None = None,
    remappings: Sequence[tuple[str, str]] = (),
    respawn: bool = False,
) -> Node:
    """Each wins over the one before: the node's defaults, the launch file's presets, the user's file, the arguments."""
    return Node(
        package=node.package,
        executable=node.name,
        namespace=given.get("namespace"),
        parameters=[
            os.path.join(get_package_share_directory(node.package), "config", node.config),
            *([dict(presets)] if presets else []),
            *([given["params_file"]] if "params_file" in given else []),
            # As text, so that a file named 123 stays a file; the nodes parse and check each value.
            {name: ParameterValue(given[name], value_type=str) for name in node.arguments if name in given},
            {"use_sim_time": node.use_sim_time},
        ],
        remappings=list(remappings),
        respawn=respawn,
        respawn_delay=RESPAWN_DELAY,
        additional_env=discovery(given),
        output="screen",
        on_exit=_stop_if_needed,
    )


def viewer(given: Mapping[str, str]) -> list[Node]:
    if given.get("rviz", "").lower() != "true":
        return []
    layout = os.path.join(get_package_share_directory("liqnav_sim"), "config", "liqnav.rviz")
    options = {"namespace": given.get("namespace"), "additional_env": discovery(given)}
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", layout],
            parameters=[{"use_sim_time": True}],
            **options,
        )
    ]


def _stop_if_needed(event: ProcessExited, context: LaunchContext) -> list[Shutdown]:
    """Bad input ends the launch with an error. A policy that dies does not, so that the guard can hover."""
    if context.is_shutdown:
        return []
    if event.returncode == BAD_INPUT_EXIT:
        raise RuntimeError(f"{event.process_name} refused its input; see its message above")
    return [Shutdown(reason="the simulator ended")] if event.process_name.startswith("simulator") else []
