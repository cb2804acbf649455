"""Random racers that share no physics with liqnav's plant, and have effects that its fit lacks.

Those are a frame resonance, prop wash, a chipped blade with its harmonic, braking that weakens at low speed, a
two-pole gyro filter, an off-centre battery that drains, and the rotors' own gyroscopic torque.
"""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from liqnav_adapt.arrays import namespace
from liqnav_adapt.fleet import Draws, Flown, Flyer, act
from liqnav_adapt.loop import Memory, mix, observe
from liqnav_core.geometry import Floats

TICK, MOST_DELAY, TOP_SPEED, HOVER_SPEED, HOVER_THROTTLE = 1 / 720, 8, 2616.2, 1011.3, 0.2714
DEGREES = 180 / math.pi
THRUST, TORQUE_ARM, INERTIA = 9.375e-7, 0.0086, np.array([7.69e-4, 10.43e-4, 15.52e-4])
PLACES, SPINS = (
    np.array([[0.0805, -0.07], [-0.0805, -0.07], [-0.0805, 0.07], [0.0805, 0.07]]),
    np.array([-1.0, 1, -1, 1]),
)


class State(NamedTuple):
    """In radians and seconds, with a row for each flight."""

    sent: Floats
    speeds: Floats
    angles: Floats
    rates: Floats
    gusts: Floats
    eddies: Floats
    bend: Floats
    twist: Floats
    filtered: Floats
    gyro: Floats
    age: Floats


class Racer(NamedTuple):
    inertia: Floats
    arms: Floats  # [4, 3]: the torque of each squared speed
    rotor_inertia: float
    lag: float
    braking: float
    taps: Floats
    filter_response: float
    noise: Floats
    shakes: Floats  # [4, 3]
    turbulence: Floats
    gust_memory: float
    wash_period: float
    damping: Floats
    sag: float
    drain: float  # of the speed, in ten minutes
    resonance: float
    flex: float

    @classmethod
    def drawn(cls, seed: int) -> "Racer":
        draw, chipped = (rng := np.random.default_rng(seed)).uniform, np.eye(4)[rng.integers(4), :, None]
        forward, left = (PLACES - draw(-0.003, 0.003, 2)).T
        strengths = draw(0.96, 1.04, (4, 1)) * (1 - draw(0.03, 0.1) * chipped)
        return cls(
            inertia=INERTIA * draw(0.65, 1.4) * draw(0.9, 1.1, 3),
            arms=THRUST * strengths * np.column_stack([left, -forward, TORQUE_ARM * SPINS]),
            rotor_inertia=draw(1.5e-6, 4e-6),
            lag=draw(0.02, 0.05),
            braking=draw(1.2, 2),
            taps=np.eye(MOST_DELAY)[rng.integers(1, 6), :, None, None],
            filter_response=1 - math.exp(-math.tau * draw(90, 220) * TICK),
            noise=np.radians(draw(1, 3) * draw(0.8, 1.2, 3)),
            shakes=np.radians(draw(1, 4)) * rng.standard_normal((4, 3)) * (1 + 2 * chipped),
            turbulence=np.radians(draw(50, 400)) * np.array([1, 0.8, 0.3]),
            gust_memory=draw(0.04, 0.25),
            wash_period=draw(1.5, 3),
            damping=draw(0, 2, 3),
            sag=draw(0.05, 0.2),
            drain=draw(0.03, 0.1),
            resonance=math.tau * draw(75, 140),
            flex=draw(0.05, 0.25),
        )

    def at_rest(self, phases: Floats, age: float = 0.0) -> State:
        """`phases` are [flights, 5], in turns: of each rotor, and of the prop wash."""
        arrays, flights = namespace(phases), len(phases)
        speeds = arrays.full((flights, 4), HOVER_SPEED)
        sent, clock = arrays.stack([speeds] * MOST_DELAY), age + self.wash_period * phases[:, 4:]
        return State._make([sent, speeds, math.tau * phases[:, :4], *arrays.zeros((7, flights, 3)), clock])

    def step(self, now: State, commands: Floats, gust: Floats, hiss: Floats) -> State:
        """`gust` and `hiss` are standard normal."""
        arrays = namespace(commands)
        asked = (86.67 + commands * (39125.59 - 14229.32 * commands)) * math.pi / 30
        sent = arrays.concatenate([asked[None], now.sent[:-1]])
        load = ((now.speeds / TOP_SPEED) ** 3 - (HOVER_SPEED / TOP_SPEED) ** 3).mean(axis=1, keepdims=True)
        to_go = (self.taps * sent).sum(axis=0) * (1 - self.sag * load - self.drain * now.age / 600) - now.speeds
        slowing = self.braking * (0.7 + 0.3 * HOVER_SPEED / (now.speeds + 50))
        spin_up = to_go / (self.lag * arrays.where(to_go < 0, slowing, 1))
        speeds = now.speeds + TICK * spin_up

        up = np.array([0, 0, 1.0])
        momentum = self.inertia * now.rates - self.rotor_inertia * (speeds @ SPINS)[:, None] * up
        torque = speeds**2 @ self.arms + self.rotor_inertia * (spin_up @ SPINS)[:, None] * up
        swung = now.rates[:, [1, 2, 0]] * momentum[:, [2, 0, 1]] - now.rates[:, [2, 0, 1]] * momentum[:, [1, 2, 0]]
        gusts, eddies = _faded(now.gusts, gust, self.gust_memory), _faded(now.eddies, gust[:, [1, 2, 0]], 0.015)
        washed = now.age % self.wash_period < 0.3
        pushes = (torque - swung) / self.inertia + self.turbulence * (gusts + 1.5 * washed * eddies)
        rates = (now.rates + TICK * (pushes - self.damping * now.rates)).clip(-70, 70)

        turn = 2 * arrays.sin(self.resonance * TICK / 2 + 0 * now.age)
        bend = now.bend + self.flex * TICK * pushes - turn * (0.1 * now.bend + now.twist)
        angles = (now.angles + TICK * speeds) % math.tau
        sines = arrays.sin(angles)
        shaken = ((sines + 0.3 * (2 * sines**2 - 1)) * speeds / HOVER_SPEED) @ self.shakes
        filtered = now.filtered + self.filter_response * (rates + bend + shaken + self.noise * hiss - now.filtered)
        gyro = now.gyro + self.filter_response * (filtered - now.gyro)
        return State(
            sent, speeds, angles, rates, gusts, eddies, bend, now.twist + turn * bend, filtered, gyro, now.age + TICK
        )


