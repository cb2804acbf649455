"""Goals, maps and the navigate action, with real nodes."""

import numpy as np
import pytest

from helpers import block, command, refusal, write_ply
from liqnav.ros.runner import Runner
from liqnav_core.ros.graph import GUARD, POLICY, SIMULATOR
from liqnav_policy.settings import simulated_guard_settings
from liqnav_sim.splats.cloud import Splats
from ros_helpers import run_probe

SUCCEEDED, CANCELED, ABORTED = 4, 5, 6
SEEK = """
import numpy as np

def POLICY(seen):
    goal = seen["goal"].astype(float)
    bearing = np.arctan2(goal[1], goal[0]) * (np.linalg.norm(goal) > 0.5) * ("depth" in seen)
    return [*(goal * max(np.cos(bearing), 0) ** 2 / max(1, np.linalg.norm(goal))), np.clip(2 * bearing, -1.5, 1.5)]

POLICY.inputs = {inputs}
POLICY.camera = dict(width=32, height=24, fx=16, fy=16, cx=16, cy=12)
POLICY.limits = dict(max_horizontal_speed=1.0, max_yaw_rate=1.5)
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A room with a broad pillar in its middle."""
    return write_ply(
        tmp_path_factory.mktemp("pillar") / "room.ply",
        Splats.join([block((0, 0, 0), (7, 6, 3), 0.2), block((0, 0, 0), (0.2, 2, 3))]),
    )


def seeker(folder, *inputs):
    (folder / "seek.py").write_text(SEEK.format(inputs=["goal", *inputs]))
    return str(folder / "seek.py")


def test_nodes_in_lockstep_fly_a_planned_route_as_one_process_does_and_their_bag_replays(
    workspace, capsys, tmp_path, scene
):
    policy = seeker(tmp_path, "depth")
    options = ("fly", "--scene", scene, "--up", "+z", "--task", "goto", "--map", "--policy", policy)
    options += ("--start", -1, 0.6, 1.5, "--yaw-deg", 30, "--video-size", 64, 32)
    assert "inside a wall" in refusal(capsys, *options, "--goal", 0.1, 0, 1.5, "-o", tmp_path / "none")
    options += ("--goal", 1, 0.6, 1.2)
    (tmp_path / "fence.yaml").write_text("fence: true\nfence_radius: 1.5")
    assert "outside the fence" in refusal(capsys, *options, "--guard", tmp_path / "fence.yaml", "-o", tmp_path / "none")

    alone = command(capsys, *options, "-o", tmp_path / "alone")
    nodes = command(capsys, *options, "--ros", "--record", tmp_path / "bag", "-o", tmp_path / "nodes")
    assert alone["outcome"] == nodes["outcome"] == "passed"
    first, second = (np.loadtxt(each["files"]["series"], delimiter=",", skiprows=1)[:, :4] for each in (alone, nodes))
    assert first == pytest.approx(second, abs=1e-5)
    assert np.abs(first[:, 2]).max() > 1.2
    assert command(capsys, "bag", "replay", tmp_path / "bag", "--policy", policy, "-o", tmp_path / "replay")[
        "reproduced"
    ]


def test_the_action_onboard_with_an_exported_map(workspace, capsys, tmp_path, scene):
    exported = command(capsys, "scene", "map", scene, "--up", "+z", "-o", tmp_path / "room.npz")
    assert "exists already" in refusal(capsys, "scene", "map", scene, "--up", "+z", "-o", tmp_path / "room.npz")
    settings = {"policy": seeker(tmp_path), "blind_rate": 30, "map": exported["file"], "start": "-2 0 1.5 90"}
    with Runner(workspace) as runner:
        runner.start_node(POLICY._replace(use_sim_time=False), settings)
        seen = run_probe(workspace, "navigation_probe.py", "onboard")
    assert seen["hovers with no goal"]
    for name, words in ("wall", "inside a wall"), ("place", "no place 'kitchen'"), ("frame", "in frame base_link"):
        assert seen[name][:2] == [ABORTED, "refused"]
        assert words in seen[name][2]
    assert seen["replaced"][:2] == [ABORTED, "replaced"]
    assert seen["cancelled"] == [CANCELED, "cancelled", "the goal was cancelled", True]
    assert seen["engaged again"] == [ABORTED, "interrupted", "the goal was dropped: the guard is halted", True]
    assert seen["arrived"][:2] == [SUCCEEDED, "arrived"]
    assert seen["position"] == pytest.approx([10, 16, 0], abs=0.5)
    assert seen["plan"][-1] == pytest.approx([10, 16, 0], abs=1e-6)
    assert max(seen["feedback"]) > 4.5
    assert seen["hovers when placed anew"]


