"""The rate plant, what surrounds it, and the measures of a flight."""

import gymnasium.utils.env_checker
import numpy as np
import pytest

from liqnav_adapt.controller import RateController
from liqnav_adapt.environment import RateEnv, VectorRateEnv
from liqnav_adapt.fleet import Draws, Fleet, fly_fleet
from liqnav_adapt.flight import fly
from liqnav_adapt.loop import hover_throttle, mix, tracking_reward
from liqnav_adapt.measures import WINDOW, electrical_power, measure, smoothness
from liqnav_adapt.merit import roughness
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import NO_GAP, RatePlant
from liqnav_adapt.sticks import GENTLE, TRAINING, draw_sticks
from liqnav_adapt.tuning import on_plant, tune_pid
from liqnav_core.gap import RATE_LOOP_HZ, DelayLine, Gap
from liqnav_core.geometry import Command
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.bullet_plant import BulletPlant
from liqnav_sim.vehicle.firmware_vehicle import FirmwareVehicle
from liqnav_sim.vehicle.gap import ROUGH_GAP, load_gap

RACER, ROUGH = load_airframe("racer"), load_gap(ROUGH_GAP)
STILL = {"gyro_noise_deg": (0, 0, 0), "rotor_vibration_deg": 0, "turbulence_deg": (0, 0, 0)}


def rates_under(plant, commands):
    plant.reset(commands.shape[1], np.random.default_rng(0))
    return np.array([plant.step(command) or plant.rates for command in commands])


@pytest.mark.parametrize("gap", [NO_GAP, load_gap(), ROUGH], ids=["source", "target", "rough"])
@pytest.mark.parametrize("name", ["racer", "crazyflie", "heavy"])
def test_the_rate_plant_agrees_with_pybullet(name, gap):
    airframe = load_airframe(name)
    actions = np.random.default_rng(0).normal(0, 0.1, (10, 3, 4)).repeat(20, axis=0)
    commands = mix(actions, hover_throttle(airframe))
    ours, bullets = (rates_under(plant(airframe, gap), commands) for plant in (RatePlant, BulletPlant))
    assert np.abs(ours).max() > 30
    assert np.abs(ours - bullets).max() < 0.02 * np.abs(ours).max()


def test_a_held_command_gives_the_acceleration_of_the_racers_data_sheet():
    commands = np.array([0.31 if y > 0 else 0.3 for _, y in (rotor.position[:2] for rotor in RACER.rotors)])
    thrusts = 9.375e-7 * ((-14229.32 * commands**2 + 39125.59 * commands + 86.67) * np.pi / 30) ** 2
    wanted = np.degrees(2 * 0.070 * np.ptp(thrusts) / 7.69e-4)
    rates = rates_under(RatePlant(RACER), np.tile(commands, (400, 1, 1)))[:, 0]
    assert (rates[-1] - rates[-2]) * RATE_LOOP_HZ == pytest.approx([wanted, 0, 0], rel=0.02, abs=1e-6)


@pytest.mark.parametrize("ticks", [0, 0.25, 3, 8.64])
def test_a_delay_need_not_be_whole_ticks(ticks):
    delay = DelayLine(ticks / RATE_LOOP_HZ, np.zeros(1))
    assert [delay(np.array([float(tick)]))[0] for tick in range(20)][-1] == pytest.approx(19 - ticks)


def test_the_gyro_has_the_gaps_noise_and_vibration():
    plant = RatePlant(RACER, Gap(gyro_noise_deg=(1, 2, 3), vibration_deg=5, vibration_hz=90))
    plant.reset(8, np.random.default_rng(0))
    errors = np.array([plant.step(np.full((8, 4), 0.3)) or plant.gyro - plant.rates for _ in range(RATE_LOOP_HZ)])
    assert 2 * np.abs(np.fft.rfft(errors, axis=0)[90]).mean() / RATE_LOOP_HZ == pytest.approx(5, rel=0.02)
    assert errors.var(axis=(0, 1)) == pytest.approx(np.array([1, 4, 9]) + 5**2 / 2, rel=0.05)


