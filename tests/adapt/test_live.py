"""Adaptation over a pseudo-terminal: the command, the run's log, and the node."""

import copy
import json
import os
import signal
import subprocess
from contextlib import closing
from dataclasses import replace
from functools import partial, partialmethod

import numpy as np
import pytest
from tqdm import tqdm

from helpers import BRIEF_TRIAL, LIQNAV, ROOT, command, liqnav, mild_adaptation, simulated_vehicle, wait_until
from liqnav.cli.flights import fly_adapting
from liqnav.reports.live_report import write_live_report
from liqnav.ros.adaptation import AdaptationWatch
from liqnav.ros.runner import Runner
from liqnav.training.rates.live import adapt_over_link
from liqnav_adapt.adapter import Adapter
from liqnav_adapt.controller import RateController
from liqnav_adapt.forecast import Check
from liqnav_adapt.graph import Graph, version_text
from liqnav_adapt.link.client import Link
from liqnav_adapt.link.ports import SerialPort
from liqnav_adapt.live.journal import Entry, Journal, read_log, version_of
from liqnav_adapt.live.session import Report, Session
from liqnav_adapt.settings import adapt_settings, adapter_settings
from liqnav_adapt.sticks import GENTLE
from liqnav_adapt.sysid.gap_fit import Fit
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.errors import InputError
from liqnav_core.gap import Gap
from liqnav_core.key import create_key, key_path, read_key
from liqnav_core.ros.graph import ADAPTER
from liqnav_core.settings import override
from liqnav_sim.vehicle.airframe import load_airframe
from rigs import KEY, Bench, Gimbal
from ros_helpers import children, in_a_terminal, is_running, need_upstream_launch, probe

SHIPPED = RateController.load()
SHIPPED_VERSION = version_text(Graph.of(SHIPPED.network()).version)
QUICK = {"refinements": 0, "transitions": 600}
AS_PREDICTED = Check(1.0, 1.0, None)


def quick_config(folder, **changes):
    (folder / "quick.yaml").write_text(json.dumps(QUICK | changes))
    return folder / "quick.yaml"


def journal(out, restart=False, seed=0, **changes):
    return Journal(out, SHIPPED, override(adapt_settings(), QUICK | changes), seed, restart)


def open_link(port):
    return Link(SerialPort(str(port)), read_key(key_path()))


def test_a_killed_run_resumes_on_a_restarted_vehicle_and_ends_with_its_graph_flying(tmp_path, monkeypatch):
    port, folder = tmp_path / "port", tmp_path / "out/run-001"
    gap, settings = mild_adaptation(tmp_path, steps=3)
    words = ["adapt", "--port", port, "--config", settings, "--out", folder.parent, *BRIEF_TRIAL, "--json"]
    with (
        simulated_vehicle(port, "--gap", gap),
        subprocess.Popen([LIQNAV, *words], stderr=subprocess.DEVNULL) as first,
    ):
        wait_until(lambda: (folder / "log.json").exists() and len(read_log(folder).steps) > 1, 120)
        first.kill()
    flown = (folder / "telemetry-001.npz").read_bytes()
    with simulated_vehicle(port, "--gap", gap):
        monkeypatch.setenv("TQDM_DISABLE", "1")
        done = liqnav(*words)
        assert done.returncode == 0, done.stderr
        link = open_link(port)
        with closing(link.port):
            status = link.connect()
    summary = json.loads(done.stdout)
    assert ("resuming" in done.stderr, summary["passed_its_trial"]) == (True, True)
    assert (len(summary["steps"]), (folder / "telemetry-001.npz").read_bytes()) == (3, flown)
    assert summary["after"]["mae"] < 0.9 * summary["before"]["mae"]
    assert set(summary["pid"]) == {"mae", "mae_aggressive", "smoothness", "power"}
    assert summary["fitted_gap"]["delay"] == pytest.approx(0.002, abs=0.001)
    assert all(step["flown_error"] < 2 * step["predicted_error"] for step in summary["steps"][1:] if step["accepted"])
    assert status.active == Graph.of(RateController.load(summary["files"]["controller"]).network()).version
    assert (status.exploring, status.missed_ticks) == (False, 0)


