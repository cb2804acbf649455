"""The navigator, flying a lagging vehicle that a breeze pushes, through rooms that differ from their map."""

import math
import subprocess
import sys
import time

import numpy as np
import pytest

from liqnav_core.camera import Camera
from liqnav_core.distance_grid import DistanceGrid
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose, wrap_angle
from liqnav_policy.navigation.anchor import Anchor
from liqnav_policy.navigation.bounds import Bounds
from liqnav_policy.navigation.navigator import Depth, Navigator
from liqnav_policy.navigation.planner import BackgroundPlanner, Planner
from liqnav_policy.navigation.trips import TripState
from liqnav_policy.readings import Motion

RADIUS, DT, BREEZE = 0.1, 0.2, np.array([0.0, 0.03, 0.0])
CAMERA = Camera.from_fov(24, 18, 90)
NEAR_DOOR, FAR_DOOR = np.s_[30, 6:16], np.s_[30, 34:44]
START, GOAL = (1.0, 1.1, 1.0), (5.0, 1.1, 1.0)


def rooms(*doors):
    """6 by 5 by 2 m, parted by a wall at x = 3."""
    solid = np.pad(np.zeros((59, 49, 19), bool), 1, constant_values=True)
    solid[30] = True
    for door in doors:
        solid[(*door, slice(1, -1))] = False
    return DistanceGrid.from_solids(solid, np.zeros(3), 0.1)


BOTH_OPEN, FAR_OPEN, NEAR_OPEN, SHUT = rooms(NEAR_DOOR, FAR_DOOR), rooms(FAR_DOOR), rooms(NEAR_DOOR), rooms()


def motion(position, yaw=0.0, velocity=(0, 0, 0)):
    turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
    return Motion("odom", np.array(position, float), turn, np.array(velocity, float))


class Flight:
    def __init__(self, known=BOTH_OPEN, planner=Planner):
        self.navigator, self.rng = Navigator(planner(known, RADIUS), Pose()), np.random.default_rng(0)
        self.position, self.velocity, self.yaw, self.frames = np.array(START), np.zeros(3), 0.0, 0
        self.track, self.aims, self.states = [], [], []

    def depth(self, truth):
        rows, columns = np.indices((CAMERA.height, CAMERA.width)) + 0.5
        rays = np.dstack([np.ones_like(rows), (CAMERA.cx - columns) / CAMERA.fx, (CAMERA.cy - rows) / CAMERA.fy])
        ranges = np.arange(0.05, 3.5, 0.05)
        points = self.position + (rays @ Pose.level(self.position, self.yaw).rotation.T)[:, :, None] * ranges[:, None]
        hits = truth.solid[tuple(np.moveaxis(truth.cells_of(points).clip(0, (60, 50, 20)), -1, 0))]
        metres = np.where(hits.any(2), ranges[hits.argmax(2)], np.inf) * self.rng.normal(1, 0.02, rows.shape)
        return Depth(np.where(self.rng.random(rows.shape) < 0.05, np.nan, metres).astype(np.float32), CAMERA)

    def fly(self, truth, seconds, sees=True):
        """Until the trip is over. Like the policy, it stops short of what is in its way."""
        for _ in range(round(seconds / DT)):
            self.frames += 1
            now = motion(self.position, self.yaw, self.velocity)
            aim = self.navigator.aim(now, round(self.frames * DT * 1e9), self.depth(truth) if sees else None)
            self.track.append(self.position), self.aims.append(aim), self.states.append(self.navigator.trip.state)
            if not self.navigator.trip.state.under_way:
                break
            wanted = np.zeros(3) if aim is None else (aim - self.position) / max(1, math.dist(aim, self.position))
            if wanted.any():
                self.yaw += np.clip(wrap_angle(math.atan2(wanted[1], wanted[0]) - self.yaw), -2 * DT, 2 * DT)
            self.velocity += (0.8 * wanted + BREEZE - self.velocity) * DT / 0.4
            self.velocity *= truth.is_clear(self.position, self.position + 2 * DT * self.velocity, 0.05)
            self.position = self.position + DT * self.velocity
        return self.navigator.trip

    def crossing(self):
        return min(self.track, key=lambda point: abs(point[0] - 3))[1]


