"""liqnav fly"""

import re
from argparse import Namespace

from liqnav.cli.flight_settings import described, flight_settings
from liqnav.cli.result import Result
from liqnav.flight import fly
from liqnav.reports.flight_report import check_report_folder, write_report
from liqnav.ros.flight import fly_over_ros
from liqnav.ros.runner import Runner
from liqnav.ros.workspace import Workspace
from liqnav_core.errors import InputError
from liqnav_policy.policy_file import Policy
from liqnav_policy.settings import policy_settings
from liqnav_sim.task import HikeState
from liqnav_sim.world import World

DEFAULT_TARGETS = 5


def run(arguments: Namespace) -> Result:
    if not arguments.ros and (arguments.real_time or arguments.namespace):
        raise InputError("--real-time and --namespace need --ros")
    if not re.fullmatch(r"/?([A-Za-z_]\w*/)*([A-Za-z_]\w*)?", arguments.namespace, re.ASCII):
        raise InputError(f"--namespace takes names like drone1 or lab/drone1, not {arguments.namespace!r}")
    arguments.lockstep = arguments.ros and not arguments.real_time
    sim, guard = flight_settings(arguments, targets=DEFAULT_TARGETS)
    check_report_folder(arguments.out)
    piloting = policy_settings(policy=arguments.policy)
    policy = Policy(piloting.policy, piloting.threads)
    workspace = Workspace.find() if arguments.ros else None
    # The report needs the world in any case, and loading it first refuses a bad scene before any node starts.
    world = World(sim)
    if workspace:
        with Runner(workspace, arguments.namespace) as runner:
            log = fly_over_ros(runner, sim, piloting, guard)
    else:
        log = fly(world, policy, guard)

    details = described(sim) | {"policy": str(policy.path), "ros": arguments.ros}
    summary = write_report(arguments.out, world, log, details)
    last = log.checkpoints[-1].outcome
    ending = (last if last.failed else log.state).value.replace("_", " ")
    lines = [f"passed {log.passed} of {log.length} checkpoints in {summary['seconds']:.0f} s: {ending}"]
    if log.state is HikeState.OUT_OF_ROOM:
        area = world.scene.free_space.area
        lines.append(f"the scene's open area is {area:.0f} square metres; if that is wrong, check --up and its scale")
    return Result(summary, "\n".join(lines + [f"{kind:8} {path}" for kind, path in summary["files"].items()]))