def test_a_session_outlasts_an_unplugged_port_and_gives_a_restarted_vehicle_its_graph_back(tmp_path):
    port, run = tmp_path / "port", journal(tmp_path, steps=50, refinements=40)
    with simulated_vehicle(port, "--gap", "none"):
        session = Session(open_link(port), run)
        session.start()
        boot = wait_until(lambda: (device := session.report().device) and device.active and device).boot
    with closing(session):
        wait_until(lambda: session.report().obstacle == "the device does not answer")
        with simulated_vehicle(port, "--gap", "none"):
            device = wait_until(lambda: (now := session.report().device).boot != boot and now.active and now)
    assert version_text(device.active) in [entry.graph for entry in run.log.steps]


def test_a_controller_that_is_worse_than_the_pid_is_never_pushed(tmp_path):
    run = journal(tmp_path, steps=1)
    with simulated_vehicle(tmp_path / "port"), closing(Session(open_link(tmp_path / "port"), run)) as session:
        session.start()
        wait_until(lambda: session.report().state == "done")
        assert session.report().device.ticket == 0
        with pytest.raises(InputError, match="finished"):
            session.start()
    assert run.log.steps[run.standing].fate == "held_back"
    assert not (run.folder / "controller.npz").exists()


def test_a_graph_that_the_device_reverts_is_dropped_with_the_reason(tmp_path, monkeypatch):
    run = journal(tmp_path, steps=1)
    step = Adapter.step

    def gate_is_fooled(adapter, telemetry):
        step(adapter, telemetry)
        agent = SHIPPED.agent.thinned(10)
        agent.actor.layers[-1][0][:] *= -1
        adapter.incumbent = RateController(agent, SHIPPED.airframe, SHIPPED.trim)
        monkeypatch.setattr(Adapter, "objection_beside_pid", lambda *_: None)

    monkeypatch.setattr(Adapter, "step", gate_is_fooled)
    port = tmp_path / "port"
    with simulated_vehicle(port, "--gap", "none"), closing(Session(open_link(port), run)) as session:
        session.start()
        wait_until(lambda: session.report().state == "done")
    assert (run.log.steps[1].fate, run.standing) == ("reverted", 0)
    assert "tracking error" in run.log.steps[1].reason
    assert version_text(session.report().device.active) == SHIPPED_VERSION


def test_a_resumed_run_pushes_nothing_to_a_vehicle_on_which_its_controller_is_worse_than_the_pid(tmp_path):
    port, run = tmp_path / "port", journal(tmp_path, steps=1)
    run.add(Entry(fate="rejected", fitted_gap=Gap()), Telemetry(*np.zeros((5, 1))), None)
    with simulated_vehicle(port), closing(Session(open_link(port), run)) as session:
        session.start()
        wait_until(lambda: session.report().state == "done")
        assert session.report().device.ticket == 0
    assert run.log.steps[0].fate == "held_back"


def test_a_run_ends_only_after_its_graphs_trial_and_an_older_revert_does_not_count(tmp_path, monkeypatch):
    bench, run = Gimbal(GENTLE, seed=0), journal(tmp_path, steps=1)
    bench.link.push(Graph.of(SHIPPED.network()))
    bench.link.roll_back()
    run.add(Entry(fate="rejected"), Telemetry(*np.zeros((5, 1))), None)

    def disarm_and_allow(*_):
        bench.armed = False

    monkeypatch.setattr(Adapter, "objection_beside_pid", disarm_and_allow)
    monkeypatch.setattr(bench.plant, "step", lambda motors, step=bench.plant.step: bench.armed and step(motors))
    with closing(Session(bench.link, run)) as session:
        session.start()
        wait_until(lambda: session.report().state == "on_trial" and "disarmed" in session.report().obstacle)
        assert (run.log.finished, run.log.steps[0].fate) == (False, "on_trial")
        bench.armed = True
        wait_until(lambda: session.report().state == "done")
    assert run.log.steps[0].fate == "confirmed"


