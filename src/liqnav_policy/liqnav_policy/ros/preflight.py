"""Listens to the sensors and the autopilot that the onboard launch would use, for the preflight check."""

import contextlib
import functools
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import rclpy
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu

from liqnav_core.errors import InputError
from liqnav_core.observation import DEPTH, IMAGE, IMU
from liqnav_core.ros.graph import GUARD, POLICY, VEHICLE, default_policy
from liqnav_core.ros.messages import to_nanoseconds
from liqnav_core.ros.parameter_files import node_parameters
from liqnav_core.ros.process import starting_ros
from liqnav_core.settings import override
from liqnav_policy.autopilots.settings import VehicleSettings, vehicle_settings
from liqnav_policy.interface import BasePolicy
from liqnav_policy.pairing import Pairing
from liqnav_policy.preflight.autopilot import LEAST_RATE, AutopilotCheck
from liqnav_policy.preflight.camera import CameraCheck
from liqnav_policy.preflight.finding import Finding
from liqnav_policy.preflight.streams import Arrival, check_rate, check_stamps
from liqnav_policy.python_policy import load_policy
from liqnav_policy.readings import Readings, check_fed_by_topics
from liqnav_policy.ros.backends import open_backend
from liqnav_policy.ros.pictures import Pictures
from liqnav_policy.settings import GuardSettings, PolicySettings, guard_settings, policy_settings

DISCOVERY, LISTENING, POLL = 2.0, 3.0, 0.005  # s
GUARD_ARGUMENTS, VEHICLE_ARGUMENTS = ("rate", "fence", "obstacle_stop"), ("backend", "connection")
OTHER_ARGUMENTS = ("task", "params_file", "namespace", "record")


class Onboard(NamedTuple):
    policy: PolicySettings
    guard: GuardSettings
    vehicle: VehicleSettings | None
    namespace: str

    @classmethod
    def of(cls, given: Mapping[str, str]) -> "Onboard":
        """From the arguments of onboard.launch.py."""
        known = {*PolicySettings.model_fields, *GUARD_ARGUMENTS, *VEHICLE_ARGUMENTS, *OTHER_ARGUMENTS}
        if unknown := given.keys() - known:
            raise InputError(f"{min(unknown)}: the onboard launch takes no such argument")
        namespace, file = given.get("namespace", ""), given.get("params_file")

        def values(node: str, arguments: Any) -> dict[str, Any]:
            stored = node_parameters(Path(file).expanduser(), node, namespace) if file else {}
            stored.pop("use_sim_time", None)
            return stored | {name: given[name] for name in arguments if name in given}

        policy = override(policy_settings(), values(POLICY.name, PolicySettings.model_fields), "arguments")
        policy = override(policy, {"policy": policy.policy or default_policy(given.get("task", ""), bool(policy.map))})
        vehicle = values(VEHICLE.name, VEHICLE_ARGUMENTS)
        return cls(
            policy,
            override(guard_settings(), values(GUARD.name, GUARD_ARGUMENTS), "arguments"),
            None if vehicle.get("backend") == "none" else override(vehicle_settings(), vehicle, "arguments"),
            namespace,
        )


def preflight(onboard: Onboard) -> list[Finding]:
    settings = onboard.policy
    policy = load_policy(settings.policy, settings.threads, settings.provider)
    check_fed_by_topics(policy.name, policy.inputs)
    with starting_ros([]):
        node = rclpy.create_node("preflight", namespace=f"/{onboard.namespace.strip('/')}")
    try:
        found = [Finding("policy", f"{policy.name} on {policy.provider}"), *_sensors(node, onboard, policy)]
        return found + _autopilot(node, onboard)
    finally:
        node.destroy_node()
        rclpy.try_shutdown()


def _spin(node: Node, is_done: Callable[[], bool], step: Callable[[], None]) -> None:
    while not is_done():
        rclpy.spin_once(node, timeout_sec=POLL)
        step()


