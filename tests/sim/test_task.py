import itertools
import math

import numpy as np
import pytest

from helpers import room
from liqnav.cli.flights.evaluate import score_text
from liqnav.evaluation.runs import evaluate
from liqnav.evaluation.saliency import Given, saliency
from liqnav.evaluation.scores import mean_interval, summarise, wilson_interval
from liqnav.flight import fly_episode, rollout
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.errors import InputError
from liqnav_core.geometry import Command, wrap_angle
from liqnav_policy.interface import Action
from liqnav_policy.policy_file import Policy
from liqnav_sim.scenes.scene import Scene
from liqnav_sim.settings import sim_settings
from liqnav_sim.tasks.balls.expert import expert_command
from liqnav_sim.tasks.balls.judge import Judge
from liqnav_sim.tasks.balls.starts import draw_start
from liqnav_sim.tasks.episodes import Episode, EpisodeState
from liqnav_sim.tasks.task import Waypoint
from liqnav_sim.timing import irregular_intervals, steady_frame_ticks
from liqnav_sim.world import World


def start_offsets(window):
    rng, target = np.random.default_rng(0), np.array([1.0, 2.0, 3.0])
    offsets = np.array([draw_start(rng, target, window).to_local(target) for _ in range(2000)])
    assert all(POLICY_CAMERA.sees(*offset) for offset in offsets)
    return offsets


def test_starts_follow_algorithm_1():
    forward, left, up = start_offsets("full").T
    distance = np.hypot(forward, left)
    at_side = np.isclose(np.abs(np.degrees(np.arctan2(left, forward))), 31.5)
    assert 1 <= distance.min() < 1.01 < 1.99 < distance.max() <= 2
    assert at_side.mean() == pytest.approx(0.75, abs=0.03)
    assert (left > 0).mean() == pytest.approx(0.5, abs=0.03)
    np.testing.assert_allclose(np.abs(up[~at_side]), np.minimum(0.5, 0.3 * distance[~at_side]))


def test_corner_starts_use_all_four_corners():
    from_centre = POLICY_CAMERA.project(start_offsets("corner")) - (128, 72)
    assert (np.abs(from_centre) > (115, 65)).all()
    assert len(np.unique(np.sign(from_centre), axis=0)) == 4


def test_irregular_intervals_have_the_papers_range_and_mean():
    seconds = irregular_intervals(np.random.default_rng(0), 50_000) / 240
    assert (seconds.min(), seconds.max()) == (0.1, 1.0)
    assert seconds.mean() == pytest.approx(0.33, abs=0.02)


def test_a_rate_that_does_not_divide_the_tick_rate_does_not_drift():
    assert next(itertools.islice(steady_frame_ticks(7), 7000, None)) == 240_000


def test_the_expert_is_the_same_in_a_mirror():
    offsets = np.random.default_rng(0).uniform((0.2, -1, -0.5), (2, 1, 0.5), (2000, 3))
    left, right = ([expert_command(offset * (1, turn, 1), turn) for offset in offsets] for turn in (1, -1))
    np.testing.assert_allclose(np.multiply(left, (1, -1, 1, -1)), right)


@pytest.fixture
def judges(monkeypatch):
    """Every one that is made, in order."""
    made, begin = [], Judge.__init__
    monkeypatch.setattr(Judge, "__init__", lambda judge, turn: made.append(judge) or begin(judge, turn))
    return made


def test_the_expert_hikes_100_targets_in_the_hall_on_a_course_that_keeps_the_rules(hall, judges):
    world = World(sim_settings(), hall)
    targets = world.episode.waypoints

    def check(_):
        if len(targets) > 1 and targets[-1].shown_at == world.time:
            offset = targets[-1].position - world.state.position
            turned = wrap_angle(math.atan2(offset[1], offset[0]) - judges[-2].arrival_heading)
            assert math.degrees(turned) == pytest.approx(60 if targets[-2].colour == "red" else -60)
            assert 1 - 1e-9 <= np.linalg.norm(offset) <= 1.75
            assert hall.free_space.clearance(targets[-1].position) >= 0.3
            checked.append(targets[-1])

    checked = targets[:1]
    episode = fly_episode(world, None, each_tick=check)
    assert (episode.state, len(checked), world.task.standing(0, world.time)) == (EpisodeState.COMPLETE, 100, [])
    assert 42 <= sum(target.colour == "red" for target in targets) <= 58


def test_a_crash_fails_a_target_even_during_its_turn(small_room, judges):
    world = World(sim_settings(), small_room)
    (judge,) = judges
    episode = rollout(world, lambda _: world.expert_command() if judge.arrival_heading is None else Command(up=-1))
    assert (episode.outcomes, judge.arrival_heading is None) == (["crashed"], False)


@pytest.mark.parametrize(("task", "passed"), [("single", 6), ("corner", 6), ("pair", 12)])
def test_the_expert_passes_the_short_tasks_at_irregular_intervals(small_room, task, passed):
    score = evaluate(World(sim_settings(task=task, irregular=True), small_room), None, 6)
    assert (score["passed"], score["failed"]) == (passed, 0)


def test_running_out_of_room_is_neither_a_pass_nor_a_failure():
    score = evaluate(world := World(sim_settings(targets=20), Scene("corridor", room((16, 1.0, 3)))), None, 3)
    assert (score["out_of_room"], score["failed"], score["passed"]) == (3, 0, sum(score["lengths"]))
    assert 0 < max(score["lengths"]) < 20
    assert (score["completed"], score["pass_rate"], score["by_colour"]["red"]["pass_rate"]) == (0, None, None)
    assert "0 of 3 runs completed" in score_text(world, score)
    assert "100.0%" not in score_text(world, score)


def test_one_failure_in_thousands_is_not_printed_as_a_perfect_score(small_room):
    passed, crashed = (Waypoint(np.zeros(3), "red", outcome=outcome) for outcome in ("passed", "crashed"))
    score = summarise([Episode(9000, [passed] * 5000 + [crashed], {}, EpisodeState.FAILED, "crashed")])
    assert " 99.9% of checkpoints" in score_text(World(sim_settings(), small_room), score)


def test_a_policy_that_gives_nan_fails_by_that_name(small_room):
    policy = Policy()
    policy.step = lambda observation, state: Action(np.full(4, np.nan), state)
    score = evaluate(World(sim_settings(task="single", rate=0.5), small_room), policy, 1)
    assert score["failure_reasons"] == {"not_finite": 1}
    with pytest.raises(InputError, match="NaN or infinite"):
        saliency(policy, Given({"image": np.zeros((144, 256, 3), np.uint8)}, policy.initial_state()))


@pytest.mark.parametrize("value", [0, 40, 100])
def test_equal_lengths_leave_room_for_runs_that_were_not_seen(value):
    (low, high), (tighter_low, tighter_high) = (mean_interval([value] * runs, 100) for runs in (5, 500))
    assert 0 <= low <= tighter_low <= value <= tighter_high <= high <= 100
    assert high - low == pytest.approx(100 * wilson_interval(0, 5)[1])
    assert 0 < tighter_high - tighter_low < 1


def test_intervals_match_tabulated_values():
    assert wilson_interval(96, 100) == pytest.approx([0.9016, 0.9843], abs=1e-4)
    assert wilson_interval(0, 10) == pytest.approx([0, 0.2775], abs=1e-4)
    assert mean_interval([4, 5, 6], 100) == pytest.approx([5 - 4.3027 / 3**0.5, 5 + 4.3027 / 3**0.5], abs=1e-3)
