"""The executable."""

import os
from pathlib import Path

from liqnav_core.ros.process import run_node

CAMERA_PROFILE = Path(__file__).parents[1] / "config/fastdds.xml"
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")  # from Kilted on, and before


def simulator() -> int:
    if os.environ.keys().isdisjoint(PROFILE_VARIABLES):
        os.environ[PROFILE_VARIABLES[os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy")]] = str(CAMERA_PROFILE)
    return run_node("simulator", "liqnav_sim.ros.simulator_node:SimulatorNode")