def test_free_flight_takes_goal_after_goal(workspace, tmp_path, scene):
    sim = {"scene": str(scene), "up": "+z", "task": "free", "start": "-2 0 1.5", "map": True, "lockstep": True}
    guard = simulated_guard_settings(lockstep=True, obstacle_stop=False, max_horizontal_speed=1.0)
    with Runner(workspace) as runner:
        runner.start_node(SIMULATOR, sim)
        runner.start_node(GUARD, guard.model_dump(mode="json"))
        runner.start_node(POLICY, {"policy": seeker(tmp_path), "simulated_map": True, "lockstep": True})
        seen = run_probe(workspace, "navigation_probe.py", "simulated")
    assert seen["first"][:2] == seen["second"][:2] == [SUCCEEDED, "arrived"]
    assert seen["third"] == pytest.approx([2, 0, 1.5], abs=0.55)


COUNTING = """
class Counting:
    inputs, places = {inputs}, ["far away", "café", "maze"]

    def initial_state(self):
        return 0

    def step(self, observation, frames):
        place = observation["place"]
        return [0.3, 0, 0, 0], frames + 1, float(place == 1 and frames >= 40), float(place == 2)

POLICY = Counting()
"""


def test_places_onboard_arrive_are_lost_or_are_refused_and_then_hover(workspace, tmp_path):
    (policy := tmp_path / "count.py").write_text(COUNTING.format(inputs=["place"]), "utf-8")
    with Runner(workspace) as runner:
        runner.start_node(POLICY._replace(use_sim_time=False), {"policy": str(policy), "blind_rate": 30})
        seen = run_probe(workspace, "places_probe.py")
    assert not seen["before"]
    assert seen["café"] == [SUCCEEDED, "arrived", "holding at the goal", True]
    assert seen["maze"] == [ABORTED, "lost", "it is lost, and hovers", True]
    assert seen["engaged again"] == [ABORTED, "interrupted", "the goal was dropped: the guard is halted", True]
    for name, words in ("attic", "only 'far away', 'café', 'maze'"), ("point", "not to points"):
        assert seen[name][:2] == [ABORTED, "refused"]
        assert words in seen[name][2]
    assert any("looking around" in reason for reason in seen["feedback"])


@pytest.mark.parametrize(("x", "outcome"), [(-1.5, "passed"), (2, "wrong_place")])
def test_the_simulator_judges_what_the_node_says_and_the_bag_replays(workspace, capsys, tmp_path, scene, x, outcome):
    (policy := tmp_path / "count.py").write_text(COUNTING.format(inputs=["image", "place"]), "utf-8")
    places = f"[{{name: maze, x: 0, y: 2, z: 1}}, {{name: café, x: {x}, y: 0, z: 1.5}}]"
    (tmp_path / "scene.yaml").write_text(f"version: 1\nsplats: {scene}\nplaces: {places}", "utf-8")
    options = "--task", "places", "--to", "café", "--start", -2.8, 0, 1.5, "--yaw-deg", 0, "--camera", "32x18@90"
    options += "--scene", tmp_path, "--policy", policy, "--video-size", 64, 32, "-o", tmp_path / "flight"
    assert command(capsys, "fly", "--ros", *options, "--record", tmp_path / "bag")["outcome"] == outcome
    assert command(capsys, "bag", "replay", tmp_path / "bag", "--policy", policy, "-o", tmp_path / "again")[
        "reproduced"
    ]