def other_controller(**changes):
    return replace(SHIPPED, agent=copy.deepcopy(SHIPPED.agent), **changes)


def test_a_late_failure_is_logged_even_after_the_run_and_its_graph_is_no_result(tmp_path, monkeypatch):
    bench, run, newer = Bench(), journal(tmp_path, steps=1), other_controller(trim=np.array([1e-4, 0, 0, 0]))
    run.add(Entry(fate="accepted", graph=version_of(newer)), Telemetry(*np.zeros((5, 1))), newer)
    monkeypatch.setattr(Adapter, "resume", lambda adapter, *_: setattr(adapter, "fit", True))
    monkeypatch.setattr(Adapter, "objection_beside_pid", lambda *_: None)
    with closing(Session(bench.link, run)) as session:
        monkeypatch.setattr(Adapter, "check", lambda *_: AS_PREDICTED)
        monkeypatch.setattr(session, "_collect", lambda *_: True)
        session.start()
        wait_until(lambda: session.report().state == "done")
        assert RateController.load(run.folder / "controller.npz").content() == newer.content()
        bench.gyro = [400.0, 0.0, 0.0]
        wait_until(lambda: not (run.folder / "controller.npz").exists())
    assert read_log(run.folder).steps[1].fate == "reverted"
    assert (run.folder / "controller-001.npz").exists()


def test_after_a_late_failure_the_run_fits_the_plant_again_and_goes_on_from_the_graph_before(tmp_path, monkeypatch):
    bench, run, newer = Bench(), journal(tmp_path, steps=2), other_controller(trim=np.array([1e-4, 0, 0, 0]))
    run.add(Entry(fate="accepted", graph=version_of(newer)), Telemetry(*np.zeros((5, 1))), newer)
    fitted_with = []

    def fit(adapter, *_):
        adapter.fit = Fit(Gap())
        fitted_with.append(bench.device.active_version)

    def fail_while_learning(adapter, _):
        bench.gyro = [400.0, 0.0, 0.0]
        wait_until(lambda: run.log.steps[1].fate == "reverted")
        bench.gyro = [0.0] * 3

    monkeypatch.setattr(Adapter, "resume", fit)
    monkeypatch.setattr(Adapter, "step", fail_while_learning)
    monkeypatch.setattr(Adapter, "objection_beside_pid", lambda *_: None)
    with closing(Session(bench.link, run)) as session:
        monkeypatch.setattr(Adapter, "check", lambda *_: AS_PREDICTED)
        monkeypatch.setattr(session, "_collect", lambda *_: Telemetry(*np.zeros((5, 1))))
        session.start()
        wait_until(lambda: session.report().state == "done")
    assert [entry.fate for entry in run.log.steps] == ["confirmed", "reverted", "rejected"]
    assert (fitted_with, version_text(bench.device.active_version)) == ([0, 0], SHIPPED_VERSION)


@pytest.mark.parametrize(("misses", "fate"), [(1, "confirmed"), (2, "reverted")])
def test_a_graph_that_twice_belies_its_prediction_is_rolled_back(tmp_path, monkeypatch, misses, fate):
    bench, run, check = Gimbal(GENTLE, seed=0), journal(tmp_path, steps=1), Adapter.check
    run.add(Entry(fate="rejected"), Telemetry(*np.zeros((5, 1))), None)
    objections = iter(["it flew badly"] * misses)

    def checked(adapter, telemetry):
        real = check(adapter, telemetry)
        assert real.objection is None
        return real._replace(objection=next(objections, None))

    monkeypatch.setattr(Adapter, "check", checked)
    monkeypatch.setattr(Adapter, "objection_beside_pid", lambda *_: None)
    with closing(Session(bench.link, run)) as session:
        session.start()
        wait_until(lambda: session.report().state == "done")
    first = run.log.steps[0]
    assert (first.fate, bool(bench.device.active_version)) == (fate, misses == 1)
    assert first.reason == "it flew badly" * (misses - 1)
    assert first.flown_error == pytest.approx(first.predicted_error, rel=0.3)