def test_it_leads_through_a_door_with_a_point_in_sight_and_ends_on_the_goal_itself():
    flight = Flight(FAR_OPEN)
    flight.navigator.go(GOAL)
    trip = flight.fly(FAR_OPEN, 30)
    assert (trip.state, trip.plans) == (TripState.ARRIVED, 1)
    assert math.dist(flight.position, GOAL) <= 0.5
    assert np.linalg.norm(flight.velocity) < 0.3
    assert 2 <= math.dist(flight.aims[0], START) <= 2.5
    assert flight.aims[-1].tolist() == list(GOAL)
    assert all(FAR_OPEN.is_clear(*line, RADIUS) for line in zip(flight.track, flight.aims, strict=True))


def test_a_narrow_door_is_taken_only_if_there_is_no_other():
    for doors, crossing in ([np.s_[30, 9:14]], 1.1), ([np.s_[30, 9:14], FAR_DOOR], 3.9):
        navigator = Navigator(Planner(rooms(*doors), RADIUS), Pose())
        trip = navigator.go(GOAL)
        navigator.aim(motion(START), 0)
        assert np.interp(3, *trip.route[:, :2].T) == pytest.approx(crossing, abs=0.3)


@pytest.mark.parametrize("sees", [True, False], ids=["wood", "glass"])
def test_it_goes_round_a_shut_door_and_does_the_same_again(sees):
    flights = Flight(), Flight()
    for flight in flights:
        flight.navigator.go(GOAL)
        assert flight.fly(FAR_OPEN, 20 if sees else 90, sees).state is TripState.ARRIVED
    assert flight.crossing() > 3.4
    assert np.array_equal(flights[0].track, flights[1].track)


def test_it_hovers_while_somebody_stands_in_the_only_door_and_gives_up_if_they_stay():
    flight = Flight(NEAR_OPEN)
    flight.navigator.go(GOAL)
    assert flight.fly(SHUT, 6).state is TripState.BLOCKED
    assert flight.aims[-1] is None
    assert flight.fly(NEAR_OPEN, 15).state is TripState.ARRIVED

    flight = Flight(NEAR_OPEN)
    flight.navigator.go(GOAL)
    trip = flight.fly(SHUT, 90)
    assert (trip.state, flight.aims[-1]) == (TripState.NO_ROUTE, None)
    assert "blocked" in trip.reason


def test_what_was_seen_fades_while_it_is_out_of_sight():
    from liqnav_policy.navigation.sightings import LASTS, Sightings

    sightings, flight, pose = Sightings(NEAR_OPEN), Flight(), Pose.level(START)
    counts = []
    for moment, truth in (0, NEAR_OPEN), (1, NEAR_OPEN), (2, SHUT), (3, SHUT), (LASTS, None), (LASTS + 4, None):
        sightings.note(truth and flight.depth(truth), pose, 0.0, moment)
        counts.append(bool(len(sightings.obstacles)))
    assert counts == [False, False, False, True, True, False]


@pytest.mark.parametrize(
    ("point", "frame", "words"),
    [
        ((3, 2.5, 1), "", "inside a wall"),
        ((2.85, 2.5, 1), "odom", "too near"),
        ((30, 1, 1), "map", "outside the map"),
        (GOAL, "", "no route"),
        ((1, 4.5, 1), "", "outside the fence"),
        ((1, 1, 0.3), "", "outside the fence"),
        ((math.nan, 1, 1), "", "NaN"),
        ((1e300, 1, 1), "", "far away"),
        ((1, 2, 1), "base_link", "frame base_link"),
    ],
)
def test_a_refused_goal_says_why_and_ends_the_one_before(point, frame, words):
    navigator = Navigator(Planner(SHUT, RADIUS), Pose())
    navigator.fence = Bounds(START, 3, 1, 0.5) if "fence" in words else None
    first = navigator.go((2, 2, 1))
    assert navigator.aim(motion(START), 0) is not None
    second = navigator.go(point, frame)
    assert [navigator.aim(motion(START), stamp) for stamp in (0, 10**8)] == [None, None]
    assert (first.state, second.state) == (TripState.REPLACED, TripState.REFUSED)
    assert words in second.reason


def test_a_route_stays_inside_the_fence():
    navigator = Navigator(Planner(FAR_OPEN, RADIUS), Pose())
    navigator.fence, trip = Bounds((3, 0, 1), 2.6, 1, 1), navigator.go(GOAL)
    assert navigator.aim(motion(START), 0) is None
    assert "inside the fence" in trip.reason


