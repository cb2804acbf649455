"""Safe adaptation, part by part and as a whole."""

import copy

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from liqnav.training.rates.adaptation import adapt_in_simulation
from liqnav_adapt.adapter import Adapter
from liqnav_adapt.controller import RateController
from liqnav_adapt.flight import fly
from liqnav_adapt.gate import Gate
from liqnav_adapt.learn import Hyperparameters
from liqnav_adapt.learn.ddpgx import DDPGX
from liqnav_adapt.loop import hover_throttle, mix, observation_scale, steady_observation
from liqnav_adapt.measures import measure
from liqnav_adapt.network import Network
from liqnav_adapt.pid import Pid, tune_pid
from liqnav_adapt.plant import NO_GAP, RatePlant
from liqnav_adapt.rate_training import load_rate_recipe, training_notes
from liqnav_adapt.refine import flight_merit, merit_gradient
from liqnav_adapt.settings import adapt_settings
from liqnav_adapt.sticks import GENTLE, TRAINING, draw_sticks
from liqnav_adapt.sysid.gap_fit import identify
from liqnav_adapt.telemetry import SETTLE_TICKS, Telemetry
from liqnav_adapt.trim import find_trim
from liqnav_core.gap import Gap
from liqnav_core.settings import override
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.bullet_plant import BulletPlant
from liqnav_sim.vehicle.gap import load_gap

RACER, GAP, SHIPPED = load_airframe("racer"), load_gap(), RateController.load()
THROTTLE = hover_throttle(RACER)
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
    assert {key: SHIPPED.agent.notes[key] for key in notes} == notes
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
    fit = identify(RACER, [Telemetry.of_flight(explore(gap, seed + 10 * n, BulletPlant), THROTTLE) for n in range(3)])
    assert fit.trusted
    assert fit.gap.delay == pytest.approx(gap.delay, abs=0.001)
    assert fit.gap.motor_gains == pytest.approx(gap.motor_gains, abs=0.01)
    assert fit.gap.vibration_hz == pytest.approx(gap.vibration_hz, abs=1)
    for name in ("motor_lag", "inertia_scale", "gyro_noise_deg", "vibration_deg"):
        assert getattr(fit.gap, name) == pytest.approx(getattr(gap, name), rel=0.12), name


def test_a_trimmed_network_holds_unequal_motors_level_with_no_error():
    trim = find_trim(RACER, GAP)
    assert SHIPPED.network().trimmed(trim)(steady_observation(trim)) == pytest.approx(trim, abs=1e-5)
    thrusts = RACER.motor.speed_share(mix(trim, THROTTLE)) ** 2 * GAP.motor_gains
    assert np.ptp(trim) > 0.005
    assert np.ptp(thrusts) < 1e-3 * thrusts.mean()


@pytest.mark.parametrize("gap", [NO_GAP, GAP], ids=["source", "target"])
def test_the_refinements_gradient_matches_finite_differences(gap):
    settings = Hyperparameters(actor_layers=(8,), odd_actor=True, input_scale=observation_scale(4))
    agent, rng = DDPGX(27, -np.ones(4), np.ones(4), settings, 0), np.random.default_rng(0)
    agent.actor.layers[-1][0][:] *= 5
    plant, trim, sticks = RatePlant(RACER, gap), find_trim(RACER, gap), draw_sticks(120, [TRAINING] * 16, rng)
    gradient = merit_gradient(agent, trim, plant, sticks, 0, 0.2)

    def merit_after(step):
        moved = copy.deepcopy(agent)
        moved.actor.weights += step
        return flight_merit(fly(plant, Network.of(moved).trimmed(trim), sticks, 0), 0.2)[0]

    steps = rng.normal(0, 2e-5, (8, len(gradient))) * (agent.actor.weights != 0)
    wanted = np.array([(merit_after(step) - merit_after(-step)) / 2 for step in steps])
    assert np.linalg.norm(steps @ gradient - wanted) < 0.02 * np.linalg.norm(wanted)


class Altered:
    def __init__(self, controller, change):
        self.controller, self.change = controller, change

    def start(self):
        policy = self.controller.start()
        return lambda observations: self.change(policy(observations), observations)


