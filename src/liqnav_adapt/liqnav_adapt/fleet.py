"""Many plants, each across its own gap and at its own throttle, flown by JAX: compiled, and differentiable."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from liqnav_adapt.loop import Memory, hover_throttle, mix, observe
from liqnav_adapt.network import Network
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import Dynamics
from liqnav_core.airframe import Airframe
from liqnav_core.gap import RATE_LOOP_HZ, Gap, response
from liqnav_core.geometry import Floats

Flyer = Network | Pid  # the controllers that compile

TAP_GROUP = 15  # delay lines come in few lengths, since each is compiled

jax.config.update("jax_platforms", "cpu")  # a tick is far too small for a GPU
jax.tree_util.register_dataclass(Network, ["layers"], ["hidden_tanh", "airframe"])


class Fleet(NamedTuple):
    """Each value has a row for each vehicle."""

    dynamics: Dynamics
    speed_curve: Floats
    throttle: Floats
    taps: Floats  # the weight of each past command, the newest first
    gust: Floats
    gust_kept: Floats
    filter_kept: Floats
    noise: Floats
    vibration: Floats
    vibration_turn: Floats  # turns a tick
    rotor_vibration: Floats
    rotor_turn: Floats  # at top speed

    @classmethod
    def of(cls, airframe: Airframe, gaps: Sequence[Gap], throttles: ArrayLike | None = None) -> "Fleet":
        """At hover throttle, unless others are given. Gaps and throttles repeat, to the longer one's length."""
        throttle = np.atleast_1d(hover_throttle(airframe) if throttles is None else throttles)
        longest = max(gap.delay or airframe.motor.delay for gap in gaps)
        taps = TAP_GROUP * math.ceil((longest * RATE_LOOP_HZ + 1) / TAP_GROUP)
        fleet = jax.tree.map(lambda *rows: np.array(rows, np.float32), *(_one(airframe, gap, taps) for gap in gaps))
        count = max(len(gaps), len(throttle))
        return fleet.repeated(count)._replace(throttle=np.resize(throttle, (count, 1)).astype(np.float32))

    def repeated(self, count: int) -> "Fleet":
        return self.take(np.arange(count) % len(self.throttle))

    def take(self, rows: ArrayLike) -> "Fleet":
        return jax.tree.map(lambda values: values[rows], self)


def throttle_range(airframe: Airframe) -> tuple[float, float, float]:
    """Low, hover and high. A rotor's thrust answers its command more strongly the faster it turns."""
    hover = hover_throttle(airframe)
    return hover / 2, hover, (1 + hover) / 2


def _one(airframe: Airframe, gap: Gap, taps: int) -> Fleet:
    actual, curve = gap.applied_to(airframe), airframe.motor.speed_curve
    values = (
        np.divide(curve, sum(curve)),
        0.0,
        np.maximum(1 - np.abs(np.arange(taps) - actual.motor.delay * RATE_LOOP_HZ), 0),
        gap.turbulence_deg,
        1 - response(gap.turbulence_memory),
        1 - response(gap.gyro_filter),
        actual.gyro_noise_deg,
        gap.vibration_deg,
        gap.vibration_hz / RATE_LOOP_HZ,
        gap.rotor_vibration_deg,
        gap.top_rotor_speed(airframe) / math.tau / RATE_LOOP_HZ,
    )
    return Fleet(Dynamics.of(airframe, gap), *map(np.atleast_1d, values))


class Draws(NamedTuple):
    """All that is random in a flight. Each is [ticks, flights, ...], but for the phases."""

    sticks: Floats
    gusts: Floats
    noise: Floats
    phases: Floats  # [flights, 1 + rotors, 3], in turns

    @classmethod
    def of(cls, sticks: Floats, rotors: int, rng: np.random.Generator) -> "Draws":
        phases = rng.random((sticks.shape[1], 1 + rotors, 3), np.float32)
        gusts, noise = rng.standard_normal((2, *sticks.shape), np.float32)
        return cls(sticks.astype(np.float32), gusts, noise, phases)

    def repeated(self, times: int) -> "Draws":
        sticks, gusts, noise = (np.tile(values, (1, times, 1)) for values in self[:3])
        return Draws(sticks, gusts, noise, np.tile(self.phases, (times, 1, 1)))


class Flown(NamedTuple):
    """Each array is [ticks, flights, ...], as in a `Flight`."""

    setpoints: Floats
    rates: Floats
    gyro: Floats
    rotor_speeds: Floats
    motor_commands: Floats


def act(controller: Flyer, state: Any, observations: Floats) -> tuple[Any, Floats]:
    return controller.act(state, observations) if isinstance(controller, Pid) else (state, controller(observations))


@jax.jit
def fly_fleet(fleet: Fleet, controller: Flyer, draws: Draws) -> Flown:
    """From rest, as `fly` does with a `RatePlant`."""
    ticks, flights, _ = draws.sticks.shape
    rotors = fleet.dynamics.push.shape[1]
    idle, linear, square = fleet.speed_curve.T[..., None]
    taps = fleet.taps.T[..., None]
    phases = fleet.vibration_turn * jnp.arange(ticks)[:, None, None] + draws.phases[:, 0]
    errors = fleet.noise * draws.noise + fleet.vibration * _sine(phases)
    news = fleet.gust * jnp.sqrt(1 - fleet.gust_kept**2) * draws.gusts

    def tick(state: Any, inputs: tuple[Any, Any, Any]) -> tuple[Any, Flown]:
        (sent, speeds, rates, gusts, angles, gyro), (memory, pid, actions) = state
        setpoints, error, new_gust = inputs
        # No controller should learn to steer the vibration's phase.
        angles = angles + fleet.rotor_turn[..., None] * jax.lax.stop_gradient(speeds)[..., None]
        reading = rates + error + fleet.rotor_vibration * _sine(angles).sum(axis=1)
        gyro = reading + fleet.filter_kept * (gyro - reading)
        memory, observations = observe(memory, setpoints, gyro, actions)
        pid, actions = act(controller, pid, observations)
        commands = mix(actions, fleet.throttle)
        row = Flown(setpoints, rates, gyro, speeds, commands)
        sent = jnp.concatenate([(idle + commands * (linear + square * commands))[None], sent[:-1]])
        gusts = fleet.gust_kept * gusts + new_gust
        speeds, rates = fleet.dynamics.step(speeds, rates, (taps * sent).sum(axis=0), gusts)
        return ((sent, speeds, rates, gusts, angles, gyro), (memory, pid, actions)), row

    rest: Any = jnp.zeros((flights, 3))
    speeds = jnp.broadcast_to(idle + fleet.throttle * (linear + square * fleet.throttle), (flights, rotors))
    plant = jnp.broadcast_to(speeds, (len(taps), flights, rotors)), speeds, rest, rest, draws.phases[:, 1:], rest
    loop = Memory.at_start(draws.sticks[0], rest, rotors), (rest, rest), 0 * speeds
    return jax.lax.scan(tick, (plant, loop), (draws.sticks, errors, news))[1]


def _sine(turns: Any) -> Any:
    """Within 0.1%. XLA's own is not vectorised, and would take a third of a tick."""
    half_turns = 2 * (turns - jnp.round(turns))
    parabola = 4 * half_turns * (1 - jnp.abs(half_turns))
    return parabola * (0.775 + 0.225 * jnp.abs(parabola))
