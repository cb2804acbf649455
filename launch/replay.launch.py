"""A bag's images through the policy and the guard again:  ros2 launch liqnav_policy replay.launch.py bag:=out/flight"""

import os

from launch.actions import OpaqueFunction, TimerAction

from launch import Action, LaunchContext, LaunchDescription
from liqnav_core.ros.bag_launching import playing, recording
from liqnav_core.ros.graph import GUARD, POLICY
from liqnav_core.ros.launching import COMMON_ARGUMENTS, declare, given_arguments, node_action
from liqnav_policy.settings import policy_settings

ARGUMENTS = COMMON_ARGUMENTS | {
    "bag": "the bag to play",
    "camera": "its image topic",
    "camera_info": "its CameraInfo, if not beside that",
    "target_size": "the targets' diameter in metres",
    "velocity_scale": "as in the flight",
}
NODES_START_WITHIN = 4.0  # s


def nodes(context: LaunchContext) -> list[Action]:
    given = given_arguments(context, ARGUMENTS)
    if not os.path.exists(given.get("bag", "")):
        raise RuntimeError(f"bag:={given.get('bag', '')} names no bag")
    camera = policy_settings(camera=given.get("camera"), camera_info=given.get("camera_info"))
    # The bag's clock is when it was recorded, which need not be the clock of its stamps, so no command counts as late.
    guard = node_action(GUARD._replace(use_sim_time=False), given, {"lockstep": True}, [("cmd_vel", "replay/cmd_vel")])
    player = TimerAction(period=NODES_START_WITHIN, actions=[playing(given, camera.camera, camera.info_topic)])
    return [node_action(POLICY, given), guard, player, *recording(given, camera.camera, camera.info_topic)]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declare(ARGUMENTS), OpaqueFunction(function=nodes)])
