"""Collect, learn, push and follow the trial, step after step. It can be stopped, rolled back and resumed."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from liqnav_adapt.adapter import Adapter
from liqnav_adapt.graph import Graph, version_text
from liqnav_adapt.link.client import FailedGraphError, Link, LinkLostError, Upload
from liqnav_adapt.link.messages import EXPLORATION_STEPS, MAX_EXPLORATION, Status
from liqnav_adapt.live.journal import Entry, Journal, standing_steps, version_of
from liqnav_adapt.live.station import Station
from liqnav_adapt.settings import AdaptSettings
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.airframe_id import AirframeId
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_firmware.device import Mode
from liqnav_firmware.results import Result

MIN_BAUD = 57600
NAP = 0.05  # s
MISSES = 2  # flights in a row that belie their prediction; one may be a gust
MOST_DOUBT = 1.5  # a gust can fail a trial too, so it does not grow far
MOST_REFITS = 4  # one flight of a noisy vehicle may be too little evidence
LONG_WAIT = 10.0  # s more than the ticks should take

State = Literal["stopped", "collecting", "learning", "uploading", "on_trial", "done"]
_WAITING_FOR = {
    Mode.DISARMED: "the vehicle is disarmed",
    Mode.STANDBY: "the vehicle's own flight stack has the motors: {standby}",
    Mode.PILOTS_PID: "the pilot has switched to the PID",
}
_SLOW = {
    "collecting": "too few ticks arrive unbroken; the line may be slow or noisy, or the throttle at idle",
    "on_trial": "the trial does not end; the throttle may be at idle",
}

logger = logging.getLogger(__name__)


class Report(NamedTuple):
    state: State
    obstacle: str  # why nothing moves on, if so
    steps_done: int
    device: Status | None


def check_live_settings(settings: AdaptSettings, baud: int) -> None:
    if baud < MIN_BAUD:
        raise InputError(f"baud: adapting needs {MIN_BAUD} or more, since at {baud} too few ticks arrive unbroken")
    if not settings.gate:
        raise InputError("gate: no candidate may fly untested on a vehicle, so adapting over a port needs `gate: true`")
    if settings.exploration > MAX_EXPLORATION:
        raise InputError(f"exploration: the firmware allows {MAX_EXPLORATION} at most, not {settings.exploration:g}")


class Session:
    def __init__(self, link: Link, journal: Journal) -> None:
        """It begins stopped. The link then belongs to its station's thread."""
        check_live_settings(journal.log.settings, link.port.baud)
        self.journal, self._settings = journal, journal.log.settings
        self._state: State = "stopped"
        self._running, self._closing = threading.Event(), False
        self._setbacks = 0  # graphs that failed or were rolled back
        self._overdue_at, self._standing = 0.0, 0
        self._fitted_to: tuple[int, int] | None = None  # a boot, after so many setbacks
        self._checked: set[int] = set()  # graphs that flew as predicted
        self._noted_revert: tuple[int, int] | None = None
        self._fault: Exception | None = None
        link.expect(AirframeId.of(journal.controller(0).airframe))
        link.on_failure = self._drop
        for version, reason in link.failed.items():
            self._drop(version, reason)
        self.station = Station(link)
        threading.Thread(target=self._work, name="adaptation", daemon=True).start()

    def start(self) -> None:
        if self._state == "done":
            raise InputError(f"the run in {self.journal.folder} is finished; start the program again for a new one")
        self._running.set()

    def stop(self) -> None:
        """Exploration ends and no further upload begins. Whatever flies goes on flying."""
        self._running.clear()

    def roll_back(self) -> Status:
        """Stops, and returns the device to its previous graph or its PID. The run drops the graph that flew."""
        self.stop()
        self._setbacks += 1
        status = self.station.call(Link.roll_back)
        if status.revert_reason is Result.ROLLED_BACK:
            self.journal.mark(status.reverted, "reverted", status.revert_reason.explain())
        return status

    def close(self) -> None:
        self._closing = True
        self.stop()
        self.station.close()
        self.journal.release()

    def report(self) -> Report:
        """Raises whatever has ended the session, such as a wrong key."""
        if fault := self.station.fault or self._fault:
            raise fault
        device, obstacle = self.station.link.status, ""
        if not (device and self.station.connected):
            obstacle = "the device does not answer"
        elif hint := _SLOW.get(self._state):
            obstacle = _WAITING_FOR.get(device.mode, hint if self._now() > self._overdue_at else "")
            obstacle = obstacle.format(standby=device.standby.text)
        state = self._state if self._running.is_set() or self._state == "done" else "stopped"
        return Report(state, obstacle, self.journal.steps_done, device)

    def _work(self) -> None:
        try:
            self._adapter = Adapter(self.journal.controller(0), self._settings, self.journal.log.seed)
            while not (self._closing or self.journal.log.finished):
                try:
                    if self._running.wait(NAP):
                        self._advance()
                except LinkLostError:
                    time.sleep(NAP)  # `report` tells of it, and the step is tried again
            self._state = "done" if self.journal.log.finished else "stopped"
        except Exception as error:
            self._fault = error

    def _now(self) -> float:
        return self.station.link.port.now()

    def _drop(self, version: int, reason: Result) -> None:
        """On the link's thread, so that the log has a failure at once, even if the run is learning, stopped or done."""
        self._setbacks += 1
        self.journal.mark(version, "reverted", reason.explain())

    def _advance(self) -> None:
        self._state, self._overdue_at = "collecting", self._now() + LONG_WAIT
        status = self.station.call(Link.connect)
        self._note(status)
        setbacks = self._setbacks
        if self._standing != self.journal.standing:
            self._return_to_standing()
        graph = Graph.of(self._adapter.incumbent.network())
        # Each graph that had to go is a sign that the plant is less well known than its fit says.
        self._adapter.doubt = min(1 + sum(entry.fate == "reverted" for entry in self.journal.log.steps) / 4, MOST_DOUBT)
        if status.progress is Result.ON_TRIAL:
            self._follow_trial()
        elif self.journal.steps_done and self._fitted_to != (status.boot, setbacks):
            self._refit(status.boot, setbacks)
        elif status.active != graph.version and self._may_fly(graph, status):
            self._deliver(graph, setbacks)
        elif status.active == graph.version and graph.version not in self._checked and self._adapter.fit:
            self._check(graph.version)
        elif self.journal.steps_done >= self._settings.steps:
            self.journal.finish()
        elif (telemetry := self._collect()) and setbacks == self._setbacks:
            self._fitted_to = status.boot, setbacks
            self._learn(telemetry, setbacks)

    def _return_to_standing(self) -> None:
        *_, self._standing = standing = standing_steps(self.journal.log.steps)
        networks = [self.journal.controller(step).network() for step in standing if step]
        self._adapter.return_to(self.journal.controller(self._standing), networks)

    def _refit(self, boot: int, setbacks: int) -> None:
        """After a restart or a failure, the vehicle may differ from its fit. No graph goes to it on the old one."""
        flown: list[Telemetry] = []
        while telemetry := self._collect():
            self._state, flown = "learning", [*flown, telemetry]
            self._adapter.resume(self.journal.steps_done, flown)
            if self._adapter.fit or len(flown) == MOST_REFITS:
                self._fitted_to = boot, setbacks
                return
            self._state = "collecting"

    def _note(self, status: Status) -> None:
        """A device tells of its last rollback for ever, even one from before this run pushed the same graph."""
        revert, version = (status.boot, status.revert_tick), version_text(status.reverted)
        flown = any(
            entry.graph == version and entry.fate in ("on_trial", "confirmed") for entry in self.journal.log.steps
        )
        is_news, self._noted_revert = revert != self._noted_revert and status.reverted != status.active, revert
        if is_news and flown and status.revert_reason is Result.ROLLED_BACK:
            self.journal.mark(status.reverted, "reverted", status.revert_reason.explain())
        if status.progress is Result.CONFIRMED:
            self.journal.mark(status.active, "confirmed")

    def _may_fly(self, graph: Graph, status: Status) -> bool:
        """The gate knows only the incumbent, and that may be worse than the PID."""
        entries = self.journal.log.steps
        if entries[self._standing].fate in ("reverted", "held_back") or not self._adapter.fit:
            return False
        if objection := self._adapter.objection_beside_pid():
            self.journal.mark(graph.version, "held_back", objection)
        elif status.active and all(entry.graph != version_text(status.active) for entry in entries):
            logger.warning("replacing graph %s, which this run did not make", version_text(status.active))
        return not objection

    def _deliver(self, graph: Graph, setbacks: int) -> None:
        def push(link: Link) -> Upload | None:
            wanted = self._running.is_set() and setbacks == self._setbacks  # asked here, so none slips in between
            return link.push(graph) if wanted else None

        self._state = "uploading"
        try:
            if upload := self.station.call(push):
                self.journal.mark(graph.version, "on_trial", upload_seconds=upload.seconds)
        except FailedGraphError:
            self._drop(graph.version, Result.FAILED_BEFORE)

    def _follow_trial(self) -> None:
        self._state, link = "on_trial", self.station.link
        self._wait(lambda: link.status is None or link.status.progress is not Result.ON_TRIAL)

    def _check(self, version: int) -> None:
        """The device's own watch sees only a graph that is plainly bad. This sees one that is worse than predicted."""

        def roll_back(link: Link) -> Status | None:
            return link.roll_back() if link.connect().active == version else None

        for _ in range(MISSES):
            if not (telemetry := self._collect(version)):
                return
            check = self._adapter.check(telemetry)
            self.journal.note_flight(version, check.flown, check.predicted)
            if not check.objection:
                self._checked.add(version)
                return
        if self.station.call(roll_back):
            self._setbacks += 1
            self.journal.mark(version, "reverted", check.objection or "")

    def _collect(self, version: int | None = None) -> Telemetry | None:
        """While exploring; or, given a graph's version, its own flight for as long as it is active."""
        settings, recorder, link, telemetry = self._settings, self.station.recorder, self.station.link, None
        exploration = 0 if version else settings.exploration
        self._overdue_at += settings.transitions / RATE_LOOP_HZ

        def is_over() -> bool:
            nonlocal telemetry
            telemetry = recorder.take(settings.transitions, round(exploration * EXPLORATION_STEPS) > 0, version)
            return telemetry is not None or bool(version and link.status and link.status.active != version)

        recorder.clear()
        self.station.call(lambda link: link.explore(exploration))
        self._wait(is_over)
        with contextlib.suppress(LinkLostError):
            self.station.call(lambda link: link.explore(0))
        return telemetry

    def _learn(self, telemetry: Telemetry, setbacks: int) -> None:
        self._state, adapter = "learning", self._adapter
        objection = adapter.step(telemetry)
        if self._closing:
            return
        if setbacks != self._setbacks:
            objection = "it was learned from a graph that was reverted meanwhile"
            self._return_to_standing()
        fitted = adapter.fit.gap if adapter.fit else None
        if objection:
            self.journal.add(Entry(fate="rejected", reason=objection, fitted_gap=fitted), telemetry, None)
        else:
            version = version_of(adapter.incumbent)
            self.journal.add(Entry(fate="accepted", graph=version, fitted_gap=fitted), telemetry, adapter.incumbent)
            self._standing = self.journal.steps_done

    def _wait(self, done: Callable[[], bool]) -> None:
        while self._running.is_set() and not done():
            time.sleep(NAP)
