"""One run, flown by real ROS 2 nodes in separate processes."""

import json
import logging
import select
import time
from collections import deque
from collections.abc import Iterator
from typing import IO

from liqnav.flight import FlightLog, Watcher, flight_bar, show_progress
from liqnav.ros.adaptation import AdaptationWatch
from liqnav.ros.flight_recording import OWN_ENGAGE, HeldGuard
from liqnav.ros.runner import Runner
from liqnav.ros.transcript import Event, Transcript
from liqnav_core.errors import InputError
from liqnav_core.geometry import Vector3
from liqnav_core.observation import NEAR_ZERO
from liqnav_core.ros.graph import ADAPTER, GUARD, POLICY, REHEARSAL_REMAPPINGS, SIMULATOR, VEHICLE, as_onboard
from liqnav_policy.settings import GuardSettings, PolicySettings
from liqnav_sim.settings import SimSettings
from liqnav_sim.tasks.episodes import STOPPED, EpisodeState
from liqnav_sim.world import World

REPORTER = "liqnav.ros.reporter"
MAX_STALL = 300.0  # s without progress; a very large scene takes minutes to load

logger = logging.getLogger(__name__)


def node_settings(world: World) -> SimSettings:
    """For a simulator node that is the same as this world, with the camera that a policy fitted to it."""
    fitted = {} if world.settings.rig else {"camera": world.rig.main.spec.model_dump_json(exclude_unset=True)}
    return world.settings.model_copy(update=fitted)


def send_goal(runner: Runner, goal: Vector3) -> None:
    """To the nodes of a flight that is under way."""
    runner.tell(REPORTER, json.dumps([goal[0], goal[1], goal[2] or NEAR_ZERO]))


def fly_over_ros(
    runner: Runner,
    world: World,
    sim: SimSettings,
    policy: PolicySettings | None,
    guard: GuardSettings,
    adaptation: AdaptationWatch | None = None,
    watcher: Watcher | None = None,
) -> FlightLog:
    """`world` follows the nodes' episode, to be drawn. With no policy, a node of the user's steers.

    With `adaptation`, the vehicle hovers after its hike until that is over too.
    """
    transcript, steers, ended, note = Transcript(), False, False, ""
    policy_node = as_onboard(POLICY) if sim.has_companion else POLICY
    if sim.has_companion:
        _start_rehearsal(runner, sim, guard)
    else:
        runner.start_node(SIMULATOR, sim.model_dump(mode="json"))
        runner.start_node(GUARD, guard.model_dump(mode="json"), *[OWN_ENGAGE] * isinstance(guard, HeldGuard))
    try:
        with flight_bar("flying over ROS 2", world) as bar:
            for event in _events(runner, runner.start_module(REPORTER)):
                if "adaptation" not in event:
                    transcript.add(event)
                elif adaptation:
                    bar.set_postfix_str(note := adaptation.note(event["adaptation"], hiking=not ended), refresh=False)
                    bar.update(0)
                if not transcript.has_begun:
                    continue
                if watcher or "status" in event:
                    moment = transcript.latest()
                    world.episodes.adopt(0, transcript.episode(moment.time))
                    show_progress(bar, world, moment.time)
                    if watcher:
                        watcher(moment._replace(adaptation=note))
                # Nothing moves until the policy runs, so starting it last loses none of the flight.
                if not steers:
                    steers = True
                    if policy:
                        runner.start_node(policy_node, policy.model_dump(mode="json"))
                    if adaptation:
                        runner.start_node(ADAPTER, adaptation.settings.model_dump(mode="json"))
                if not ended and (ended := transcript.has_ended) and policy:
                    runner.stop(POLICY)
                if ended and (not adaptation or adaptation.over):
                    break
    except KeyboardInterrupt:
        if not (world.episodes.has_no_end and transcript.has_begun):
            raise
    log = transcript.log()
    if log.episode.flying:
        log.episode.state, log.episode.outcome = EpisodeState.STOPPED, STOPPED
    world.episodes.adopt(0, log.episode)
    return log


def _start_rehearsal(runner: Runner, sim: SimSettings, guard: GuardSettings) -> None:
    from liqnav.sitl.companion import companion_settings  # pymavlink would slow every other flight's start

    logger.info("starting %s, which then arms and takes off", sim.sitl)
    port, remappings = runner.port, [":=".join(rule) for rule in REHEARSAL_REMAPPINGS]
    runner.start_node(SIMULATOR, sim.model_dump(mode="json") | {"port": port})
    runner.start_node(as_onboard(GUARD), guard.model_dump(mode="json"), *remappings)
    runner.start_node(VEHICLE, companion_settings(sim.autopilot, port, guard).model_dump(mode="json"), *remappings)


def _events(runner: Runner, stream: IO[bytes]) -> Iterator[Event]:
    unfinished, progressed_at = b"", time.monotonic()
    progress: dict[str, int] = {}
    unread: deque[bytes] = deque()
    while time.monotonic() - progressed_at < MAX_STALL:
        runner.check_alive()
        # Lockstep outruns a watcher. Left in the pipe, its events would block the reporter, which would lose some.
        while select.select([stream], [], [], 0 if unread else 0.2)[0] and (chunk := stream.read(1 << 16)):
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            # The middleware prints its own warnings on standard output.
            unread.extend(line for line in lines if line.startswith(b"{"))
        if unread:
            event, before = json.loads(unread.popleft()), dict(progress)
            if event.get("status") == EpisodeState.FLYING:
                progress["stamp"] = event["stamp"]
            elif "adaptation" in event:
                progress["steps"] = event["adaptation"]["steps_done"]
            if progress != before:
                progressed_at = time.monotonic()
            yield event
    raise InputError(f"the nodes made no progress for {MAX_STALL:.0f} s; a firewall may be blocking DDS on loopback")
