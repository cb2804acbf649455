"""The nodes and recorded topics of a flight, for the launch files and the runner that stands in for them."""

import posixpath
from collections.abc import Iterable
from typing import Any, NamedTuple

from liqnav_core.observation import IMU, is_picture, topics_of


class NodeSpec(NamedTuple):
    package: str
    name: str  # of the executable and of the node
    config: str  # under the package's share/config
    use_sim_time: bool
    arguments: tuple[str, ...] | None = None  # those of its settings that are launch arguments; None is all


SIMULATOR = NodeSpec("liqnav_sim", "simulator", "sim.yaml", use_sim_time=False)
GUARD = NodeSpec("liqnav_policy", "guard", "guard.yaml", True, ("rate", "lockstep", "obstacle_stop"))
POLICY = NodeSpec("liqnav_policy", "policy", "policy.yaml", use_sim_time=True)
VEHICLE = NodeSpec("liqnav_policy", "vehicle", "vehicle.yaml", False, ("backend", "connection"))
SIM_GRAPH = (SIMULATOR, GUARD, POLICY._replace(arguments=("policy",)))  # `camera` is the simulator's there

ADAPTER = NodeSpec("liqnav_adapt", "adapter", "adapter.yaml", use_sim_time=True)
ADAPT_GRAPH = (*SIM_GRAPH, ADAPTER)
ADAPT_PRESETS: dict[NodeSpec, dict[str, Any]] = {
    SIMULATOR: {"airframe": "racer", "rate_loop": "firmware", "gap": "default"},
    ADAPTER: {"autostart": True},
}

MAVLINK_AUTOPILOTS = ("px4", "ardupilot")  # a rehearsal flies these through the vehicle node
# A rehearsal engages by itself, so it must never reach a real guard or vehicle node on this machine.
REHEARSAL_ENGAGE = "rehearsal/engage"
REHEARSAL_REMAPPINGS = (("guard/engage", REHEARSAL_ENGAGE), ("vehicle/permit", "rehearsal/permit"))

NO_POLICY = "none"  # in place of a policy file: a node of the user's publishes policy/cmd_vel
GOTO_POLICY = "goto"  # likewise: the shipped goto.onnx
RECORDED = (
    *("policy/cmd_vel", "policy/status", "cmd_vel", "guard/status", "vehicle/status", "pilot/override"),
    *("guard/command", "vehicle/permit", "hike/status", "episode/status", "adaptation/status", "goal_pose"),
    *("goal_place", "navigation/status", "plan", "guard/fence", "/diagnostics", "/tf", "/tf_static"),
)
REPLAY_NAMESPACE = "replay"  # no vehicle listens there
SIMULATORS_TOPICS = ("camera/camera_info", "odom", "ground_truth/odom", "/clock")


def as_onboard(node: NodeSpec) -> NodeSpec:
    return node._replace(use_sim_time=False)


def default_policy(task: str, has_map: bool) -> str:
    """Empty is the shipped ball policy."""
    return GOTO_POLICY if task == "goto" or has_map else ""


def sensor_topics(names: Iterable[str]) -> list[str]:
    """Where the simulator publishes these of an observation's names, if they need topics of their own."""
    return [topic for name in names for topic in (topics_of(name) if is_picture(name) else [IMU] * (name == IMU))]


def absolute_topics(namespace: str, topics: Iterable[str]) -> list[str]:
    return [posixpath.join("/", namespace.strip("/"), topic) for topic in topics]


def info_topic_beside(camera: str) -> str:
    """By convention, CameraInfo lies beside the raw image's topic."""
    return posixpath.join(posixpath.dirname(camera.removesuffix("/compressed")), "camera_info")
