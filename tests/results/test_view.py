import contextlib
import http.client
import json
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import LIQNAV, ROOT, block, need, wait_until, write_ply
from liqnav.flight import Moment, fly
from liqnav.ros.transcript import Transcript
from liqnav.view import flight_view, server
from liqnav.view.clicks import clicked_spot, goal_near
from liqnav.view.flight_view import FlightView
from liqnav.view.gaussians import most_visible
from liqnav.view.places import ADD, MOVE, PlaceEditor
from liqnav.view.server import LocalServer
from liqnav.view.stage import Stage
from liqnav.view.viewing import Viewing
from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER
from liqnav_policy.policy_file import Policy
from liqnav_policy.settings import policy_settings
from liqnav_sim.scenes.clearance_grid import distance_grid
from liqnav_sim.scenes.objects import Distractor, Objects
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.scenes.scene_file import Sky
from liqnav_sim.settings import sim_settings
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.tasks.episodes import EpisodeState
from liqnav_sim.world import World

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
PATIENCE = 120  # s; without a GPU, a loaded machine takes seconds over one frame
MAGENTA, CYAN, PATH_YELLOW, REGION_GREEN = (255, 0, 255), (0, 255, 255), (230, 215, 70), (30, 160, 30)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    need(chromium, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 800, "height": 500}, device_scale_factor=0.5) as context:
        context.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        yield context.new_page()


@pytest.fixture(scope="module")
def coarse_room():
    """A magenta floor under a cyan ceiling, in few enough Gaussians to draw without a GPU."""
    splats = block((0, 0, 0), (5, 5, 2.6), spacing=0.2)
    splats.colours[splats.means[:, 2] < 0.05] = np.divide(MAGENTA, 256)
    splats.colours[splats.means[:, 2] > 2.55] = np.divide(CYAN, 256)
    return splats


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """The options of a short flight, and how it goes when nobody watches."""
    scene = write_ply(tmp_path_factory.mktemp("view") / "room.ply", block((0, 0, 0), (5, 5, 2.6), spacing=0.2))
    world = World(sim_settings(scene=str(scene), up="+z", targets=1, seed=7))
    log = fly(world, Policy(policy_settings().policy))
    assert log.passed == 1
    return ["fly", "--scene", scene, "--up", "+z", "--targets", 1, "--seed", 7, "--video-size", 128, 64, "--view"], log


@contextlib.contextmanager
def serving(folder, *arguments):
    said = folder / "said.txt"
    command = [LIQNAV, *map(str, arguments), "--port", "0", "--json"]
    with said.open("w") as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:

        def says(pattern):
            wait_until(lambda: re.search(pattern, said.read_text()) or process.poll() is not None, PATIENCE)
            found = re.search(pattern, said.read_text())
            assert found, said.read_text()
            return found[0]

        def result():
            output, _ = process.communicate(timeout=PATIENCE)
            assert process.returncode == 0, said.read_text()
            assert "Traceback" not in said.read_text()
            return json.loads(output)

        try:
            yield SimpleNamespace(process=process, address=says(r"http://\S+(?= )"), says=says, result=result)
        finally:
            process.kill()


def visit(page, address):
    page.goto(address)
    page.add_style_tag(content=".mantine-Notifications-root { display: none }")  # the warning that there is no GPU
    page.wait_for_selector("#scene")


