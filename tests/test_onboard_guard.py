"""The guard as it is set on an aircraft, and the pilot's scales."""

import itertools
import math

import numpy as np
import onnxruntime
import pytest

from liqnav.flight import fly_ticks
from liqnav_core.errors import InputError
from liqnav_core.geometry import HOVER, Command, yaw_rotation
from liqnav_policy.guard import Guard, GuardState
from liqnav_policy.pilot import Pilot
from liqnav_policy.policy_file import PROVIDERS, Policy
from liqnav_policy.settings import guard_settings, onboard_changes, policy_settings
from liqnav_sim.settings import sim_settings
from liqnav_sim.world import World

AHEAD = Command(0.3, 0.0, 0.0, 0.1)
STEP = 0.02


class Flight:
    """The onboard guard, with odometry and commands at 50 Hz."""

    def __init__(self, engage=True, **changes):
        self.guard, self.now = Guard(guard_settings(**onboard_changes() | changes)), 0.0
        self.position, self.yaw = np.array([10.0, -4.0, 1.0]), 0.7
        self.run(0.2)
        if engage:
            self.guard.engage(self.now)

    def run(self, seconds, command=AHEAD, odometry=True):
        for _ in range(round(seconds / STEP)):
            self.now += STEP
            if odometry:
                self.guard.fence.locate(tuple(self.position), self.yaw, self.now)
            self.flown = self.guard.accept(command, self.now) if command else self.guard.output(self.now)
        return self.guard.state


def test_it_starts_disengaged_and_will_not_engage_without_odometry():
    flight = Flight(engage=False)
    assert (flight.run(1).silent, flight.flown) == (True, HOVER)
    flight.run(0.5, odometry=False)
    with pytest.raises(InputError, match="no odometry"):
        flight.guard.engage(flight.now)
    flight = Flight(fence=False)
    assert (flight.run(1, odometry=False), flight.flown) == (GuardState.PASSING, AHEAD)


@pytest.mark.parametrize(
    ("fault", "state"),
    [
        ({"command": None}, GuardState.STALE),
        ({"command": Command(math.nan)}, GuardState.NOT_FINITE),
        ({"odometry": False}, GuardState.NO_ODOMETRY),
    ],
)
def test_a_fault_means_hover_then_silence_and_flight_again_when_it_ends(fault, state):
    flight = Flight()
    flight.run(1)
    assert (flight.run(0.44, **fault), flight.flown) == (state, HOVER)
    assert flight.run(2.5, **fault) is state
    assert flight.run(0.6, **fault) is GuardState.HANDED_OVER
    assert flight.guard.reason.endswith(state.value.removeprefix("hovering: "))
    assert flight.run(STEP).flying
    assert flight.flown.forward == pytest.approx(STEP)


def test_stop_hovers_at_once_and_holds_until_engaged():
    flight = Flight()
    flight.run(1)
    flight.guard.stop()
    assert (flight.run(STEP), flight.flown) == (GuardState.HALTED, HOVER)
    assert flight.run(4).silent
    flight.guard.engage(flight.now)
    assert flight.run(1) is GuardState.PASSING


def test_the_pilots_override_silences_it_and_it_does_not_come_back_by_itself():
    flight = Flight()
    flight.guard.note_override(True)
    flight.guard.stop()
    assert flight.run(STEP) is GuardState.OVERRIDDEN
    with pytest.raises(InputError, match="override"):
        flight.guard.engage(flight.now)
    flight.guard.note_override(False)
    assert flight.run(1).silent
    flight.guard.engage(flight.now)
    assert flight.run(1).flying


def test_an_autopilot_that_stops_obeying_disengages_it_and_a_lost_link_does_not():
    flight = Flight()
    for connected, obeying, state in [
        (False, False, GuardState.PASSING),
        (True, False, GuardState.PASSING),  # PX4 needs the stream before it enters Offboard
        (True, True, GuardState.PASSING),
        (False, False, GuardState.NO_VEHICLE),
        (True, True, GuardState.PASSING),
        (False, False, GuardState.NO_VEHICLE),
        (True, False, GuardState.OVERRIDDEN),
        (True, True, GuardState.OVERRIDDEN),
    ]:
        flight.guard.note_vehicle(connected, obeying)
        assert flight.run(0.5) is state


