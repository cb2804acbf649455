"""The settings that `fly`, `eval`, `collect` and `saliency` share: config/, then the user's files, then the options."""

import logging
from argparse import Namespace
from typing import Any

from liqnav.cli.flags import given
from liqnav.flight import for_scoring, guard_for, limits_of
from liqnav.steering import Steering
from liqnav_core.errors import InputError
from liqnav_core.observation import DEPTH
from liqnav_core.ros.graph import default_policy
from liqnav_core.settings import override, read_yaml
from liqnav_policy.interface import BasePolicy
from liqnav_policy.python_policy import load_policy
from liqnav_policy.settings import GuardSettings, policy_settings
from liqnav_sim.rules import Rules
from liqnav_sim.settings import CHANGED, HARD, SimSettings, sim_settings
from liqnav_sim.tasks.loading import load_task_file
from liqnav_sim.world import World

logger = logging.getLogger(__name__)


def world_settings(arguments: Namespace, **command_defaults: Any) -> SimSettings:
    if arguments.irregular and arguments.rate is not None:
        raise InputError("give --rate or --irregular, not both")
    sim = sim_settings(**command_defaults)
    if arguments.hard:
        sim = override(sim, read_yaml(HARD), str(HARD))
    if arguments.changed:
        sim = override(sim, read_yaml(CHANGED), str(CHANGED))
    if arguments.config:
        sim = override(sim, read_yaml(arguments.config), str(arguments.config))
    options = given(arguments, "sim")
    if arguments.rate is not None:
        options["irregular"] = False  # a file's irregular frames would ignore the option
    sim = override(sim, options, "options")
    is_own = sim.task_file and not isinstance(load_task_file(sim.task_file), Rules)
    if is_own and options["task"]:
        raise InputError(f"{sim.task_file} sets a TASK of its own; leave out --task")
    if options["targets"] is not None and (is_own or sim.task != "hike"):
        raise InputError(
            f"--targets sets the length of a hike, and the task is {sim.task_file if is_own else sim.task}"
        )
    return sim


def chosen_policy(arguments: Namespace, sim: SimSettings) -> BasePolicy | None:
    """None is the expert."""
    if not getattr(arguments, "expert", False):
        if sim.task == "places" and not (arguments.policy or sim.task_file):
            raise InputError("places needs a --policy that was trained in this scene, by `liqnav train --task places`")
        piloting = policy_settings(policy=arguments.policy or default_policy(sim.task, sim.map) or None)
        return load_policy(piloting.policy, piloting.threads)
    if arguments.policy:
        raise InputError("give --policy or --expert, not both")
    return None


def chosen_limits(arguments: Namespace, policy: BasePolicy | None, sim: SimSettings) -> GuardSettings:
    files = filter(None, [arguments.guard])
    limits = limits_of(policy, sim, *files, obstacle_stop=getattr(arguments, "obstacle_stop", None))
    # --run shows one of eval's runs again.
    return for_scoring(limits) if getattr(arguments, "run", None) is not None else limits


def make_ready(world: World, policy: BasePolicy | None, limits: GuardSettings) -> GuardSettings:
    """Fits the rig to the policy, and refuses one that cannot fly here. Returns the guard's settings for it."""
    Steering(world, policy).rehearse()
    if limits.obstacle_stop and DEPTH not in world.rig.pictures:
        logger.warning("the rig gives no depth, so there is no obstacle stop")
    return guard_for(world, policy, limits)
