import os
import shutil
from pathlib import Path

import pytest

from helpers import ROOT, room, write_ply
from liqnav.jobs.workers import Workers
from liqnav.ros.workspace import Workspace
from liqnav.training.collection import Collection, collect
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.settings import sim_settings
from mavlink_packets import loopback_socket

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["LIQNAV_CACHE"] = str(folder := tmp_path_factory.mktemp("cache"))
    yield
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def own_config_folder(tmp_path_factory, monkeypatch):
    """No test reads or makes the user's real key."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))


@pytest.fixture
def workspace(monkeypatch):
    monkeypatch.setenv(
        "ROS_DOMAIN_ID", str(20 + (os.getppid() + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])) % 80)
    )
    return Workspace.find()


@pytest.fixture
def udp():
    with loopback_socket() as opened:
        yield opened


@pytest.fixture(scope="session")
def test_data():
    """Real scans and reference pictures, which are not ours to ship."""
    folder = Path(os.environ.get("LIQNAV_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "views" / "views.json").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set LIQNAV_TEST_DATA to the folder of real scans")
    return folder


@pytest.fixture(scope="session")
def flat(test_data):
    return load_scene(test_data / "scenes" / "flat.compressed.ply", "+z")


@pytest.fixture(scope="session")
def hall():
    return load_scene("hall")


@pytest.fixture(scope="session")
def small_room():
    return Scene("room", room())


@pytest.fixture(scope="session")
def room_file(tmp_path_factory):
    return write_ply(tmp_path_factory.mktemp("scenes") / "room.ply", room())


@pytest.fixture(scope="session")
def paper_data(tmp_path_factory, room_file):
    """Four flights of the paper's expert, at irregular intervals."""
    sim = sim_settings(scene=str(room_file), up="+z", irregular=True)
    collect(folder := tmp_path_factory.mktemp("data"), Collection(sim, "paper"), 4, Workers(1))
    return folder