def test_no_command_changes_faster_than_the_limits():
    flight, rng = Flight(fence=False), np.random.default_rng(0)
    flown = [HOVER]
    for command in rng.normal(0, 1, (60, 4)).repeat(15, axis=0):
        flight.run(STEP, Command(*command.tolist()))
        flown.append(flight.flown)
    changes = np.diff(flown, axis=0) / STEP
    assert np.linalg.norm(changes[:, :3], axis=1).max() == pytest.approx(1.0)
    assert np.abs(changes[:, 3]).max() == pytest.approx(2.0)


@pytest.mark.parametrize("seed", range(6))
def test_a_lagging_vehicle_stays_inside_the_fence_whatever_is_commanded(seed):
    flight, rng = Flight(fence_radius=2.0, max_height=1.8), np.random.default_rng(seed)
    centre, velocity, path = flight.position.copy(), np.zeros(3), []
    for command in (rng.normal(0, [1, 1, 1, 0.1], (8, 4))).repeat(700, axis=0):
        flight.run(STEP, Command(*command.tolist()))
        velocity += (yaw_rotation(flight.yaw) @ flight.flown[:3] - velocity) * STEP / 0.4
        flight.position, flight.yaw = flight.position + velocity * STEP, flight.yaw + flight.flown.yaw_rate * STEP
        path.append(flight.position)
    path = np.array(path)
    assert 1.9 < np.linalg.norm((path - centre)[:, :2], axis=1).max() < 2.1
    assert 0.29 < path[:, 2].min() < path[:, 2].max() < 1.81


def test_outside_the_fence_only_the_way_back_is_open_and_nan_is_no_position():
    flight = Flight()
    flight.position, flight.yaw = flight.position + np.array([9, 0, 9]), 0.0
    assert (flight.run(2, Command(0.3, 0, 0.2, 0.1)), flight.flown) == (GuardState.FENCED, Command(yaw_rate=0.1))
    assert flight.run(2, Command(-0.3, 0, -0.2)) is GuardState.PASSING
    flight.position = flight.position * math.nan
    assert flight.run(0.5) is GuardState.NO_ODOMETRY


def test_a_flight_in_one_process_keeps_the_same_fence(small_room):
    world = World(sim_settings(), small_room)
    start, limits = world.state.position, guard_settings(**onboard_changes(), fence_radius=0.25)
    list(itertools.islice(fly_ticks(world, None, limits), 2400))
    assert 0.2 < math.dist(start[:2], world.state.position[:2]) < 0.27


@pytest.mark.parametrize(
    ("changes", "cause"), [({"min_height": 4}, "below max_height"), ({"lockstep": True, "fence": True}, "real time")]
)
def test_settings_that_contradict_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        guard_settings(**changes)


def test_a_larger_faster_flight_is_the_same_flight_scaled(small_room):
    picture, usual, scaled = World(sim_settings(), small_room).observe().rgb, Pilot(Policy()), Pilot(Policy(), 0.5, 2)
    for frame in range(4):
        wanted = np.multiply(usual.command(picture, frame * 400_000_000), [5, 5, 5, 2])
        assert scaled.command(picture, frame * 200_000_000) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("camera", "info", "compressed"),
    [
        ("camera/image_raw", "camera/camera_info", False),
        ("/a/b/image/compressed", "/a/b/camera_info", True),
        ("/image", "/camera_info", False),
    ],
)
def test_the_calibration_is_looked_for_beside_the_image(camera, info, compressed):
    settings = policy_settings(camera=camera)
    assert (settings.info_topic, settings.takes_compressed) == (info, compressed)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_is_preferred_and_a_silent_fall_to_the_cpu_is_refused(monkeypatch):
    asked, real = [], onnxruntime.InferenceSession

    def cpu_whatever_is_asked(path, options, providers):
        asked.append(providers)
        return real(path, options, ["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: sorted(PROVIDERS.values()))
    monkeypatch.setattr(onnxruntime, "InferenceSession", cpu_whatever_is_asked)
    assert Policy(provider="auto").provider == "CPUExecutionProvider"
    with pytest.raises(InputError, match="cuda did not start"):
        Policy(provider="cuda")
    assert asked == [list(PROVIDERS.values()), list(PROVIDERS.values())[1:]]
