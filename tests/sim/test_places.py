import itertools
import math
import unicodedata

import numpy as np
import pytest

from helpers import block, command, refusal, write_ply
from liqnav.evaluation.runs import evaluate
from liqnav.flight import fly_episode
from liqnav.steering import Steering
from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER
from liqnav_core.routes import resampled
from liqnav_core.settings import load_settings
from liqnav_policy.python_policy import PythonPolicy
from liqnav_sim.environment import FlightEnv
from liqnav_sim.scenes.place_edits import write_places
from liqnav_sim.scenes.scene import Scene, load_scene
from liqnav_sim.scenes.scene_file import Place, SceneFile
from liqnav_sim.settings import CHANGED, sim_settings
from liqnav_sim.splats.cloud import Splats
from liqnav_sim.tasks.task import Start
from liqnav_sim.world import World

NAMES = "salle à manger", "<b>$x^2$</b>: #1", "no"
PLACES = [Place(name=name, x=x, y=y, z=1.2) for name, (x, y) in zip(NAMES, [(-2.5, 2), (2.5, 2), (0, -2)], strict=True)]


@pytest.fixture(scope="module")
def named(small_room):
    return Scene("room", small_room.splats, places=PLACES)


def world_in(scene, **changes):
    return World(sim_settings(task="places", camera="32x18@90", **changes), scene)


class Saying:
    inputs, places = ("image", "place"), NAMES[::-1]

    def __init__(self, arrived=0.0, lost=0.0):
        self.claims, self.heard = (arrived, lost), []

    def step(self, observation, state):
        self.heard.append(int(observation["place"]))
        return HOVER, state, *self.claims


def test_proposed_places_are_roomy_apart_in_reach_and_leave_no_corner_far_off(flat):
    space, points = flat.free_space, np.array([place.point for place in flat.places])
    assert len(points) == 6
    assert space.clearance(points).min() >= 0.4
    assert min(itertools.starmap(math.dist, itertools.combinations(points, 2))) >= 2.5
    assert np.linalg.norm(space.region_points[:, None] - points[:, :2], axis=2).min(1).max() < 6
    assert len(world_in(flat).task.place_names) == 6


def test_runs_take_the_places_in_turn_from_over_3_m_off_and_the_expert_passes(named):
    world = world_in(named)
    for run in range(6):
        world.reset(0, run)
        assert world.observation(["place"])["place"] == run % 3
        assert math.dist(world.state.position, PLACES[run % 3].point) > 3
    score = evaluate(world, None, 3)
    assert score["passed"] == 3
    assert score["spl"] > 0.9


@pytest.mark.parametrize(
    ("aside", "claims", "outcome"),
    [(0.95, (0.6, 0), "passed"), (1.05, (0.6, 0), "wrong_place"), (0, (0.4, 0), "timed_out"), (0, (0.9, 0.9), "lost")],
)
def test_it_passes_only_by_saying_so_within_a_metre(named, aside, claims, outcome):
    world, policy = world_in(named, to=unicodedata.normalize("NFD", NAMES[0])), Saying(*claims)
    world.reset(0, 1, Start((-2.5 + aside, 2, 1.2)))
    episode = fly_episode(world, PythonPolicy(policy))
    assert episode.outcome == outcome
    assert episode.seconds == pytest.approx({"lost": 15, "timed_out": 20}.get(outcome, 0), abs=0.3)
    assert set(policy.heard) == {2}  # the policy's own number for that name


def test_a_policy_gets_neither_position_nor_depth_and_must_know_the_places(named):
    for name in ("goal", "velocity", "odometry", "depth", "imu"):
        (policy := Saying()).inputs = ("image", "place", name)
        with pytest.raises(InputError, match=f"needs {name}"):
            Steering(world_in(named), PythonPolicy(policy))
    (policy := Saying()).places = NAMES[:2]
    with pytest.raises(InputError, match="has no place 'no', only 'salle à manger', '<b>"):
        Steering(world_in(named), PythonPolicy(policy)).rehearse()
    with pytest.raises(InputError, match="room has no place 'attic', only 'salle à manger'"):
        world_in(named, to="attic")