def _faded(values: Floats, news: Floats, memory: float) -> Floats:
    return values * (1 - TICK / memory) + (2 * TICK / memory) ** 0.5 * news


@jax.jit
def fly_racer(racer: Racer, age: float, throttle: float, controller: Flyer, draws: Draws) -> Flown:
    def tick(state: Any, inputs: tuple[Any, Any, Any]) -> tuple[Any, Flown]:
        (now, memory, pid, actions), (setpoints, gust, hiss) = state, inputs
        memory, seen = observe(memory, setpoints, gyro := DEGREES * now.gyro, actions)
        pid, actions = act(controller, pid, seen)
        commands = mix(actions, throttle)
        row = Flown(setpoints, DEGREES * now.rates, gyro, now.speeds / TOP_SPEED, commands)
        return (racer.step(now, commands, gust, hiss), memory, pid, actions), row

    now = racer.at_rest(draws.phases[..., 0], age)
    first = now, Memory.at_start(draws.sticks[0], now.gyro, 4), (now.gyro, now.gyro), 0 * now.speeds
    return jax.lax.scan(tick, first, draws[:3])[1]


class RacerPlant:
    """One in NumPy, whose battery drains from flight to flight."""

    def __init__(self, racer: Racer, airframe: Any) -> None:
        self.racer, self.airframe, self.age = racer, airframe, 0.0

    def reset(self, count: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._show(self.racer.at_rest(rng.random((count, 5)), self.age))

    def step(self, motor_commands: Floats) -> None:
        self.age += TICK
        self._show(self.racer.step(self._state, motor_commands, *self._rng.standard_normal((2, *self.rates.shape))))

    def _show(self, state: State) -> None:
        self._state, self.rotor_speeds = state, state.speeds / TOP_SPEED
        self.rates, self.gyro = np.degrees(state.rates), np.degrees(state.gyro)
