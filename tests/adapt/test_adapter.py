"""Safe adaptation, part by part and as a whole."""

import copy

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from liqnav.training.rates.adaptation import adapt_in_simulation
from liqnav_adapt.adapter import Adapter
from liqnav_adapt.controller import RateController
from liqnav_adapt.flight import fly
from liqnav_adapt.forecast import check_flight
from liqnav_adapt.gate import Gate
from liqnav_adapt.learn import Hyperparameters
from liqnav_adapt.learn.ddpgx import DDPGX
from liqnav_adapt.loop import hover_throttle, mix, observation_scale, steady_observation
from liqnav_adapt.measures import measure
from liqnav_adapt.merit import Merit
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import NO_GAP, RatePlant
from liqnav_adapt.rate_training import load_rate_recipe, training_notes
from liqnav_adapt.refine import Group, lesson_cost, lessons, merit_gradient
from liqnav_adapt.settings import adapt_settings
from liqnav_adapt.sticks import GENTLE, draw_sticks
from liqnav_adapt.sysid.gap_fit import Fit, fit_gap
from liqnav_adapt.telemetry import SETTLE_TICKS, Telemetry
from liqnav_adapt.trim import find_trim
from liqnav_core.disturbances import Gyro
from liqnav_core.gap import Gap
from liqnav_core.settings import override
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.bullet_plant import BulletPlant
from liqnav_sim.vehicle.gap import ROUGH_GAP, load_gap
from rough_racers import Racer, RacerPlant

RACER, GAP, SHIPPED = load_airframe("racer"), load_gap(), RateController.load()
THROTTLE, ROUGH, PID = hover_throttle(RACER), load_gap(ROUGH_GAP), Pid.fallback(RACER)
BRIEF = {"updates": 20, "imagined_flights": 2, "refreshed_flights": 2, "refinements": 1}


def explore(gap=GAP, seed=0, plant=RatePlant):
    return fly(plant(RACER, gap), SHIPPED, draw_sticks(1101, [GENTLE], np.random.default_rng(seed)), seed, 0.1)


@pytest.fixture
def telemetry():
    return Telemetry.of_flight(explore(), THROTTLE)


def brief_adapter(method="safe", **changes):
    return Adapter(SHIPPED, override(adapt_settings(method), BRIEF | changes), 0)


def test_the_shipped_controller_is_what_the_shipped_recipe_trains():
    notes = training_notes(RACER, load_rate_recipe(), 0)
    assert (SHIPPED.airframe, SHIPPED.agent.notes["recipe"], SHIPPED.agent.notes["seed"]) == (RACER, notes["recipe"], 0)
    assert len(SHIPPED.agent.source.buffer) == load_rate_recipe().kept_transitions
    assert measure(RatePlant(RACER), SHIPPED, 8, 0).mae < 2


def test_telemetry_gives_the_observations_that_the_controller_saw():
    flight = explore()
    whole = Telemetry.of_flight(flight, THROTTLE)
    first, second = Telemetry(*(np.delete(values, slice(400, 407), axis=0) for values in whole)).stretches()
    for stretch, ticks in ((first, slice(SETTLE_TICKS, 400)), (second, slice(407 + SETTLE_TICKS, None))):
        trajectory = stretch.trajectory()
        assert np.allclose(trajectory.observations[..., :16], flight.observations[ticks, :, :16], atol=1e-6)
        assert np.allclose(trajectory.observations, flight.observations[ticks], atol=0.02)
        assert np.array_equal(trajectory.actions, flight.actions[ticks][:-1])


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_finds_a_random_gap_in_pybullet(seed):
    rng = np.random.default_rng(seed)
    gains = rng.uniform(0.92, 1.08, 4)
    gap = Gap(
        delay=rng.uniform(0, 0.025), motor_lag=rng.uniform(0.03, 0.08), inertia_scale=rng.uniform(0.8, 1.5, 3).tolist(),
        motor_gains=(gains / gains.prod() ** 0.25).tolist(), gyro_noise_deg=rng.uniform(1, 3, 3).tolist(),
        vibration_deg=rng.uniform(2, 5), vibration_hz=rng.uniform(80, 250),
    )  # fmt: skip
    fit = fit_gap(RACER, [Telemetry.of_flight(explore(gap, seed + 10 * n, BulletPlant), THROTTLE) for n in range(3)])
    assert not fit.missed
    assert fit.gap.delay == pytest.approx(gap.delay, abs=0.001)
    assert fit.gap.motor_gains == pytest.approx(gap.motor_gains, abs=0.01)
    assert fit.gap.vibration_hz == pytest.approx(gap.vibration_hz, abs=1)
    for name in ("motor_lag", "inertia_scale"):
        assert getattr(fit.gap, name) == pytest.approx(getattr(gap, name), rel=0.12), name
    assert gyro_errors(fit.gap) == pytest.approx(gyro_errors(gap), rel=0.15)


