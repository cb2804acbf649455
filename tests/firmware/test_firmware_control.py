"""The control tick: that it computes what controllers were trained on, and who wins."""

import math
import re

import numpy as np
import pytest

from helpers import ROOT
from liqnav.flight import fly
from liqnav.training.rates.hover import Hover
from liqnav_adapt.controller import RateController
from liqnav_adapt.graph import Graph
from liqnav_adapt.loop import Observer, mix
from liqnav_adapt.pid import Pid
from liqnav_adapt.sticks import AGGRESSIVE, GENTLE
from liqnav_core.airframe import Rotor
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ, Gap
from liqnav_core.geometry import HOVER
from liqnav_firmware.device import LOOP_HZ, Mode
from liqnav_firmware.results import Result
from liqnav_firmware.uart import Noise
from liqnav_sim.settings import sim_settings
from liqnav_sim.tasks.episodes import EpisodeState
from liqnav_sim.vehicle.gap import load_gap
from liqnav_sim.world import World
from rigs import KEY, RACER, Bench, Gimbal, random_graph
from tflite_builder import linear
from trials import bad_networks, false_reverts, fly_bad

NETWORK = RateController.load().network()
SHIPPED = Graph.of(NETWORK)


def ring(count):
    angles = np.arange(count) * math.tau / count
    rotors = [
        Rotor(position=(0.1 * np.cos(a), 0.1 * np.sin(a)), spin=("cw", "ccw")[i % 2]) for i, a in enumerate(angles)
    ]
    return RACER.model_copy(update={"rotors": tuple(rotors)})


def confirmed(bench, graph):
    assert bench.link.await_trial(bench.link.push(graph)) is Result.CONFIRMED


def overflowing():
    """Finite on the known pairs, and infinite once the gyro passes 1,700°/s."""
    weights = np.zeros((13, 4))
    weights[3] = 1e38
    return Graph(linear(weights).file())


def test_python_knows_the_headers_numbers():
    header = (ROOT / "firmware/core/lq_result.h").read_text()
    assert {name: int(number) for name, number in re.findall(r"LQ_(\w+) = (\d+)", header)} == dict(Result.__members__)
    assert LOOP_HZ == RATE_LOOP_HZ
    assert all(result.explain(9) for result in Result)


@pytest.mark.parametrize(("rotors", "inputs"), [(4, 0), (4, 13), (4, 27), (6, 0), (6, 33), (8, 39)])
def test_motor_commands_are_those_of_the_python_loop(rotors, inputs):
    airframe, rng = ring(rotors), np.random.default_rng(inputs)
    bench, policy = Bench(airframe=airframe), Pid.fallback(airframe).start()
    if inputs:
        weights = rng.normal(0, 0.15, (inputs, rotors))
        confirmed(bench, Graph(linear(weights).file()))

        def policy(observations):
            return (observations[:, :inputs] @ weights).clip(-1, 1)

    bench.device.tick([0] * 3, [0] * 3, 0, armed=False)
    setpoints, gyros = rng.normal(0, 15, (2, 300, 1, 3)).cumsum(axis=1)
    if inputs:  # the watch would not let a graph fly through that
        setpoints, gyros = setpoints / 8, setpoints / 8 + rng.normal(0, 0.7, gyros.shape)
    observe, actions = Observer(setpoints[0], gyros[0], rotors), np.zeros((1, rotors))
    for setpoint, gyro, throttle in zip(setpoints, gyros, rng.random(300), strict=True):
        actions = policy(observe(setpoint, gyro, actions))
        np.testing.assert_allclose(
            bench.device.tick(setpoint[0], gyro[0], throttle), mix(actions, throttle)[0], 0, 1e-4
        )