def test_the_gate_passes_only_a_candidate_that_is_better_everywhere():
    guess = tune_pid(RatePlant(RACER, GAP), GENTLE, generations=0).gains
    good, slack = (Pid(RACER, guess * np.array([*[share] * 4, 10])[:, None]) for share in (0.3, 0.05))
    timid = Altered(good, lambda actions, seen: actions * (np.abs(seen[:, 3:6]).max(axis=1, keepdims=True) < 0.8))
    gate = Gate(RACER, good, adapt_settings(), 0)
    assert gate.judge(good, slack, GAP, 1).objection is None
    assert gate.judge(slack, good, GAP, 1).objection.startswith("gentle MAE on the fitted plant")
    assert gate.judge(timid, slack, GAP, 1).objection.startswith("aggressive MAE on the fitted plant")
    assert "is nan" in gate.judge(Altered(good, lambda actions, _: actions * np.nan), slack, GAP, 1).objection
    strict = Gate(RACER, SHIPPED, override(adapt_settings(), {"source_floor": 0.99}), 0)
    assert strict.judge(slack, SHIPPED, GAP, 1).objection.endswith("reward on the source")


def test_the_gates_slack_does_not_add_up_over_steps_or_a_resume(monkeypatch):
    monkeypatch.setattr("liqnav_adapt.gate.FLIGHTS", 4)
    settings = override(adapt_settings(), {"source_floor": 0})
    adapter = Adapter(SHIPPED, settings, 0)
    gate = adapter._gate
    # Whatever the step, each candidate is as good as its incumbent; only the best so far can tell them apart.
    monkeypatch.setattr(gate, "compare", lambda *_: (None, None))
    monkeypatch.setattr(gate, "source_rewards", lambda _: {})
    weaker = [Altered(SHIPPED, lambda actions, _, most=most: actions.clip(-most, most)) for most in (0.9, 0.3)]
    assert gate.judge(weaker[0], SHIPPED, NO_GAP, 0).objection is None
    assert "best so far" in gate.judge(weaker[1], weaker[0], NO_GAP, 0).objection

    best, weakest = SHIPPED.network(), Altered(SHIPPED.network(), weaker[1].change)
    monkeypatch.setattr(RateController, "network", lambda _: weakest)
    adapter.return_to(SHIPPED, [best])
    assert "best so far" in gate.judge(weakest, weakest, NO_GAP, 0).objection
    adapter.return_to(SHIPPED)
    assert gate.judge(weakest, weakest, NO_GAP, 0).objection is None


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
    assert cause in adapter.step(spoil(telemetry)).objection
    assert adapter.incumbent is SHIPPED
    assert adapter.step(telemetry).objection is None
    assert np.isfinite(adapter.incumbent.agent.target.buffer.rows()).all()


def test_telemetry_that_no_plant_explains_is_not_learned_from(telemetry):
    adapter = brief_adapter()
    outcome = adapter.step(telemetry._replace(gyro=telemetry.gyro * [1, -1, 1]))
    assert "the fitted plant misses" in outcome.objection
    assert adapter.incumbent is SHIPPED
    adapter.step(telemetry)
    assert adapter.fit.gap.delay == pytest.approx(GAP.delay, abs=0.001)


def test_a_diverged_learner_starts_again_from_the_incumbent(telemetry):
    adapter = brief_adapter("paper")
    adapter._learner.target.critics[0].weights[0] = np.nan
    assert "diverged" in adapter.step(telemetry).objection
    assert adapter.incumbent is SHIPPED
    assert adapter.step(telemetry).objection is None


def test_a_reckless_learner_flies_only_without_the_gate():
    flight = Telemetry.of_flight(explore(NO_GAP), THROTTLE)
    gated, ungated = (brief_adapter(actor_rate=0.3, refinements=0, gate=gate) for gate in (True, False))
    assert "MAE on the fitted plant" in gated.step(flight).objection
    assert gated.incumbent is SHIPPED
    assert ungated.step(flight).objection is None
    assert measure(RatePlant(RACER), ungated.incumbent, 4, 0).mae > 10


@pytest.mark.parametrize("flights", [0, 2])
def test_only_the_simulator_adds_to_the_anchors_buffer(telemetry, flights):
    adapter = brief_adapter(refreshed_flights=flights, imagined_flights=0)
    adapter.step(telemetry)
    assert len(adapter._learner.target.buffer) == 1000
    assert len(adapter._learner.source.buffer) == len(SHIPPED.agent.source.buffer) + 511 * flights


def test_a_few_steps_cross_the_gap_and_the_result_can_be_stored(tmp_path):
    before = measure(RatePlant(RACER, GAP), SHIPPED, 8, 0)
    *_, last = adapt_in_simulation(SHIPPED, GAP, override(adapt_settings(), {"steps": 4}), 0, flights=2)
    last.incumbent.save(tmp_path / "adapted.npz")
    after = measure(RatePlant(RACER, GAP), RateController.load(tmp_path / "adapted.npz"), 8, 0)
    assert after == measure(RatePlant(RACER, GAP), last.incumbent, 8, 0)
    assert after.mae < 0.1 * before.mae
    assert all(np.less(after, before))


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
    assert seen == [{1}, {1}]
