"""Policy, guard and autopilot:  ros2 launch liqnav_policy onboard.launch.py camera:=/image_raw backend:=px4"""

from launch.actions import OpaqueFunction

from launch import Action, LaunchContext, LaunchDescription
from liqnav_core.ros.bag_launching import recording
from liqnav_core.ros.graph import GUARD, POLICY, VEHICLE
from liqnav_core.ros.launching import COMMON_ARGUMENTS, declare, given_arguments, node_action
from liqnav_policy.settings import onboard_changes, policy_settings

ARGUMENTS = COMMON_ARGUMENTS | {
    "camera": "the image topic; one that ends in /compressed carries CompressedImage",
    "camera_info": "its CameraInfo, if not beside it",
    "rate": "its frames per second, until they have been measured",
    "provider": "auto, tensorrt, cuda or cpu",
    "target_size": "the real targets' diameter in metres",
    "velocity_scale": "flies the same path this many times as fast",
    "backend": "px4, ardupilot, mavros, dji or crazyflie; none leaves cmd_vel to a node of your own",
    "connection": "of a MAVLink autopilot",
    "odom": "the odometry topic for the fence",
    "fence": "false flies without odometry",
    "use_sim_time": "true follows /clock, to try it against a simulator",
}


def nodes(context: LaunchContext) -> list[Action]:
    given = given_arguments(context, ARGUMENTS) | {"onboard": "true"}
    graph = (POLICY, GUARD) if given.get("backend") == "none" else (POLICY, GUARD, VEHICLE)
    simulated = given.get("use_sim_time", "").lower() == "true"
    actions = [
        node_action(
            node._replace(use_sim_time=node.use_sim_time and simulated),
            given,
            onboard_changes() if node is GUARD else None,
            remappings=[("odom", given.get("odom", "odom"))] if node is GUARD else [],
            respawn=True,
        )
        for node in graph
    ]
    camera = policy_settings(camera=given.get("camera"), camera_info=given.get("camera_info"))
    return [*actions, *recording(given, camera.camera, camera.info_topic, given.get("odom", "odom"))]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declare(ARGUMENTS), OpaqueFunction(function=nodes)])