def gyro_errors(gap):
    """Behind the filter, since a short one passes for delay, and the noise before it is then taken to be louder."""
    gyro = Gyro(RACER, gap, 8, np.random.default_rng(0))
    return np.std([gyro(np.zeros((8, 3)), np.full((8, 4), RACER.hover_speed)) for _ in range(500)])


def under_the_pid(plant, seed, exploration=0.1, controller=PID):
    sticks = draw_sticks(1101, [GENTLE], np.random.default_rng(seed))
    return Telemetry.of_flight(fly(plant, controller, sticks, seed, exploration), THROTTLE)


def test_the_fit_finds_every_effect_of_a_rough_gap():
    gap = fit_gap(RACER, [under_the_pid(BulletPlant(RACER, ROUGH), seed) for seed in range(8)]).gap
    assert gap.delay + gap.gyro_filter == pytest.approx(ROUGH.delay + ROUGH.gyro_filter, abs=0.001)
    for name in ("motor_lag", "braking", "yaw_lead", "inertia_scale"):
        assert getattr(gap, name) == pytest.approx(getattr(ROUGH, name), rel=0.15), name
    assert gyro_errors(gap) == pytest.approx(gyro_errors(ROUGH), rel=0.2)
    # Short pieces tell how fast gusts grow, and not how long they last.
    found, true = (np.divide(each.turbulence_deg, each.turbulence_memory**0.5) for each in (gap, ROUGH))
    assert found == pytest.approx(true, rel=0.2)


@pytest.mark.parametrize("seed", [2, 4])
def test_a_racer_with_effects_that_the_fit_lacks_is_fitted_and_flown_better(seed):
    plant, adapter = RacerPlant(Racer.drawn(seed), RACER), Adapter(SHIPPED, override(adapt_settings(), {"steps": 3}), 0)
    for step in range(3):
        adapter.step(under_the_pid(plant, step))
    assert adapter.objection_beside_pid() is None
    before, after = (measure(plant, controller, 4, 0) for controller in (PID, adapter.incumbent))
    assert (after.mae < 0.5 * before.mae, after.mae_aggressive < 0.6 * before.mae_aggressive) == (True, True)
    assert adapter.check(under_the_pid(plant, 9, 0, adapter.incumbent)).objection is None


def test_a_flight_that_belies_its_prediction_is_told_from_one_that_bears_it_out():
    def checked(**changes):
        flown = under_the_pid(RatePlant(RACER, ROUGH.model_copy(update=changes)), 0, exploration=0)
        return check_flight(RACER, Fit(ROUGH), PID, flown, 0)

    assert checked().objection is None
    assert checked().flown == pytest.approx(checked().predicted, rel=0.3)
    assert checked(delay=0.04, inertia_scale=(0.4,) * 3).objection.startswith("it flew with an error of")
    assert "as rough as was predicted" in checked(gyro_noise_deg=(15,) * 3).objection


def test_a_trimmed_network_holds_unequal_motors_level_with_no_error():
    trim = find_trim(RACER, GAP)
    assert SHIPPED.network().trimmed(trim)(steady_observation(trim)) == pytest.approx(trim, abs=1e-5)
    thrusts = RACER.motor.speed_share(mix(trim, THROTTLE)) ** 2 * GAP.motor_gains
    assert np.ptp(trim) > 0.005
    assert np.ptp(thrusts) < 1e-3 * thrusts.mean()