def test_sticks_scale_with_their_amplitude_and_have_the_stated_spread():
    sticks = draw_sticks(3000, [GENTLE, TRAINING] * 200, np.random.default_rng(0))[1000:]
    # E[U⁴] is 1/5, and the lag keeps hold / (hold + lag) of the variance.
    wanted = np.sqrt(0.35 / (0.35 + 0.028) / 5)
    assert [sticks[:, 0::2].std() / GENTLE, sticks[:, 1::2].std() / TRAINING] == pytest.approx([wanted] * 2, rel=0.08)


def test_the_mixer_keeps_differences_between_rotors_and_stays_in_range():
    rng = np.random.default_rng(0)
    actions, throttle = rng.uniform(-1, 1, (500, 4)), rng.random((500, 1))
    commands = mix(actions, throttle)
    assert commands.min() >= 0
    assert commands.max() <= 1
    assert np.allclose(np.diff(commands), np.diff(actions) / 2)
    assert np.allclose(mix(np.full((500, 4), 0.4), throttle), throttle)


def test_the_reward_is_the_geometric_mean_over_axes():
    assert tracking_reward(np.array([[0, 0, 0], [70, -70, 70], [490, 0, 0]])) == pytest.approx([1, 0.5, 0.5])


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("plant", [RatePlant(RACER), BulletPlant(RACER, load_gap())], ids=["source", "target"])
def test_gymnasiums_checker_accepts_the_environment(plant):
    environment = RateEnv(plant, ticks=5)
    gymnasium.utils.env_checker.check_env(environment, skip_render_check=True)
    environment.reset(seed=0)
    assert [environment.step(np.zeros(4))[3] for _ in range(5)] == [False] * 4 + [True]


