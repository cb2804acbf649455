import math

import numpy as np
import pytest

from liqnav_core.geometry import HOVER, Command
from liqnav_policy.guard import Guard, GuardState
from liqnav_policy.settings import guard_settings

AHEAD = Command(0.2, 0.0, 0.0, 0.1)


@pytest.fixture
def guard():
    return Guard(guard_settings())


def test_any_command_comes_out_within_the_limits_and_in_its_own_direction(guard):
    rng = np.random.default_rng(0)
    for now, values in enumerate(rng.standard_normal((500, 4)) * 10.0 ** rng.choice([-2, 0, 2, 300], (500, 1))):
        flown = guard.accept(Command(*values.tolist()), now)
        assert math.hypot(flown.forward, flown.left) <= 0.5 + 1e-12
        assert abs(flown.up) <= 0.4
        assert abs(flown.yaw_rate) <= 0.6
        assert math.atan2(flown.left, flown.forward) == pytest.approx(math.atan2(values[1], values[0]))


@pytest.mark.parametrize("field", Command._fields)
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_command_that_is_not_finite_means_hover_until_a_good_one(guard, field, value):
    assert guard.accept(AHEAD._replace(**{field: value}), 0.0) == guard.output(0.1) == HOVER
    assert guard.state is GuardState.NOT_FINITE
    assert guard.accept(AHEAD, 0.2) == AHEAD


@pytest.mark.parametrize(("rate", "timeout"), [(1, 1.4), (3, 1.4 / 3), (5, 0.28), (30, 0.15)])
def test_the_timeout_follows_the_measured_frame_rate_even_after_an_outage(guard, rate, timeout):
    for now in [frame / rate for frame in range(-8, 0)] + [100.0]:
        guard.accept(AHEAD, now)
    assert guard.output(100 + timeout - 0.01) == AHEAD
    assert guard.output(100 + timeout + 0.01) == HOVER
    assert guard.state is GuardState.STALE


def test_an_old_stamp_or_a_clock_that_went_back_means_hover(guard):
    assert guard.accept(AHEAD, 10.0, age=2.0) == HOVER
    assert guard.accept(AHEAD, 10.3, age=0.1) == AHEAD
    assert guard.output(5.0) == HOVER


def test_lockstep_never_times_out_but_still_limits():
    guard = Guard(guard_settings(lockstep=True))
    assert guard.accept(Command(forward=9), 0.0, age=50) == guard.output(99.0) == Command(forward=0.5)
