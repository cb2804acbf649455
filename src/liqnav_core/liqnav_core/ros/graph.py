"""The nodes of a simulated flight. The launch file and the runner that stands in for it both start these."""

from collections.abc import Mapping
from typing import NamedTuple


class NodeSpec(NamedTuple):
    package: str
    name: str  # of the executable and of the node
    config: str  # under the package's share/config
    arguments: tuple[str, ...]  # the launch arguments that it takes as parameters
    use_sim_time: bool


SIMULATOR = NodeSpec(
    "liqnav_sim",
    "simulator",
    "sim.yaml",
    ("scene", "up", "rate", "seed", "task", "targets", "lockstep", "airframe", "mount"),
    use_sim_time=False,
)
GUARD = NodeSpec("liqnav_policy", "guard", "guard.yaml", ("rate", "lockstep"), use_sim_time=True)
POLICY = NodeSpec("liqnav_policy", "policy", "policy.yaml", ("policy",), use_sim_time=True)
SIM_GRAPH = (SIMULATOR, GUARD, POLICY)


def loopback_discovery(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that keep a simulated cmd_vel away from real robots, unless the user has chosen a range."""
    if environment.get("ROS_DISTRO") == "humble":
        return {"ROS_LOCALHOST_ONLY": "1"}  # Humble's own setup exports 0, so that is no sign of a choice
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")}
