"""Finds the built ROS workspace, whether or not the shell has sourced it."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from liqnav_core.errors import InputError
from liqnav_core.ros.discovery import localhost_variables

SETUP_SCRIPT = Path(sys.prefix, "liqnav-workspace", "setup.bash")  # a link that `make setup` leaves


@dataclass(frozen=True)
class Workspace:
    environment: dict[str, str]

    @classmethod
    def find(cls) -> "Workspace":
        environment = dict(os.environ)
        if _prefix(environment, "liqnav_policy") is None and SETUP_SCRIPT.exists():
            script = 'source "$1" >&2 && env -0'
            listing = subprocess.check_output(["bash", "-c", script, "bash", SETUP_SCRIPT.resolve()])
            sourced = dict(entry.split("=", 1) for entry in os.fsdecode(listing).split("\0") if "=" in entry)
            # A ROS set-up script exports its own default range; only the user's own choice should stand.
            sourced.pop("ROS_AUTOMATIC_DISCOVERY_RANGE", None)
            environment |= sourced
        return cls(environment | localhost_variables(environment))

    def prefix(self, package: str) -> Path:
        prefix = _prefix(self.environment, package)
        if prefix is None:
            raise InputError(
                f"the ROS package {package} is not built; run `make setup` in a checkout, or source install/setup.bash"
            )
        return prefix


def _prefix(environment: dict[str, str], package: str) -> Path | None:
    prefixes = (Path(entry) for entry in environment.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if entry)
    return next((p for p in prefixes if (p / "share/ament_index/resource_index/packages" / package).exists()), None)