def test_a_session_does_nothing_to_another_airframe(tmp_path):
    bench = Bench(airframe=load_airframe("heavy"))
    with closing(Session(bench.link, journal(tmp_path))) as session:
        session.start()
        with pytest.raises(InputError, match="built for the airframe 'Heavy quadrotor'"):
            wait_until(lambda: not session.report())
    assert not Link(bench.port, KEY).connect().exploring


def test_waiting_is_told_without_a_progress_bar(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("liqnav_core.progress.tqdm.__init__", partialmethod(tqdm.__init__, disable=True))
    reports = iter([Report("collecting", "it is disarmed", 0, None), Report("done", "", 1, None)])
    monkeypatch.setattr(Session, "report", lambda _: next(reports))
    monkeypatch.setattr(Session, "start", lambda _: None)
    adapt_over_link(Bench().link, journal(tmp_path))
    assert capsys.readouterr().err == "liqnav: waiting: it is disarmed\n"


def test_a_run_resumes_only_for_the_same_content_and_loses_no_file(tmp_path):
    def begun(controller):
        run = Journal(tmp_path, controller, adapt_settings(), 0, False)
        run.release()
        return run

    run = begun(SHIPPED)
    (run.folder / "telemetry-001.npz").write_text("flown just before a kill")
    run.add(Entry(fate="accepted", graph="0badf00d"), Telemetry(*np.zeros((5, 1))), SHIPPED)
    assert (run.folder / "earlier/001/telemetry-001.npz").read_text() == "flown just before a kill"
    run.log.steps[0].graph = "0badf00d"  # as an exporter that wrote other bytes named them
    run.mark(int.from_bytes(bytes.fromhex("0badf00d"), "little"), "confirmed")
    assert [entry.graph for entry in begun(other_controller()).log.steps] == [SHIPPED_VERSION] * 2
    wiser = other_controller()
    wiser.agent.source.critics[0].weights[0] += 1
    noisier = replace(wiser, airframe=SHIPPED.airframe.model_copy(update={"gyro_noise_deg": (2, 2, 2)}))
    assert [begun(controller).folder.name for controller in (wiser, noisier)] == ["run-002", "run-003"]


def test_only_the_same_unfinished_run_resumes_and_no_run_is_replaced(tmp_path):
    def folder_of(**changes):
        run = journal(tmp_path, **changes)
        run.release()
        return run.folder.name, run.steps_done

    run = journal(tmp_path)
    run.add(Entry(fate="rejected"), Telemetry(*np.zeros((5, 1))), None)
    with pytest.raises(InputError, match="another program"):
        journal(tmp_path)
    run.release()
    assert folder_of() == ("run-001", 1)
    assert [folder_of(restart=True), folder_of(seed=1), folder_of(seed=1, steps=2)] == [
        (f"run-00{n}", 0) for n in (2, 3, 4)
    ]
    run = journal(tmp_path, seed=1, steps=2)
    run.finish()
    assert folder_of(seed=1, steps=2) == ("run-005", 0)
    (tmp_path / "run-005/log.json").write_text("{")
    with pytest.raises(InputError, match="restart to begin a new run"):
        journal(tmp_path)
    assert len(read_log(tmp_path / "run-001").steps) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "paper"], "needs `gate: true`"),
        (["--baud", "38400"], "needs 57600"),
        (["--gap", "gap.yaml"], "not both"),
        (["--key", "other"], "wrong key"),
        (["--port", "none"], "no such port"),
        ([], "built for the airframe 'Heavy quadrotor'"),
    ],
)
def test_adapting_over_a_port_refuses_before_it_makes_a_folder(tmp_path, options, cause):
    create_key(tmp_path / "other")
    with simulated_vehicle(tmp_path / "port", *([] if options else ["--airframe", "heavy", "--gap", "none"])):
        done = liqnav("adapt", "--port", "port", *options, cwd=tmp_path)
    assert (done.returncode, (tmp_path / "out").exists()) == (2, False)
    assert cause in done.stderr


