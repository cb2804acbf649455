"""What the autopilots are told of the vehicle and its motion."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from liqnav_core.airframe import GRAVITY, Rotor
from liqnav_core.errors import InputError
from liqnav_core.gap import Gap
from liqnav_policy.preflight.failsafes import RULES
from liqnav_sim.settings import sim_settings
from liqnav_sim.sitl import frames
from liqnav_sim.sitl.ardupilot import ArduPilot, frame_of
from liqnav_sim.sitl.body import Body
from liqnav_sim.sitl.px4 import Px4
from liqnav_sim.sitl.tuning import tuning_for
from liqnav_sim.vehicle.airframe import load_airframe
from liqnav_sim.vehicle.state import VehicleState
from liqnav_sim.world import World
from mavlink_endpoint import ENU_TO_NED, FLU_TO_FRD

each_airframe = pytest.mark.parametrize("name", ["crazyflie", "racer", "heavy"])


def ring(count, first_deg, first_spin):
    spins = [first_spin, {"cw": "ccw", "ccw": "cw"}[first_spin]]
    angles = np.radians(first_deg + 360 / count * np.arange(count))
    rotors = [Rotor(position=(0.2 * math.cos(a), -0.2 * math.sin(a)), spin=spins[n % 2]) for n, a in enumerate(angles)]
    return load_airframe("heavy").model_copy(update={"rotors": tuple(rotors)})


def test_attitudes_and_vectors_arrive_in_the_autopilots_frames():
    for body in Rotation.random(20, random_state=0):
        state, vector = VehicleState.of((0, 0, 0), body.as_quat(), (0, 0, 0), (0, 0, 0)), (1.0, 2.0, 3.0)
        theirs = Rotation.from_quat(np.roll(frames.attitude(state), -1))
        assert (theirs * (ENU_TO_NED * body * FLU_TO_FRD).inv()).magnitude() < 1e-9
        assert theirs.apply(frames.frd(vector)) == pytest.approx(frames.ned(body.apply(vector)))
        assert frames.heading(state.yaw) == pytest.approx(theirs.as_euler("ZYX")[0])


def test_the_globe_and_the_air_have_their_known_sizes():
    moved = np.subtract(frames.on_the_globe((75.27, 111.19, 2.0)), frames.on_the_globe((0, 0, 0)))
    assert moved == pytest.approx([10_000, 10_000, 2000], abs=2)
    assert frames.air_pressure(0) == pytest.approx(954.6, abs=0.1)


@each_airframe
def test_it_stands_until_its_motors_lift_it_and_then_falls_free_without_them(name):
    airframe = load_airframe(name)
    body, hover = Body(airframe, Gap(), 480), airframe.motor.command_for(airframe.hover_speed)
    body.reset((1, 2, 3), 0.7, np.random.default_rng(0))
    body.stand(-0.4)

    def felt(command, steps):
        return np.mean([body.step([command] * 4) or body.force for _ in range(steps)][-20:], axis=0)

    assert felt(0.9 * hover, 480) == pytest.approx((0, 0, GRAVITY), abs=0.05)
    assert (*body.state.position, body.state.yaw) == pytest.approx((1, 2, -0.4, 0.7))
    assert felt(1.3 * hover, 480)[2] > 1.1 * GRAVITY
    assert abs(felt(0.0, 240)[2]) < 0.1 * GRAVITY
    felt(0.0, 1500)
    assert body.is_on_the_ground


@each_airframe
@pytest.mark.parametrize("idle", [0.0, 0.1])
def test_the_gains_give_the_airframes_own_response_through_the_autopilots_thrust_curve(name, idle):
    airframe = load_airframe(name)
    tuning, body = tuning_for(airframe, idle), Body(airframe.model_copy(update={"drag": (0, 0, 0)}), Gap(), 480)
    thrusts = tuning.hover + 0.01 * tuning.proportional[0] * np.sign([rotor.position[1] for rotor in airframe.rotors])
    shares = np.linspace(0, 1, 10_001)
    commands = idle + (1 - idle) * np.interp(thrusts, tuning.expo * shares**2 + (1 - tuning.expo) * shares, shares)
    rates = [body.step(commands.tolist()) or body.state.rates[0] for _ in range(300)]
    assert (rates[-1] - rates[-49]) * 10 == pytest.approx(0.01 * airframe.gains.rate[0], rel=0.02)
    assert abs(body.state.velocity[2]) < 0.02


def test_each_rotor_gets_the_output_of_arducopters_motor_in_its_place():
    assert frame_of(load_airframe("racer")) == ((1, 1), [0, 3, 1, 2])
    assert frame_of(ring(4, 45, "cw")) == ((1, 3), [0, 3, 1, 2])
    assert frame_of(ring(6, 30, "ccw")) == ((2, 1), [4, 0, 3, 5, 1, 2])
    assert frame_of(ring(8, 0, "cw")) == ((3, 0), [0, 2, 7, 3, 1, 5, 6, 4])
    with pytest.raises(InputError, match="fit none"):
        frame_of(ring(10, 0, "cw"))


@pytest.mark.parametrize(("autopilot", "kind"), [("px4", Px4), ("ardupilot", ArduPilot)])
def test_the_rehearsals_failsafes_are_ones_that_the_preflight_check_accepts(autopilot, kind):
    parameters = kind.parameters(load_airframe("racer"), True)
    checked = {name: rule.holds(parameters[name]) for name, rule in RULES[autopilot].items() if name in parameters}
    assert len(checked) == 3
    assert all(checked.values())


def test_a_take_off_begins_on_whatever_is_below_the_start(small_room):
    world = World(sim_settings(task="free", start=(0, 0, 2.0), airframe="heavy"), small_room)
    assert world.ground_below() == pytest.approx(0.25, abs=0.06)