def test_disarming_and_the_pilots_switch_win_at_once_over_the_network_and_its_noise():
    bench, plain = Bench(), Bench()
    plain.tick()
    confirmed(bench, Graph(linear(np.zeros((13, 4)), [1, -1, 1, -1]).file()))
    bench.link.explore(0.2)
    assert bench.device.mode is Mode.NETWORK
    inputs = [30, 0, 0], [0, 0, 0], 0.4
    assert bench.device.tick(*inputs, pilot_wants_pid=True) == plain.device.tick(*inputs)
    assert bench.device.mode is Mode.PILOTS_PID
    assert bench.device.tick(*inputs, armed=False) == [0] * 4
    bench.device.tick(*inputs)
    assert bench.device.mode is Mode.NETWORK


def test_exploration_is_bounded_and_stops_within_a_second_of_losing_the_link():
    bench, blocks = Bench(), []
    bench.link.on_block = blocks.append
    bench.link.explore(0.1)
    bench.link.wait(6)
    noise = np.concatenate([block.telemetry.actions for block in blocks if block.exploring])
    assert len(noise) > 5.8 * LOOP_HZ
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.1), abs=0.003)
    assert np.abs(noise).max() <= 0.3
    assert np.abs(np.corrcoef(np.hstack([noise[1:], noise[:-1]]).T) - np.eye(8)).max() < 0.06
    bench.uart.noise = Noise(1)
    bench.link.wait(1)
    assert bench.motors == pytest.approx([bench.throttle] * 4)
    with pytest.raises(InputError, match=r"0 to 0\.2"):
        bench.link.explore(0.3)


def test_a_link_that_is_busy_noisy_or_dead_changes_no_motor_command():
    def flight(disturb):
        gimbal, commands = Gimbal(GENTLE, 0), []
        confirmed(gimbal, SHIPPED)
        for _ in range(1500):
            disturb(gimbal.wire)
            gimbal.tick()
            commands.append(gimbal.motors)
        return commands

    rng = np.random.default_rng(0)
    assert flight(lambda wire: wire.up.extend(rng.bytes(16))) == flight(lambda wire: None)


@pytest.mark.parametrize("on_trial", [True, False])
def test_output_that_is_not_finite_never_reaches_a_motor_and_brings_back_the_last_good_graph(on_trial):
    bench, good = Bench(), random_graph(0)
    confirmed(bench, good)
    upload = bench.link.push(overflowing())
    if not on_trial:
        assert bench.link.await_trial(upload) is Result.CONFIRMED
    assert np.isfinite(bench.device.tick([1900, 0, 0], [1900, 0, 0], 0.3)).all()
    assert bench.device.holds(good.file)
    status = bench.link.connect()
    assert (status.reverted, status.revert_reason) == (overflowing().version, Result.NOT_FINITE)
    assert bench.link.progress(upload) is Result.NOT_FINITE


@pytest.mark.parametrize("sensor", ["gyro", "setpoint", "throttle"])
def test_a_sensors_nan_blames_no_graph_and_is_a_hole_in_the_telemetry(sensor):
    bench, blocks = Bench(), []
    upload, kept = bench.link.push(SHIPPED), getattr(bench, sensor)
    setattr(bench, sensor, math.nan if sensor == "throttle" else [0, math.nan, math.inf])
    bench.link.on_block, bad_tick = blocks.append, bench.device.ticks
    bench.tick()
    assert bench.motors == pytest.approx([0.26] * 4, abs=0.05)
    setattr(bench, sensor, kept)
    assert bench.link.await_trial(upload) is Result.CONFIRMED
    ticks = np.concatenate([block.telemetry.ticks for block in blocks])
    assert set(range(ticks[0], ticks[-1])) - set(ticks) == {bad_tick}


@pytest.mark.parametrize(
    "name", [name for name in bad_networks(NETWORK, 0) if name not in ("no output", "shipped, which oscillates")]
)
def test_a_destabilising_graph_is_reverted_within_100_ms_and_the_vehicle_stays_up(name):
    run = fly_bad(SHIPPED, Graph.of(bad_networks(NETWORK, 0)[name]), Gap(), seed=0)
    assert run["ms"] < 100
    assert run["tilt"] < 45
    assert run["sunk"] < 0.3