def test_the_node_waits_for_its_port_then_starts_stops_and_rolls_back(workspace, tmp_path):
    parameters = {
        "port": str(tmp_path / "port"),
        "out": str(tmp_path),
        "config": str(quick_config(tmp_path, steps=50, refinements=40)),
    }
    with Runner(workspace, "drone") as runner:
        runner.start_node(ADAPTER, parameters)
        early = probe(workspace, "no_port", "/drone")
        with simulated_vehicle(tmp_path / "port", "--gap", "none"):
            seen = probe(workspace, "adaptation_services", "/drone")
    assert ("no such port" in early["status"]["obstacle"], early["start"][0]) == (True, False)
    assert [seen["idle"][key] for key in ("state", "exploring", "active_graph")] == ["stopped", False, "PID"]
    assert seen["start"][0] == seen["stop"][0] == seen["rollback"][0] is True
    dropped = seen["stopped"]["active_graph"]
    assert seen["rolled back"]["last_revert"] == f"{dropped}: it was rolled back from the ground"
    assert seen["rollback"][1] == f"active: {seen['rolled back']['active_graph']}" != f"active: {dropped}"
    assert {entry.fate for entry in read_log(tmp_path / "run-001").steps if entry.graph == dropped} == {"reverted"}
    assert runner.processes["adapter"].returncode == 0


@pytest.mark.usefixtures("workspace")
def test_a_hike_completes_on_the_firmware_and_the_same_flight_adapts(tmp_path, room_file, capsys, monkeypatch):
    """Whether a graph is ready before the hike ends or in the hover after it depends on the machine's speed."""
    monkeypatch.setattr(fly_adapting, "write_live_report", partial(write_live_report, pid_generations=1))
    gap, settings = mild_adaptation(tmp_path, steps=3)
    options = ["--scene", room_file, "--targets", 4, "--gap", gap, "--adapt-config", settings]
    summary = command(capsys, "fly", "--ros", "--adapt", *options, "--video-size", 128, 64, "-o", tmp_path / "out")
    assert [summary[key] for key in ("state", "airframe", "rate_loop")] == ["complete", "racer", "firmware"]
    assert "confirmed" in [step["fate"] for step in summary["adaptation"]["steps"]]
    assert summary["adaptation"]["after"]["mae"] < 0.9 * summary["adaptation"]["before"]["mae"]
    assert "fly --ros --adapt" in subprocess.check_output(["make", "-n", "adapt"], cwd=ROOT, text=True)


def test_only_the_changes_of_graph_during_the_hike_are_counted():
    watch = AdaptationWatch(adapter_settings(port="port"))
    for graph, hiking in [("PID", True), ("a", True), ("", True), ("a", True), ("b", True), ("c", False)]:
        watch.note({"active_graph": graph, "obstacle": "", "steps_done": 0, "steps": 3, "state": "learning"}, hiking)
    assert watch.swaps_in_hike == 2


def test_upstream_ros2_launch_adapts_and_stops_cleanly(workspace, tmp_path, room_file):
    need_upstream_launch(workspace)
    launch = ["ros2", "launch", "liqnav_adapt", "adapt.launch.py", f"scene:={room_file}", "namespace:=drone"]
    with in_a_terminal(launch, env=workspace.environment, cwd=tmp_path) as process:
        seen, nodes = probe(workspace, "adapting_flight", "/drone"), children(process)
        os.killpg(process.pid, signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert seen["folder"] == str(tmp_path / "out/adapt/run-001")
    assert (len(nodes), any(map(is_running, nodes)), output.count("finished cleanly")) == (4, False, 4)
    assert "Traceback" not in output
