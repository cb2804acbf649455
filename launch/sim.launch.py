"""The simulator, the policy and the guard:  ros2 launch liqnav_sim sim.launch.py scene:=outdoor rate:=10"""

from launch.actions import OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from liqnav_core.ros.graph import SIM_GRAPH
from liqnav_core.ros.launching import FLIGHT_ARGUMENTS, declare, given_arguments, node_action

ARGUMENTS = FLIGHT_ARGUMENTS | {"lockstep": "true waits for each frame's command, which makes runs repeatable"}


def nodes(context: LaunchContext) -> list[Node]:
    given = given_arguments(context, ARGUMENTS)
    return [node_action(node, given) for node in SIM_GRAPH]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declare(ARGUMENTS), OpaqueFunction(function=nodes)])