def test_a_first_graph_that_fails_gives_way_to_the_pid_with_the_link_dead():
    hover = Hover(RACER, load_gap())
    link = hover.simulated_link(KEY)
    link.wait(1)
    link.push(SHIPPED)
    for _ in range(3 * LOOP_HZ):
        hover.tick()
    assert hover.vehicle.device.mode is Mode.FALLBACK_PID
    assert np.linalg.norm(hover.vehicle.body.state.position) < 1
    link.wait(0.1)
    assert link.connect().revert_reason is Result.POOR_TRACKING


@pytest.mark.parametrize("amplitude", [GENTLE, AGGRESSIVE])
def test_a_good_graph_is_not_blamed_for_the_sticks(amplitude):
    assert false_reverts(SHIPPED, Gap(), amplitude, seed=0, trials=2) == 0


@pytest.mark.parametrize(("key", "value"), [("armed", False), ("pilot_wants_pid", True), ("throttle", 0.0)])
def test_a_trial_counts_only_flight(key, value):
    bench = Bench()
    flying = getattr(bench, key)
    setattr(bench, key, value)
    upload = bench.link.push(SHIPPED)
    bench.link.wait(3)
    assert bench.link.progress(upload) is Result.ON_TRIAL
    setattr(bench, key, flying)
    bench.link.wait(2.3)
    assert bench.link.progress(upload) is Result.CONFIRMED


def test_a_confirmed_graph_sets_the_standard_for_the_next_not_the_controller_before_it():
    bench = Bench()
    bench.setpoint = [50.0, 0.0, 0.0]  # which the PID cannot follow on a bench
    bench.link.wait(3)
    bench.setpoint = [0.0] * 3
    confirmed(bench, SHIPPED)
    upload = bench.link.push(Graph(linear(np.zeros((13, 4))).file()))
    bench.setpoint = [40.0, 0.0, 0.0]
    assert bench.link.await_trial(upload) is Result.POOR_TRACKING


def test_sticks_moved_on_the_ground_do_not_loosen_the_next_trial():
    bench = Bench()
    bench.throttle, bench.setpoint = 0.0, [50.0] * 3
    bench.link.wait(3)
    upload = bench.link.push(Graph(linear(np.zeros((13, 4))).file()))
    bench.throttle = 0.3
    assert bench.link.await_trial(upload) is Result.POOR_TRACKING


@pytest.mark.parametrize("rotors", [4, 8])
def test_exploration_adds_no_thrust_for_a_pilot_to_trim_away(rotors):
    bench, commands = Bench(airframe=ring(rotors)), []
    bench.link.explore(0.2)
    for _ in range(LOOP_HZ):
        bench.link.poll()
        commands.append(bench.motors)
    assert np.mean(commands) == pytest.approx(bench.throttle, abs=0.005)


def test_exploration_does_not_make_the_vehicle_climb():
    hover = Hover(RACER, load_gap(), amplitude=0)
    link = hover.simulated_link(KEY)
    link.explore(0.2)
    link.wait(3)
    assert abs(hover.vehicle.body.state.position[2]) < 0.1


@pytest.mark.parametrize(("airframe", "gap"), [("racer", "default"), ("crazyflie", "none"), ("heavy", "none")])
def test_the_firmwares_pid_flies_a_hike(small_room, airframe, gap):
    world = World(sim_settings(airframe=airframe, rate_loop="firmware", gap=gap, targets=1), small_room)
    assert fly(world, None).episode.state is EpisodeState.COMPLETE
    assert world.vehicle.device.ticks >= 3 * world.tick
    world.halt()
    world.step(HOVER)
    assert world.vehicle.device.mode is Mode.DISARMED


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"gap": "default"}, "need rate_loop: firmware"),
        ({"port": "p"}, "need rate_loop: firmware"),
        ({"rate_loop": "firmware", "port": "p", "lockstep": True}, "cannot be used in lockstep"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        sim_settings(**changes)


def test_nine_rotors_are_refused():
    with pytest.raises(InputError, match="4 to 8 rotors, not 9"):
        Hover(ring(9), Gap())