def test_gymnasium_takes_the_claim_as_a_fifth_number(named):
    environment = FlightEnv(named, task="places", camera="32x18@90")
    observation, info = environment.reset(seed=0)
    assert set(observation) == {"image", "dt", "place"}
    assert environment.step([0, 0, 0, 0, 1])[4]["outcome"] == "wrong_place"
    info, ended = environment.reset()[1], False
    while not ended:
        _, reward, ended, _, info = environment.step(info["expert"])
    assert (reward, info["place_name"]) == (1, NAMES[1])


def test_goto_takes_a_places_name(named):
    assert tuple(World(sim_settings(task="goto", to="no"), named).task.goals[0]) == PLACES[2].point


@pytest.mark.parametrize(("x", "cause"), [(4, "is inside a wall"), (2.6, "is out of reach"), (40, "outside the map")])
def test_a_place_that_cannot_be_flown_to_is_refused_before_training(tmp_path, capsys, small_room, x, cause):
    write_ply(tmp_path / "scan.ply", Splats.join([small_room.splats, block((2.6, 0, 0), (1.6, 1.6, 3))]))
    (tmp_path / "scene.yaml").write_text(f"version: 1\nsplats: scan.ply\nplaces: [{{name: a b, x: {x}, y: 0, z: 1.2}}]")
    message = refusal(capsys, "train", "--task", "places", "--scene", tmp_path, "-o", tmp_path / "p.onnx")
    assert "the place 'a b'" in message
    assert cause in message


def test_an_import_proposes_places_and_edited_ones_follow_a_new_scale(tmp_path, capsys, room_file):
    made = command(capsys, "scene", "import", room_file, "-o", tmp_path)
    assert [place.model_dump() for place in load_scene(tmp_path).places] == made["places"] != []
    write_places(tmp_path / "scene.yaml", PLACES)
    command(capsys, "scene", "import", room_file, "-o", tmp_path, "--replace", "--scale", 1.5)
    moved = load_scene(tmp_path).places
    assert tuple(place.name for place in moved) == NAMES
    np.testing.assert_allclose([each.point for each in moved], 1.5 * np.array([each.point for each in PLACES]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "places",
    [
        "",
        "places:\n",
        "places: []\n",
        "places:\n- {name: a, x: 0, y: 0, z: 1}\n",
        "places:\n  - name: a\n    x: 0\n    y: 0\n    z: 1\n",
    ],
)
def test_writing_places_keeps_all_else_as_it_was_typed(tmp_path, encoding, newline, places):
    before, after = "# mine, é\nversion: 1\nsplats: hall  # why\n", "# the scale\nscale: 2.50"
    (file := tmp_path / "scene.yaml").write_text(before + places + after, encoding, newline=newline)
    for wanted in (PLACES, [], PLACES[:1]):
        write_places(file, wanted)
        assert list(load_settings(SceneFile, file).places) == wanted
        assert file.read_text(encoding).startswith(before)
        assert after in file.read_text(encoding)
    with pytest.raises(InputError, match="two are named 'no'"):
        write_places(file, PLACES[2:] * 2)


@pytest.mark.parametrize("name", ["light", "tilt_deg", "camera_drop", "miscalibration", "occlusion", "objects"])
def test_each_change_shows_repeats_with_its_seed_and_is_not_told_to_the_policy(named, name):
    level = getattr(sim_settings(CHANGED), name)
    plain, changed, again = (world_in(named, **{name: value}) for value in (0, level, level))
    differences = []
    for run in range(4):
        for world in (plain, changed, again):
            world.reset(0, run)
        ours, theirs, repeated = (
            world.observation(["image"])["image"].astype(int) for world in (plain, changed, again)
        )
        np.testing.assert_array_equal(theirs, repeated)
        differences.append(np.abs(ours - theirs).mean())
    assert max(differences) > 0.5
    assert (changed.rig.calibrations, changed.state) == (plain.rig.calibrations, plain.state)


def test_added_objects_are_solid_and_leave_the_way_open(named):
    world = world_in(named, objects=12)
    assert len(world.walkers) > 6
    assert all(each.solid for each in world.walkers)
    things = np.vstack([each.splats.means + each.path[0] for each in world.walkers])
    way = resampled(world.task.route(0, None), 0.2)
    assert 0.5 < np.linalg.norm(things[::5, None] - way, axis=2).min() < 1.5
