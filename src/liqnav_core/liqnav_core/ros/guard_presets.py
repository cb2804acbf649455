"""What launch files tell the guard's obstacle stop of the other nodes."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from liqnav_core.observation import DEPTH

AIRFRAME_MARGIN = 0.12  # m kept clear beyond a simulated airframe; a scene's solid voxels stand up to 0.1 m proud
BY_SIGHT = ("single", "corner", "pair", "hike", "places")


def beside_policy(policy: Mapping[str, Any]) -> dict[str, Any]:
    """The guard reads the depth that the policy node is told of."""
    return {name: policy[name] for name in ("depth", "depth_info", "fov")}


def beside_simulator(sim: Mapping[str, Any], needs: Collection[str], airframes: Path) -> dict[str, Any]:
    """As `liqnav fly` fits it. `airframes` is the folder of presets."""
    by_sight = sim["task"] in BY_SIGHT and not sim["rig"] and DEPTH not in needs
    preset = airframes / f"{sim['airframe']}.yaml"
    try:
        text = (preset if preset.is_file() else Path(str(sim["airframe"])).expanduser()).read_bytes()
        fitted = {"keep_clear": float(yaml.load(text, yaml.BaseLoader)["radius"]) + AIRFRAME_MARGIN}
    except (OSError, yaml.YAMLError, TypeError, KeyError, ValueError):
        fitted = {}  # the simulator says what is wrong with the file
    return {"obstacle_stop": not by_sight} | fitted
