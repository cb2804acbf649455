"""What the simulator's launch files share."""

import atexit
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from launch_ros.actions import Node

from launch import Action
from liqnav_core.observation import DEPTH, IMAGE, IMU, of_camera
from liqnav_core.ros.bag_launching import recording
from liqnav_core.ros.graph import (
    GUARD,
    MAVLINK_AUTOPILOTS,
    NO_POLICY,
    POLICY,
    REHEARSAL_REMAPPINGS,
    SIMULATOR,
    SIMULATORS_TOPICS,
    VEHICLE,
    NodeSpec,
    as_onboard,
    default_policy,
    sensor_topics,
)
from liqnav_core.ros.guard_presets import beside_simulator
from liqnav_core.ros.launching import (
    arguments_of,
    child_environment,
    config_file,
    describe_policy,
    node_action,
    parameters,
    simulated_guard,
)
from liqnav_core.ros.parameter_files import node_parameters


def flight_arguments(graph: Sequence[NodeSpec]) -> dict[str, str]:
    arguments = arguments_of(*graph)
    del arguments["needs"]  # the policy's file says
    arguments["policy"] += f". With {NO_POLICY}, a node of your own publishes policy/cmd_vel"
    return arguments | {"rviz": "true shows the camera, the path, the plan, the targets and the scene, and sends goals"}


def simulated_flight(
    graph: Sequence[NodeSpec], given: Mapping[str, str], presets: Mapping[NodeSpec, Mapping[str, Any]] | None = None
) -> list[Action]:
    """The simulator takes the policy's camera, unless it has been given one, and the guard takes its limits."""
    values = {node.name: parameters(node, given, (presets or {}).get(node)) for node in graph}
    sim, policy = values[SIMULATOR.name], values[POLICY.name]
    policy |= {"simulated_map": _is_on(sim["map"]), "lockstep": _is_on(sim["lockstep"])}
    policy["policy"] = policy["policy"] or default_policy(str(sim["task"]), policy["simulated_map"])
    if policy["policy"] == NO_POLICY:
        del values[POLICY.name]
        declared: dict[str, Any] = {"needs": []}
    else:
        declared = describe_policy(policy)
    fitted = beside_simulator(sim, declared["needs"], config_file(SIMULATOR, "airframes"))
    rehearses = sim["autopilot"] in MAVLINK_AUTOPILOTS
    presets_of_guard = _rehearsal_guard() if rehearses else simulated_guard(values.get(POLICY.name))
    values[GUARD.name] = parameters(GUARD, given, presets_of_guard | fitted)
    sim["needs"] = " ".join(declared["needs"])
    if "camera" in declared and not (sim["rig"] or sim["camera"]):
        sim["camera"] = json.dumps(declared["camera"])
    if rehearses:
        graph, remappings = [*map(as_onboard, graph), VEHICLE], list(REHEARSAL_REMAPPINGS)
        _connect_rehearsal(values, given)
    else:
        remappings = []
    nodes = [
        node_action(node, given.get("namespace"), values[node.name], remappings=remappings)
        for node in graph
        if node.name in values
    ]
    sensors = [IMAGE, *declared["needs"], *(_rig_sensors(str(sim["rig"])) if sim["rig"] and "record" in given else [])]
    return [*nodes, *recording(given, *sensor_topics(sensors), *SIMULATORS_TOPICS), *_viewer(given)]


def _rehearsal_guard() -> dict[str, Any]:
    return node_parameters(config_file(GUARD, "guard_rehearsal.yaml"), GUARD.name)


def _connect_rehearsal(values: dict[str, dict[str, Any]], given: Mapping[str, str]) -> None:
    """These win over a parameter file, which may be an aircraft's own and name its real port."""
    scratch, sim = tempfile.TemporaryDirectory(prefix="liqnav-"), values[SIMULATOR.name]
    atexit.register(scratch.cleanup)
    sim["port"] = f"{scratch.name}/port"
    link = {"backend": sim["autopilot"], "connection": sim["port"], "system_id": 1, "publish_odom": True}
    values[VEHICLE.name] = parameters(VEHICLE, given) | link
    values[GUARD.name] |= {"engaged": False, "simulated": False}


def _is_on(value: object) -> bool:
    """As pydantic reads it."""
    return str(value).lower() in ("1", "on", "t", "true", "y", "yes")


def _rig_sensors(rig: str) -> list[str]:
    """All that it may have. The simulator checks the file, and says what is wrong with it."""
    preset = config_file(SIMULATOR, "rigs", f"{rig}.yaml")
    try:
        text = rig if rig.startswith("{") else (preset if preset.is_file() else Path(rig).expanduser()).read_bytes()
        cameras = list(yaml.load(text, yaml.BaseLoader)["cameras"])
    except (OSError, yaml.YAMLError, TypeError, KeyError):
        cameras = []
    return [DEPTH, IMU, *(of_camera(camera, name) for camera in cameras for name in (IMAGE, DEPTH))]


def _viewer(given: Mapping[str, str]) -> list[Node]:
    if given.get("rviz", "").lower() != "true":
        return []
    options = {"namespace": given.get("namespace"), "env": child_environment(), "parameters": [{"use_sim_time": True}]}
    layout = os.fspath(config_file(SIMULATOR, "liqnav.rviz"))
    return [Node(package="rviz2", executable="rviz2", arguments=["-d", layout], **options)]