def pixels_of(page, colour):
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": 470, "height": 500})
    rgb = cv2.imdecode(np.frombuffer(shot, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    return int((np.abs(rgb - np.array(colour)).max(axis=2) < 60).sum())


def listening_hosts(port):
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]


def assert_same_flight(summary, log):
    assert summary["passed"] == log.passed
    assert summary["seconds"] == pytest.approx(log.times[-1], abs=1e-8)
    assert all(Path(file).stat().st_size for file in summary["files"].values())


def test_a_room_is_shown_without_its_ceiling_and_to_this_machine_only(page, tmp_path, coarse_room):
    background = Splats.plain(np.linspace((200, 0, 50), (200, 50, 150), 100), 0.1, 0.5, 0.9)  # as seen through a window
    splats = Splats.join([coarse_room, background])
    file = write_ply(tmp_path / "<img src=x> {1+1} **a**.ply", splats)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.on("websocket", lambda connection: requested.append(connection.url))
    with serving(tmp_path, "scene", "view", file, "--up", "+z") as view:
        port = int(view.address.rsplit(":", 1)[1])
        assert listening_hosts(port) == ["0100007F"]
        visit(page, view.address)
        assert page.text_content("#scene") == str(file)
        wait_until(lambda: pixels_of(page, MAGENTA) > 1000 and pixels_of(page, CYAN) == 0, PATIENCE)
        wait_until(lambda: pixels_of(page, REGION_GREEN) > 20, PATIENCE)
        page.get_by_text("Look from inside").dispatch_event("click")
        wait_until(lambda: pixels_of(page, CYAN) > 1000, PATIENCE)
        assert page.locator(".tabler-icon-adjustments").count() == 1
        assert page.locator(".tabler-icon-share").count() == 0
        view.process.send_signal(signal.SIGINT)
        assert view.result()["shown"] == len(splats)
    assert requested
    assert all(re.match(rf"data:|(blob:)?(http|ws)://127\.0\.0\.1:{port}\b", url) for url in requested), requested


def test_a_flight_waits_for_a_browser_is_shown_and_ends_with_ctrl_c(page, tmp_path, flight):
    options, unviewed = flight
    with serving(tmp_path, *options, "--out", tmp_path / "out") as view:
        assert "flying" not in (tmp_path / "said.txt").read_text()
        visit(page, view.address)
        expect(page.locator("#run")).to_have_text("complete")
        expect(page.locator("#passed")).to_have_text("1 of 1")
        expect(page.locator("#position")).to_have_text("{:.2f}, {:.2f}, {:.2f} m".format(*unviewed.positions[-1]))
        assert page.text_content("#yaw-rate") != "+0°/s"
        page.wait_for_function("[...document.images].some(image => image.naturalWidth === 256)")
        wait_until(lambda: pixels_of(page, PATH_YELLOW) > 5, PATIENCE)
        view.says("close the tab or press Ctrl-C")
        view.process.send_signal(signal.SIGINT)
        summary = view.result()
    assert_same_flight(summary, unviewed)
    assert summary["metres"] == np.linalg.norm(np.diff(unviewed.positions, axis=0), axis=1).sum()


def test_a_flight_over_ros_goes_on_when_its_tab_is_closed(page, tmp_path, flight, workspace):
    options, unviewed = flight
    with serving(tmp_path, *options, "--ros", "--out", tmp_path / "out") as view:
        visit(page, view.address)
        expect(page.locator("#time")).not_to_have_text("0.0 s")
        page.close()
        assert_same_flight(view.result(), unviewed)


def test_a_click_sends_the_drone_there(page, tmp_path, flight):
    (tmp_path / "home.py").write_text("def POLICY(seen): return *seen['goal'], 0\nPOLICY.inputs = ['goal']")
    options = [
        *flight[0][:5],
        "--task",
        "free",
        "--start",
        -1,
        0,
        1.2,
        "--yaw-deg",
        0,
        "--policy",
        tmp_path / "home.py",
    ]
    with serving(tmp_path, *options, "--view", "--video-size", 32, 32, "--out", tmp_path / "out") as view:
        visit(page, view.address)
        expect(page.locator("#time")).not_to_have_text("0.0 s")
        page.mouse.click(260, 250)  # on the floor, beyond the drone
        expect(page.locator("#click")).to_contain_text("goal at")
        goal = np.array(re.findall(r"-?[\d.]+", page.text_content("#click")), float)
        wait_until(lambda: np.abs(position_on(page) - goal).max() < 0.2, PATIENCE)
    assert goal[0] > -0.5
    assert goal[2] == pytest.approx(1.2, abs=0.05)


def position_on(page):
    return np.array(re.findall(r"-?[\d.]+", page.text_content("#position")), float)


def test_a_clicked_goal_lies_before_a_wall_and_under_a_ceiling_that_is_cut_away(coarse_room):
    scene, ahead, down = Scene("room", coarse_room), np.array([1.0, 0, 0]), np.array([0, 0, -1.0])
    assert clicked_spot(scene, np.array([1, 1, 9.0]), down, 1.8) == pytest.approx([1, 1, 0], abs=0.3)
    wall = clicked_spot(scene, np.array([0, 0, 1.0]), ahead, np.inf)
    assert goal_near(distance_grid(scene), wall, ahead, 1.4, 0.5) == pytest.approx([1.9, 0, 1.4], abs=0.2)
    with pytest.raises(InputError, match="nothing under the click"):
        clicked_spot(scene, np.array([0, 0, 9.0]), ahead, np.inf)


def test_a_viewed_flight_keeps_real_time(monkeypatch, coarse_room):
    clock = [100.0]
    fake = SimpleNamespace(monotonic=lambda: clock[0], sleep=lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    monkeypatch.setattr(flight_view, "time", fake)
    world = World(sim_settings(), Scene("room", coarse_room))
    with LocalServer(0) as local:
        view = FlightView(local, world, paced=True)
        for seconds in range(11):
            view.show(Moment(seconds, world.state, HOVER, world.state))
    assert clock[0] - 100 == pytest.approx(10, abs=0.3)


def test_news_that_overtakes_the_odometry_is_held_back():
    transcript, truth = Transcript(), [[0, 0, 1], [0, 0, 0, 1], [0, 0, 0], [0, 0, 0]]
    for second in (1, 3):
        transcript.add({"stamp": second * 10**9, "command": [second, 0, 0, 0]})
    waypoints = [[[1, 0, 1], "red", 0, 0, 2.5, "passed"], [[1, 1, 1], "blue", 0, 2.5, 4, "passed"]]
    status = {"stamp": 4 * 10**9, "started": 0, "status": "complete", "outcome": "passed", "waypoints": waypoints}
    transcript.add(status | {"length": 2, "metrics": {}, "simulators": 1})

    def at(second):
        transcript.add({"stamp": second * 10**9, "truth": truth})
        episode = transcript.episode((moment := transcript.latest()).time)
        return episode.state, moment.command.forward, episode.outcomes, transcript.has_ended

    assert at(2) == (EpisodeState.FLYING, 1, ["pending"], False)
    assert at(4) == (EpisodeState.COMPLETE, 3, ["passed", "passed"], True)


def test_the_first_ctrl_c_waits_for_the_report(tmp_path):
    view, usual = Viewing(print), signal.getsignal(signal.SIGINT)
    with view.reporting(tmp_path):
        signal.raise_signal(signal.SIGINT)
        assert signal.getsignal(signal.SIGINT) is usual
    assert view.interrupted


def test_thinning_keeps_what_is_large_and_opaque():
    scales = [(1, 1, 1e-4), (1, 1, 1), (0.1, 0.1, 0.1), (5, 1e-3, 1e-3), (0.5, 0.5, 0.5)]
    splats = Splats.plain(np.arange(15).reshape(5, 3), scales, 0.5, [0.9, 0.001, 1, 1, 0.9])
    assert most_visible(splats, 2).means[:, 0].tolist() == [0, 12]


def test_an_object_with_no_room_to_fly_is_shown_and_thinning_is_announced(caplog):
    caplog.set_level("INFO", "liqnav")
    with LocalServer(0) as local:
        stage = Stage(local, Scene("box", block((0, 0, 0), (0.3, 0.3, 0.3), spacing=0.02)), marked=True, limit=500)
        stage.look_from_above()
        assert np.linalg.norm(local.initial_camera.position) < 1
    assert (stage.space, stage.shown) == (None, 500)
    assert "no room to fly" in caplog.text
    assert "the 500 most visible of" in caplog.text


@pytest.mark.filterwarnings("ignore:Queued a")  # the server stops while it is still lifting the roof
def test_distractors_move_and_the_sky_is_neither_thinned_nor_framed(coarse_room):
    walker = Distractor(Splats.plain([(0, 0, 0)], 0.1, 1.0), np.array([(0.0, 0, 1), (2, 0, 1)]), speed=0.5)
    scene = Scene("yard", coarse_room, Objects(distractors=[walker]), Sky())
    with LocalServer(0) as local:
        stage = Stage(local, scene, marked=False, limit=1000)
        stage.look_from_above()
        stage.move_distractors(3.0)
        assert local.scene.get_handle_by_name("/world/distractors/0").position.tolist() == [1.5, 0, 1]
        assert np.linalg.norm(local.initial_camera.position) < 20
    assert stage.shown == 1000 + len(scene.sky)


def test_a_busy_port_is_refused_if_chosen_and_passed_over_if_not(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(InputError, match=f"--port {port}: address already in use"):
            LocalServer(port)
        monkeypatch.setattr(server, "FIRST_PORT", port)
        with LocalServer(None) as local:
            assert local.get_port() > port
            with contextlib.closing(http.client.HTTPConnection(local.address.removeprefix("http://"))) as connection:
                connection.request("GET", "/")
                assert connection.getresponse().status == 200


@pytest.mark.parametrize("upgrade", [False, True], ids=["page", "websocket"])
def test_the_view_answers_only_its_own_page(upgrade):
    handshake = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    handshake["Sec-WebSocket-Key"] = "A" * 22 + "=="
    with LocalServer(0) as local:
        own = local.address.removeprefix("http://")

        def status(host, origin):
            headers = {"Host": host} | ({"Origin": origin} if origin else {}) | (handshake if upgrade else {})
            with contextlib.closing(http.client.HTTPConnection(own)) as connection:
                connection.request("GET", "/", headers=headers)
                return connection.getresponse().status

        for host, origin in [(own, None), (own, local.address), ("localhost:9000", "http://localhost:9000")]:
            assert status(host, origin) == (101 if upgrade else 200)
        for origin in ("http://site.invalid", "null", "http://127.0.0.1:1", f"{local.address}.site.invalid"):
            assert status(own, origin) == 403
        for host in ("site.invalid", "localhost.site.invalid:8080"):
            assert status(host, f"http://{host}") == status(host, None) == 403


def test_a_browser_opens_only_from_a_terminal(monkeypatch):
    opened = []
    monkeypatch.setattr(server, "_open_browser", opened.append)
    ours, theirs = pty.openpty()
    with LocalServer(0) as local, open(ours), open(theirs, "w") as terminal, open(os.devnull, "w") as file:
        for stream in (file, terminal):
            with contextlib.redirect_stderr(stream):
                local.invite("")
            assert opened == [local.address] * stream.isatty()


def test_make_passes_the_view_on_and_other_flights_do_not_import_viser():
    def planned(*variables):
        return subprocess.run(["make", "-n", "fly", *variables], cwd=ROOT, capture_output=True, text=True).stdout

    assert "--view" in planned("VIEW=1")
    assert "--view" not in planned("VIEW=0") + planned()
    subprocess.run(
        [sys.executable, "-c", "import sys, liqnav.cli.flights.fly; assert 'viser' not in sys.modules"], check=True
    )


def test_clicks_add_and_move_places_and_each_change_is_saved(tmp_path, room_file):
    (file := tmp_path / "scene.yaml").write_text(f"version: 1\nsplats: {room_file}  # mine\nplaces: []\n")
    scene, down = load_scene(file), np.array([0, 0, -1.0])

    def stored():
        return {place.name: place.point for place in load_scene(file).places}

    with LocalServer(0) as local:
        editor = PlaceEditor(local, Stage(local, scene, marked=True), scene, file)
        editor.click(np.array([1, 1, 2.0]), down)
        assert stored() == {}
        editor.mode.value, editor.name.value = ADD, "<b>café</b>"
        editor.click(np.array([1, 1, 2.0]), down)
        editor.mode.value = ADD
        editor.click(np.array([-2, 0, 2.0]), down)
        assert stored() == {"<b>café</b>": (1, 1, 1.2), "place-1": (-2, 0, 1.2)}
        editor.mode.value = MOVE
        editor.click(np.array([50, 0, 2.0]), down)
        editor.click(np.array([-2, 2, 2.0]), down)
        for name in ("<b>café</b>", " ", "hall"):
            editor.name.value = name
            editor.rename()
        assert stored() == {"<b>café</b>": (1, 1, 1.2), "hall": (-2, 2, 1.2)}
        editor.remove()
    assert list(stored()) == ["<b>café</b>"]
    assert "# mine" in file.read_text("utf-8")
