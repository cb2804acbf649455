"""The simulator, the policy and the guard:  ros2 launch liqnav_sim sim.launch.py scene:=outdoor rate:=10"""

import os

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from liqnav_core.errors import BAD_INPUT_EXIT
from liqnav_core.ros.graph import SIM_GRAPH, loopback_discovery

ARGUMENTS = {
    "scene": "hall, outdoor, a scene.yaml or a splat file",
    "up": "the splat file's vertical axis, such as -y",
    "policy": "an ONNX policy file",
    "rate": "camera frames per second",
    "seed": "of the course",
    "task": "single, corner, pair or hike",
    "targets": "length of a hike",
    "lockstep": "true waits for each frame's command, which makes runs repeatable",
    "airframe": "crazyflie, heavy or an airframe file",
    "mount": "gimbal or body",
    "params_file": "a parameter file that changes any node's settings",
    "namespace": "moves every node and relative topic",
}


def stop_if_needed(event: ProcessExited, context: LaunchContext) -> list[Shutdown]:
    """Bad input ends the launch with an error. A policy that dies does not, so that the guard can hover."""
    if context.is_shutdown:
        return []
    if event.returncode == BAD_INPUT_EXIT:
        raise RuntimeError(f"{event.process_name} refused its input; see its message above")
    return [Shutdown(reason="the simulator ended")] if event.process_name.startswith("simulator") else []


def nodes(context: LaunchContext) -> list[Node]:
    given = {name: value for name in ARGUMENTS if (value := context.launch_configurations[name])}
    if "params_file" in given and not os.path.isfile(given["params_file"]):
        raise RuntimeError(f"{given['params_file']}: no such parameter file")
    return [
        Node(
            package=node.package,
            executable=node.name,
            namespace=given.get("namespace"),
            parameters=[
                os.path.join(get_package_share_directory(node.package), "config", node.config),
                *([given["params_file"]] if "params_file" in given else []),
                # As text, so that a file named 123 stays a file; the nodes parse and check each value.
                {name: ParameterValue(given[name], value_type=str) for name in node.arguments if name in given},
                {"use_sim_time": node.use_sim_time},
            ],
            additional_env=loopback_discovery(os.environ),
            output="screen",
            on_exit=stop_if_needed,
        )
        for node in SIM_GRAPH
    ]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value="", description=f"{text}; empty takes the default")
        for name, text in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