def _arrival(message: Any) -> Arrival:
    return Arrival(time.time(), to_nanoseconds(message.header.stamp) / 1e9)


def _sensors(node: Node, onboard: Onboard, policy: BasePolicy) -> list[Finding]:
    settings, guard, began = onboard.policy, onboard.guard, time.monotonic()
    topics = {IMAGE: settings.camera} if IMAGE in policy.inputs else {}
    topics |= {DEPTH: settings.depth} if DEPTH in policy.inputs or guard.stops_for_obstacles else {}
    checks = {
        kind: CameraCheck(
            kind, node.resolve_topic_name(topic), settings, policy.declared.camera if kind in policy.inputs else None
        )
        for kind, topic in topics.items()
    }

    def see(kind: str, message: Any) -> None:
        arrival = _arrival(message)
        checks[kind].see(message, arrival._replace(stamp=0.0) if feeds[kind].is_unstamped else arrival)

    feeds = {kind: Pictures(node, kind, settings, None, see) for kind in checks}
    others = {IMU: (Imu, settings.imu)} if IMU in policy.inputs else {}
    if not (onboard.vehicle and onboard.vehicle.publish_odom and settings.odom == "odom"):
        others["odom"] = Odometry, settings.odom
    heard = {name: list[Arrival]() for name in others}
    for name, (kind, topic) in others.items():
        note = functools.partial(lambda arrivals, message: arrivals.append(_arrival(message)), heard[name])
        node.create_subscription(kind, topic, note, qos_profile_sensor_data)

    def match() -> None:
        for feed in feeds.values() if settings.reliable and time.monotonic() < began + DISCOVERY else ():
            feed.match_reliability()

    _spin(node, lambda: time.monotonic() > began + DISCOVERY + LISTENING, match)
    found = []
    for kind, check in checks.items():
        if kind in policy.inputs or check.arrivals or node.count_publishers(node.resolve_topic_name(topics[kind])):
            found += check.findings(feeds[kind].rectifier.calibration, guard)
        else:
            found.append(Finding.unchecked(kind, f"nothing publishes {topics[kind]}, so there is no obstacle stop"))
    if IMAGE in policy.inputs and DEPTH in policy.inputs and all(check.arrivals for check in checks.values()):
        found.append(_check_pairing(checks))
    for name, arrivals in heard.items():
        if arrivals:
            rate = check_rate(name, [each.at for each in arrivals], LEAST_RATE, guard, "raise its driver's rate")
            found += [check_stamps(name, arrivals, guard), rate]
        elif name == IMU or guard.fence or Readings(policy.inputs).needs_odometry:
            found.append(
                Finding(name, f"nothing came on {others[name][1]}", f"start its driver, and name its topic in {name}:=")
            )
    return found


def _check_pairing(checks: Mapping[str, CameraCheck]) -> Finding:
    pairing = Pairing[None](list(checks))
    arrivals = sorted((each, kind) for kind, check in checks.items() for each in check.arrivals)
    if any(pairing.add(kind, round(each.stamp * 1e9), None) for each, kind in arrivals):
        return Finding("pairing", "the images' and the depth's stamps match")
    return Finding("pairing", "the images' and the depth's stamps do not match", "have the driver synchronise them")


def _autopilot(node: Node, onboard: Onboard) -> list[Finding]:
    if not (settings := onboard.vehicle):
        return [Finding.unchecked("link", "backend:=none leaves the autopilot to a node of your own")]
    if node.count_publishers(node.resolve_topic_name("vehicle/status")):  # a second caller could take its link from it
        return [Finding("link", "a vehicle node has it", "stop the onboard launch, or its service, for this check")]
    try:
        backend = open_backend(node, settings)
    except InputError as error:
        return [Finding("link", str(error), "put that right, or name another in connection:=")]
    with contextlib.closing(backend):
        check = AutopilotCheck(backend, settings, time.monotonic())
        _spin(node, lambda: check.is_done(time.monotonic()), lambda: check.step(time.monotonic()))
    return check.findings(onboard.guard)
