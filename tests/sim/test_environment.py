import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from liqnav.evaluation.runs import evaluate
from liqnav_adapt.environment import RateEnv, VectorRateEnv
from liqnav_adapt.plant import RatePlant
from liqnav_core.errors import InputError
from liqnav_sim.environment import ENVIRONMENT_ID, MAX_DEPTH, FlightEnv
from liqnav_sim.settings import sim_settings
from liqnav_sim.vector_environment import VectorFlightEnv
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.world import World


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"depth": True, "irregular": True, "task": "single"}])
def test_it_passes_gymnasiums_checker(small_room, options):
    check_env(gymnasium.make(ENVIRONMENT_ID, scene=small_room, render_mode="rgb_array", **options).unwrapped)


def test_the_experts_actions_earn_one_for_each_checkpoint_on_the_courses_of_eval(small_room):
    environment, world = FlightEnv(small_room, rate=2), World(sim_settings(task="pair", seed=4, rate=2), small_room)
    evaluate(world, None, 2)
    environment.reset(seed=4)
    observation, info = environment.reset()
    np.testing.assert_array_equal(environment.world.episode.waypoints[0].position, world.episode.waypoints[0].position)
    rewards, intervals, ended = [], [observation["dt"][0]], False
    while not ended:
        observation, reward, ended, truncated, info = environment.step(info["expert"])
        rewards.append(reward)
        intervals.append(observation["dt"][0])
        assert not truncated
    assert (sum(rewards), max(rewards), info["passed"], info["outcome"]) == (2, 1, 2, "passed")
    assert intervals[:-1] == [0] + [0.5] * (len(intervals) - 2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        environment.step(np.zeros(4))


def test_a_failure_ends_the_episode_with_its_reason(small_room):
    environment = FlightEnv(small_room, depth=True)
    observation, _ = environment.reset(seed=0)
    assert 0.2 < observation["depth"].min() <= observation["depth"].max() <= MAX_DEPTH
    steps = [environment.step([0, 0, 0, 5])]
    while not steps[-1][2]:
        steps.append(environment.step([0, 0, 0, 5]))
    assert (sum(step[1] for step in steps), steps[-1][4]["outcome"]) == (0, "lost_target")


def test_bad_actions_and_options_are_refused_by_name(small_room):
    environment = FlightEnv(small_room)
    environment.reset()
    for action in ([0, 0, 0], [0, np.nan, 0, 0]):
        with pytest.raises(InputError, match="four finite numbers"):
            environment.step(action)
    with pytest.raises(InputError, match="speed"):
        FlightEnv(small_room, speed=2)


def test_no_environment_ignores_a_reset_option(small_room):
    plant = RatePlant(load_airframe("racer"))
    for environment in (FlightEnv(small_room), VectorFlightEnv(2, small_room), RateEnv(plant), VectorRateEnv(plant, 2)):
        with contextlib.closing(environment):
            with pytest.raises(InputError, match="unknown options 'start'"):
                environment.reset(options={"start": (0, 0, 1)})
            environment.reset(options={})
            if isinstance(environment, VectorFlightEnv):
                environment.reset(options={"reset_mask": np.array([True, False])})


def test_a_seed_given_as_a_keyword_seeds_the_first_reset(small_room):
    starts = [FlightEnv(small_room).reset(seed=seed)[1]["position"] for seed in (5, 6)]
    np.testing.assert_array_equal(FlightEnv(small_room, seed=5).reset()[1]["position"], starts[0])
    with contextlib.closing(VectorFlightEnv(2, small_room, seed=5)) as vector:
        np.testing.assert_array_equal(vector.reset()[1]["position"], starts)
        assert not np.array_equal(vector.reset()[1]["position"], starts)