def test_training_and_flying_observe_the_same_values():
    quiet, controller = Gap(gyro_noise_deg=(0, 0, 0)), RateController.load()
    environment, policy = VectorRateEnv(RatePlant(RACER, quiet), 3, ticks=200), controller.start()
    seen = [environment.reset(seed=0)[0]]
    for _ in range(200):
        seen.append(environment.step(policy(seen[-1]))[0])
    sticks = draw_sticks(201, [TRAINING] * 3, np.random.default_rng(0))
    assert np.abs(sticks).max() > 10
    assert np.allclose(seen, fly(RatePlant(RACER, quiet), controller, sticks, 0).observations, atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_sm_is_the_sum_of_amplitudes_times_frequencies(seed):
    rng = np.random.default_rng(seed)
    bins, amplitudes = rng.choice(np.arange(1, WINDOW // 2), 3, replace=False), rng.random(3)
    phases = 2 * np.pi * np.arange(2 * WINDOW + 77)[:, None] * bins / WINDOW + rng.random(3)
    one_motor = 0.4 + np.sin(phases) @ amplitudes
    wanted = 2 / ((WINDOW // 2 + 1) * RATE_LOOP_HZ) * amplitudes @ (bins * RATE_LOOP_HZ / WINDOW)
    assert smoothness(np.stack([one_motor, np.ones_like(one_motor)], axis=1)[:, None]) == pytest.approx(wanted / 2)


def test_power_pays_for_the_air_and_for_each_speeding_up():
    motor, hover = RACER.motor, np.full((101, 1, 4), RACER.hover_speed)
    speed = RACER.hover_speed * motor.max_speed
    steady = 0.391 * 9.81 * 0.0086 * speed / motor.efficiency
    assert electrical_power(hover, motor) == pytest.approx(steady, rel=0.01)

    shaking = hover + 0.01 * (-1) ** np.arange(101)[:, None, None]
    gained = motor.rotor_inertia * speed * 0.02 * motor.max_speed
    wanted = steady / 2 + 4 * gained * RATE_LOOP_HZ / 2 / motor.efficiency
    assert electrical_power(shaking, motor) == pytest.approx(wanted, rel=0.06)


def test_tuning_improves_the_pid_and_a_lower_threshold_makes_it_smoother():
    guessed, tuned, smooth = (
        measure(RatePlant(RACER, ROUGH), tune_pid(RACER, on_plant(RACER, ROUGH), threshold, generations), 8, 0)
        for threshold, generations in ((1.2, 0), (1.2, 10), (0.1, 10))
    )
    assert tuned.mae < 0.8 * guessed.mae
    assert smooth.smoothness < 0.5 * tuned.smoothness


@pytest.mark.parametrize("controller", [RateController.load().network(), Pid.fallback(RACER)], ids=["network", "pid"])
def test_the_compiled_fleet_flies_as_the_rate_plant_does(controller):
    rng, gap = (
        np.random.default_rng(0),
        ROUGH.model_copy(update=STILL | {"yaw_lead": 0.02, "inertia_scale": (1.3,) * 3}),
    )
    sticks = draw_sticks(300, [TRAINING] * 4, rng)
    flown = fly_fleet(Fleet.of(RACER, [gap] * 4), controller, Draws.of(sticks, 4, rng))
    wanted = fly(RatePlant(RACER, gap), controller, sticks, 0)
    assert np.abs(wanted.gyro).max() > 50
    assert np.abs(flown.gyro - wanted.gyro).max() < 0.5


def test_the_fleet_has_the_rate_plants_turbulence_noise_and_vibration():
    rng, sticks, pid = np.random.default_rng(0), np.zeros((700, 64, 3)), Pid.fallback(RACER)
    flights = (
        fly_fleet(Fleet.of(RACER, [ROUGH] * 64), pid, Draws.of(sticks, 4, rng)),
        fly(RatePlant(RACER, ROUGH), pid, sticks, 0),
    )
    compiled, plain = (np.array([each.rates, each.gyro - each.rates]).std(axis=(1, 2)) for each in flights)
    assert compiled == pytest.approx(plain, rel=0.15)


def test_a_rotor_that_speeds_up_kicks_the_body_by_its_lead():
    """gain·(1 + lead·s) / (s·(1 + lag·s)) ends ahead of the plain response by the lead."""
    commands = np.tile(hover_throttle(RACER) + 0.002 * np.sign(RACER.allocation()[3]), (400, 1, 1))
    plain, kicked = (rates_under(RatePlant(RACER, Gap(yaw_lead=lead)), commands)[:, 0, 2] for lead in (0, 0.15))
    assert (kicked[-1] - plain[-1]) / (plain[-1] - plain[-2]) / RATE_LOOP_HZ == pytest.approx(0.15, rel=0.02)


def test_rotors_brake_more_slowly_and_sag_under_load():
    def speeds(gap, command, ticks):
        rates_under(plant := RatePlant(RACER, gap), np.full((ticks, 1, 4), command))
        return plant.rotor_speeds[0, 0] - RACER.hover_speed

    assert speeds(Gap(braking=2), 0.1, 20) == pytest.approx(speeds(NO_GAP, 0.1, 10))
    assert speeds(Gap(braking=2), 0.5, 10) == speeds(NO_GAP, 0.5, 10)
    top = RACER.hover_speed + speeds(Gap(battery_sag=0.1), 1, 600)
    assert top == pytest.approx(1 - 0.1 * (top**2 - RACER.hover_speed**2))


def test_an_airframes_own_delay_and_lead_act_with_no_gap():
    airframe = RACER.model_copy(update={"motor": RACER.motor.model_copy(update={"delay": 0.01, "yaw_lead": 0.1})})
    commands = np.random.default_rng(0).uniform(0.2, 0.4, (60, 1, 4))
    for plant in (RatePlant, BulletPlant):
        own, by_gap = plant(airframe, NO_GAP), plant(RACER, Gap(delay=0.01, yaw_lead=0.1))
        assert np.array_equal(rates_under(own, commands), rates_under(by_gap, commands))


def test_the_firmwares_pid_holds_a_rough_racer_which_turbulence_stirs():
    def stirring(gap):
        vehicle = FirmwareVehicle(RACER, gap)
        return np.degrees([vehicle.tick(Command()) or vehicle.state.rates for _ in range(2000)])[1000:].std()

    assert 5 * stirring(ROUGH.model_copy(update=STILL)) < stirring(ROUGH) < 15


def test_roughness_is_in_proportion_to_sm():
    commands = np.random.default_rng(0).normal(0.3, 0.01, (WINDOW + 1, 50, 4))
    assert roughness(commands).mean() == pytest.approx(np.abs(np.diff(commands, axis=0)).mean(), rel=0.03)
    assert roughness(commands).mean() == pytest.approx(41 * smoothness(commands), rel=0.03)