def test_the_refinements_gradient_matches_finite_differences():
    settings = Hyperparameters(actor_layers=(8,), odd_actor=True, input_scale=observation_scale(4))
    agent, rng = DDPGX(27, -np.ones(4), np.ones(4), settings, 0), np.random.default_rng(0)
    agent.actor.layers[-1][0][:] *= 5
    gap, merit = ROUGH.model_copy(update={"rotor_vibration_deg": 0}), Merit(RACER.motor, 0.2)
    groups = [Group([(gap, 0.2), (gap, 0.5)], find_trim(RACER, gap), 12, 1), Group([(NO_GAP, 0.3)], np.zeros(4), 4, 1)]
    gradient = merit_gradient(agent, merit, lesson := next(lessons(RACER, groups, rng)))

    def cost_after(step):
        moved = copy.deepcopy(agent.actor)
        moved.weights += step
        return lesson_cost(moved.layers, moved.input_scale, lesson, merit, True)

    steps = rng.normal(0, 1e-4, (6, len(gradient))) * (agent.actor.weights != 0)
    wanted = np.array([(cost_after(-step) - cost_after(step)) / 2 for step in steps])
    assert np.linalg.norm(steps @ gradient - wanted) < 0.05 * np.linalg.norm(wanted)
    assert not gradient[agent.actor.weights == 0].any()


def scaled_pid(share, feed_forward=1):
    return PID._replace(gains=PID.gains * np.c_[[share, share, share, share * feed_forward, 1]])


def test_the_gate_passes_only_a_candidate_with_more_merit():
    good, gate, fit = scaled_pid(1.5), Gate(RACER, PID, adapt_settings(), 0), Fit(ROUGH)
    assert (gate.judge(good, PID, fit, 1), gate.beside_pid(good, fit, 1)) == (None, None)
    assert gate.judge(scaled_pid(0.5), good, fit, 1).startswith("it has less merit")
    assert gate.beside_pid(scaled_pid(0.5), fit, 1).endswith("for the PID")
    assert "is nan" in gate.judge(scaled_pid(np.nan), PID, fit, 1)
    assert "is nan" in gate.beside_pid(scaled_pid(np.nan), fit, 1)
    strict = Gate(RACER, SHIPPED.network(), override(adapt_settings(), {"source_floor": 0.99}), 0)
    assert strict.judge(good, PID, fit, 1).endswith("reward on the source")


def test_the_gate_refuses_what_is_steady_only_in_a_hover_or_only_on_the_fitted_plant():
    """With a straight speed curve, a loop's gain grows with the throttle."""
    airframe = RACER.model_copy(update={"motor": RACER.motor.model_copy(update={"speed_curve": (0, 1, 0)})})
    gap, pid = Gap(delay=0.012, gyro_filter=0.001), Pid.fallback(airframe)
    gate = Gate(airframe, pid, adapt_settings(), 0)

    def objection(share, doubt):
        return gate._unsettled(pid._replace(gains=pid.gains * np.c_[[share] * 4 + [1]]), Fit(gap, doubt=doubt))

    assert objection(1, 1) is objection(2, 0) is None
    assert "on a plausible plant" in objection(2, 3)
    assert objection(3, 0).startswith("at high throttle")
    hot = pid._replace(gains=3 * pid.gains)
    assert min(throttle for _, throttle in gate.hardest(hot, Fit(gap), 3)) >= hover_throttle(airframe)


def test_the_gates_slack_does_not_add_up_over_steps_or_a_resume():
    adapter, fit = Adapter(SHIPPED, adapt_settings(), 0), Fit(NO_GAP)
    gate, (best, weaker, weakest) = adapter._gate, map(scaled_pid, (2, 1, 0.5))
    assert gate.judge(best, weakest, fit, 0) is None
    assert "best so far" in gate.judge(weaker, weakest, fit, 0)
    adapter.return_to(SHIPPED, [best])
    assert "best so far" in gate.judge(weaker, weakest, fit, 0)
    adapter.return_to(SHIPPED)
    assert gate.judge(weaker, weakest, fit, 0) is None


def test_a_keen_original_that_is_too_fragile_to_fly_keeps_no_candidate_out():
    gate, fit = Gate(RACER, SHIPPED.network(), adapt_settings(), 0), Fit(NO_GAP, doubt=2)
    assert "swings" in gate.beside_pid(SHIPPED.network(), fit, 0)
    assert gate.judge(PID, SHIPPED.network(), fit, 0) is None