def test_no_goal_outlives_a_disengagement_or_a_long_wait_for_one():
    navigator, here = Navigator(), motion((0, 0, 1.5))
    navigator.note_engaged(True)
    trip = navigator.go((2, 0, 0))
    assert navigator.aim(here, 0).tolist() == [2, 0, 1.5]
    navigator.note_waiting(1000)
    assert trip.state is TripState.FLYING
    navigator.note_engaged(False, "the pilot took over")
    navigator.note_engaged(True)
    assert (navigator.aim(here, 0), navigator.aim(here, 1), trip.state) == (None, None, TripState.INTERRUPTED)

    for waited, flies in (5, True), (40, False):
        navigator.note_engaged(False)
        navigator.go((2, 0, 1))
        navigator.aim(here, waited)
        navigator.note_waiting(waited)
        navigator.note_engaged(True)
        assert (navigator.aim(here, waited + 1) is not None) == flies


def test_without_a_map_it_arrives_only_when_slow_and_gives_up_only_if_told_to():
    navigator = Navigator()
    trip = navigator.go((0.4, 0, 1))
    navigator.aim(motion((0, 0, 1), velocity=(0.4, 0, 0)), 0)
    assert trip.state is TripState.FLYING
    assert navigator.aim(motion((0, 0, 1), velocity=(0.2, 0, 0)), 1) is not None
    assert trip.state is TripState.ARRIVED
    for patience, state in (math.inf, TripState.FLYING), (5, TripState.NO_ROUTE):
        trip = navigator.go((3, 0, 1), patience=patience)
        for second in range(10):
            navigator.aim(motion((0, 0, 1)), second * 10**9)
        assert trip.state is state


def test_a_start_ties_the_map_to_any_odometry_once(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(5):
        navigator, here = Navigator(Planner(NEAR_OPEN, RADIUS)), motion(rng.uniform(-50, 50, 3), rng.uniform(-3, 3))
        anchor = Anchor(navigator, Pose.level(START, math.pi / 2), tmp_path / str(number))
        anchor.note_odometry(here, 0)
        trip = navigator.go(GOAL, "map")
        navigator.aim(here, 0)
        assert here.level.to_local(trip.goal) == pytest.approx([0, -4, 0])
        assert trip.route[[0, -1]] == pytest.approx(np.array([here.position, trip.goal]))
    with pytest.raises(InputError, match="jumped"):
        anchor.note_odometry(motion(here.position + 2), 10**7)
    assert trip.state is TripState.INTERRUPTED

    restarted = Navigator(navigator.planner)
    anchor = Anchor(restarted, Pose.level(START), tmp_path / "0")
    with pytest.raises(InputError, match="restarted"):
        anchor.note_odometry(motion((7, 7, 1.2)), 0)
    trip = restarted.go(GOAL, "map")
    assert restarted.aim(motion((7, 7, 1.2)), 0) is None
    assert "initialpose" in trip.reason
    anchor.place(Pose.level((2, 1, 0)))
    assert restarted.map_pose.to_local((7, 7, 1.2)) == pytest.approx([2, 1, 1.2])
    with pytest.raises(InputError, match="outside the map"):
        anchor.place(Pose.level((9, 1, 1)))


def test_a_planner_in_the_background_answers_only_the_last_goal_and_its_death_stops_the_vehicle():
    def settled(trip):
        deadline = time.monotonic() + 120
        while trip.state in (TripState.PENDING, TripState.PLANNING) and time.monotonic() < deadline:
            time.sleep(0.01)
            navigator.aim(motion(START), next(stamps))
        return trip

    navigator, stamps = Navigator(BackgroundPlanner(FAR_OPEN, RADIUS), Pose()), iter(range(10**9))
    try:
        navigator.go((2, 4, 1))
        assert navigator.aim(motion(START), next(stamps)) is None
        route, at_once = settled(navigator.go(GOAL)).route, Flight(FAR_OPEN)
        at_once.navigator.go(GOAL)
        assert np.array_equal(route, at_once.fly(FAR_OPEN, DT).route)
    finally:
        navigator.planner.process.kill()
    assert "died" in settled(navigator.go((2, 4, 1))).reason


def test_scipy_is_imported_only_with_a_map():
    program = "import sys, liqnav_policy.navigation.anchor; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0
