"""liqnav fly"""

import functools
import logging
import re
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from liqnav.cli.flights import FLY_TARGETS
from liqnav.cli.flights.report import flight_result, video_size
from liqnav.cli.flights.settings import chosen_limits, chosen_policy, make_ready, world_settings
from liqnav.cli.result import Result
from liqnav.far_route import world_with_far_route
from liqnav.flight import fly, guard_for
from liqnav.reports.flight_report import check_report_folder
from liqnav.ros.flight import fly_over_ros, node_settings, send_goal
from liqnav.ros.flight_recording import recording
from liqnav.ros.runner import Runner
from liqnav.ros.workspace import Workspace
from liqnav.view.viewing import viewing
from liqnav_core.errors import InputError
from liqnav_core.new_folder import check_new_folder
from liqnav_core.observation import GOAL, IMAGE
from liqnav_core.ros.graph import ADAPT_PRESETS, NO_POLICY, SIMULATOR, sensor_topics
from liqnav_policy.fence import Fence
from liqnav_policy.navigation.bounds import Bounds
from liqnav_policy.readings import check_fed_by_topics
from liqnav_policy.settings import GuardSettings, policy_settings
from liqnav_sim.tasks.episodes import EpisodeState
from liqnav_sim.world import World

ADAPT_TARGETS = 20  # about as long as adaptation takes

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> Result:
    is_outside = arguments.policy == NO_POLICY
    defaults = ADAPT_PRESETS[SIMULATOR] | {"targets": ADAPT_TARGETS} if arguments.adapt else {"targets": FLY_TARGETS}
    sim = world_settings(arguments, **defaults)
    if sim.has_companion and (arguments.ros or (arguments.run is None and not arguments.expert)):
        arguments.ros = arguments.real_time = True  # through the nodes that run onboard
    _check(arguments)
    takes_clicks = arguments.view and sim.task in ("free", "goto") and not is_outside  # lockstep would outrun the view
    lockstep = arguments.ros and not (arguments.real_time or arguments.adapt or takes_clicks)
    sim = sim.model_copy(update={"lockstep": lockstep})
    out = arguments.out or Path("out/adapt" if arguments.adapt else "out/flight")
    check_report_folder(out, video_size(arguments))
    if arguments.record:
        check_new_folder(arguments.record)
    policy = None if is_outside else chosen_policy(arguments, sim)
    workspace = Workspace.find() if arguments.ros else None
    limits, inputs = chosen_limits(arguments, policy, sim), policy.inputs if policy else ()
    if workspace and policy:
        check_fed_by_topics(policy.name, inputs)
    # The report needs the world in any case, and loading it first refuses a bad scene before any node starts.
    world = world_with_far_route(sim) if arguments.far else World(sim)
    guard = guard_for(world, None, limits) if is_outside else make_ready(world, policy, limits)
    _check_goal_is_fenced_in(world, guard)
    paced, takes_goals = lockstep or not arguments.ros, arguments.expert or GOAL in inputs
    with viewing(world, arguments.view, arguments.view_port, paced, takes_goals) as view:
        if not workspace:
            log = fly(world, policy, guard, view.watcher)
        else:
            sim = node_settings(world).model_copy(update={"needs": " ".join(inputs)})
            piloting = policy_settings(policy=policy.name, simulated_map=sim.map, lockstep=lockstep) if policy else None
            if is_outside:
                logger.info("waiting for a node to answer each frame on policy/cmd_vel")
            with ExitStack() as beside:
                if arguments.record:
                    sensors = sensor_topics(world.rig.provides if sim.rig else dict.fromkeys([IMAGE, *inputs]))
                    guard = beside.enter_context(
                        recording(workspace, arguments.record, arguments.namespace, guard, sensors, not is_outside)
                    )
                runner = beside.enter_context(Runner(workspace, arguments.namespace))
                view.send = functools.partial(send_goal, runner)
                if arguments.adapt:
                    from liqnav.cli.flights.fly_adapting import Adapting  # its imports would slow every other flight

                    adapting = Adapting(arguments, out, sim, runner)
                    log = fly_over_ros(runner, world, adapting.sim, piloting, guard, adapting.watch, view.watcher)
                else:
                    log = fly_over_ros(runner, world, sim, piloting, guard, watcher=view.watcher)
        view.interrupted = log.episode.state is EpisodeState.STOPPED
        if arguments.adapt:
            with view.reporting(adapting.folder):
                return adapting.result(flight_result(arguments, adapting.folder / "flight", world, log, policy))
        with view.reporting(out):
            return flight_result(arguments, out, world, log, policy)


def _check_goal_is_fenced_in(world: World, guard: GuardSettings) -> None:
    fence, goal = Fence(guard), world.shown_goal
    fence.locate(world.state.position, world.state.yaw, 0.0)
    if fence.bounds and goal is not None:
        Bounds(*fence.bounds).check(goal)


def _check(arguments: Namespace) -> None:
    if not arguments.ros and (arguments.real_time or arguments.namespace or arguments.adapt or arguments.record):
        raise InputError("--real-time, --namespace, --record and --adapt need --ros")
    if not arguments.ros and arguments.policy == NO_POLICY:
        raise InputError("--policy none leaves steering to a node of your own, so it needs --ros")
    if arguments.ros and arguments.expert:
        raise InputError("--expert reads the true state, so it cannot fly as a node; leave out --ros")
    if not arguments.adapt and (arguments.restart or arguments.controller or arguments.adapt_config):
        raise InputError("--controller, --adapt-config and --restart need --adapt")
    if not arguments.view and arguments.view_port is not None:
        raise InputError("--port needs --view")
    if not re.fullmatch(r"/?([A-Za-z_]\w*/)*([A-Za-z_]\w*)?", arguments.namespace, re.ASCII):
        raise InputError(f"--namespace takes names like drone1 or lab/drone1, not {arguments.namespace!r}")