def spoiled(telemetry, name, value):
    values = getattr(telemetry, name).copy()
    values[700] = value
    return telemetry._replace(**{name: values})


@pytest.mark.parametrize("method", ["safe", "paper"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda good: spoiled(good, "gyro", np.nan), "gyro is nan at tick 700"),
        (lambda good: spoiled(good, "setpoints", np.inf), "setpoints is inf at tick 700"),
        (lambda good: spoiled(good, "actions", 1.5), "actions is 1.5 at tick 700, not -1 to 1"),
        (lambda good: spoiled(good, "throttle", np.nan), "throttle is nan"),
        (lambda good: good._replace(actions=good.actions[:, :3]), "actions has shape (1101, 3), not (1101, 4)"),
        (lambda good: good._replace(ticks=2 * good.ticks), "consecutive ticks"),
        (lambda good: Telemetry(*(values[:0] for values in good)), "consecutive ticks"),
    ],
)
def test_bad_telemetry_costs_only_its_candidate(telemetry, method, spoil, cause):
    adapter = brief_adapter(method, gate=False)
    assert cause in adapter.step(spoil(telemetry))
    assert adapter.incumbent is SHIPPED
    assert adapter.step(telemetry) is None
    assert np.isfinite(adapter.incumbent.agent.target.buffer.rows()).all()


def test_telemetry_that_no_plant_explains_is_not_learned_from(telemetry):
    adapter = brief_adapter()
    outcome = adapter.step(telemetry._replace(gyro=telemetry.gyro * [1, -1, 1]))
    assert "the fitted plant misses the motion in pitch" in outcome
    assert adapter.incumbent is SHIPPED
    adapter.step(telemetry)
    assert adapter.fit.gap.delay == pytest.approx(GAP.delay, abs=0.001)


def test_a_diverged_learner_starts_again_from_the_incumbent(telemetry):
    adapter = brief_adapter("paper")
    adapter._learner.target.critics[0].weights[0] = np.nan
    assert "diverged" in adapter.step(telemetry)
    assert adapter.incumbent is SHIPPED
    assert adapter.step(telemetry) is None


def test_a_reckless_learner_flies_only_without_the_gate():
    flight = Telemetry.of_flight(explore(NO_GAP), THROTTLE)
    gated, ungated = (brief_adapter(actor_rate=0.3, refinements=0, gate=gate) for gate in (True, False))
    assert "less merit" in gated.step(flight)
    assert gated.incumbent is SHIPPED
    assert ungated.step(flight) is None
    assert measure(RatePlant(RACER), ungated.incumbent, 4, 0).mae > 10


@pytest.mark.parametrize("flights", [0, 2])
def test_only_the_simulator_adds_to_the_anchors_buffer(telemetry, flights):
    adapter = brief_adapter(anchor_weight=0.3, refreshed_flights=flights, imagined_flights=0)
    adapter.step(telemetry)
    assert len(adapter._learner.target.buffer) == 1000
    assert len(adapter._learner.source.buffer) == len(SHIPPED.agent.source.buffer) + 511 * flights


def test_a_few_steps_cross_the_gap_and_the_result_can_be_stored(tmp_path):
    before = measure(RatePlant(RACER, GAP), PID, 8, 0)
    *_, last = adapt_in_simulation(SHIPPED, GAP, override(adapt_settings(), {"steps": 3}), 0, flights=2)
    last.incumbent.save(tmp_path / "adapted.npz")
    after = measure(RatePlant(RACER, GAP), RateController.load(tmp_path / "adapted.npz"), 8, 0)
    assert after == measure(RatePlant(RACER, GAP), last.incumbent, 8, 0)
    assert (last.flying, after.mae < 0.7 * before.mae) == (last.incumbent, True)
    assert (after.mae_aggressive < before.mae_aggressive, after.power < before.power) == (True, True)


def test_a_step_learns_on_one_blas_thread_and_gives_the_others_back(telemetry, monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen = []
    monkeypatch.setattr(
        "liqnav_adapt.adapter.merit_gradient", lambda *given: seen.append(threads()) or merit_gradient(*given)
    )
    with threadpool_limits(2):
        before = threads()
        brief_adapter().step(telemetry)
        assert threads() == before
    assert 2 in before
    assert seen == [{1}]
