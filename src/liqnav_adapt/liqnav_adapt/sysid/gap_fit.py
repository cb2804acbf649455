"""Fits the plant to telemetry, and says which other plants could have flown it.

A rate loop answers gusts and noise, so plain least squares would be biased. This is a prediction-error method: what
the plant misses is whitened first, which leaves only what no earlier tick, and so no command, could have known.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.signal import fftconvolve

from liqnav_adapt.loop import mix
from liqnav_adapt.plant import Dynamics
from liqnav_adapt.sysid.noise_fit import fit_noise
from liqnav_adapt.sysid.response import AXES
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.airframe import MAX_DELAY, Airframe
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ, Gap
from liqnav_core.geometry import Floats

SETTLE_TICKS = 200  # rotor speeds are not reported, and take this long to follow from the commands alone
MIN_TICKS = SETTLE_TICKS + 100
PIECE, PIECES = 1100, 16  # ticks simulated at once; the newest ones that are fitted
MEMORY = 40  # ticks of the whitening filter
DELAY_GUESSES = (0.002, 0.012, 0.025)  # s; a vehicle that oscillates also fits a delay one period off
LEAST_EVIDENCE = 20.0  # nats; luck alone gives a few


class Figure(NamedTuple):
    """One of the fit's unknowns. Some are logarithms."""

    low: float
    high: float
    usual: float  # and its deviation, before any flight
    deviation: float
    least_doubt: float  # for what the plant lacks, and what changes as it flies


FIGURES = (
    Figure(1e-6, MAX_DELAY, 0.005, 0.02, 0.0007),  # delay
    Figure(1e-4, 0.004, 0.002, 0.002, 0.0004),  # gyro filter; a longer one would trade places with the lag
    Figure(-2.5, 2, 0, 1, 0.06),  # log of the lag over the airframe's
    Figure(-0.7, 1.5, 0.2, 0.4, 0.06),  # log of braking
    Figure(0, 2, 0.1, 0.5, 0),  # yaw's lead
    Figure(0, 0.5, 0.03, 0.05, 0.02),  # sag
    *[Figure(-2.2, 2.2, 0, 1, 0.06)] * 3,  # logs of the inertia scales
    *[Figure(0, 20, 0.3, 1.5, 0.2)] * 3,  # damping
)
MOTOR_GAIN = Figure(-0.5, 0.5, 0, 0.1, 0.008)  # its logarithm


class Fit(NamedTuple):
    gap: Gap
    evidence: tuple[float, ...] = (math.inf,) * 3  # nats, that the commands move each axis as the plant says
    spread: Floats | None = None  # a square root of the figures' covariance
    doubt: float = 1.0  # widens that, and the least doubts

    @property
    def missed(self) -> list[str]:
        return [axis for axis, nats in zip(AXES, self.evidence, strict=True) if not nats > LEAST_EVIDENCE]

    def plausible(self, airframe: Airframe, count: int, rng: np.random.Generator, width: float = 1) -> list[Gap]:
        """Plants drawn from the fit's doubt, times `width`. None lies over two deviations off."""
        low, high, _, _, least_doubt = _table(airframe)
        own, lacking = self.doubt * width * rng.standard_normal((2, count, len(low))).clip(-2, 2)
        drawn = _figures(airframe, self.gap) + lacking * least_doubt + (0 if self.spread is None else own @ self.spread)
        # The rotors' frequency is not held to, so that no controller depends on a notch.
        tones = np.exp(0.15 * width * rng.standard_normal(count)).tolist()
        hertz = self.gap.top_rotor_speed(airframe) * airframe.hover_speed / math.tau
        return [
            self.gap.model_copy(update=_keys(airframe, figures) | {"rotor_hz": hertz * tone})
            for figures, tone in zip(drawn.clip(low, high), tones, strict=True)
        ]


class _Pieces(NamedTuple):
    """Each is [PIECE, PIECES, ...], and padded."""

    wanted: Floats
    gyro: Floats


def fit_gap(airframe: Airframe, stretches: Sequence[Telemetry], guess: Gap | None = None) -> Fit:
    """Stronger motors cannot be told from a lighter body, so the motor gains are held to a geometric mean of one."""
    problem = _Problem(airframe, stretches)
    starts = [guess] if guess else [Gap(delay=delay, gyro_filter=0.001) for delay in DELAY_GUESSES]
    best = min((problem.solve(_figures(airframe, start)) for start in starts), key=lambda at: at[1])
    figures, _, information = min(best, problem.solve(problem.balanced(best[0])), key=lambda at: at[1])
    misses = problem.misses(figures)
    gap = Gap.model_construct(**_keys(airframe, figures))
    gyro = [problem.pieces.gyro[SETTLE_TICKS:length, n] for n, length in enumerate(problem.lengths)]
    # In turbulence most motion is no command's doing. So the plant need only foresee it better than the gyro's own past
    # does, on the whole, and far worse in no piece.
    gains = np.array([_whitening([own])[1] - _whitening([miss])[1] for own, miss in zip(gyro, misses, strict=True)])
    evidence = tuple(np.where(gains.min(axis=0) > -LEAST_EVIDENCE, gains.sum(axis=0), gains.min(axis=0)).tolist())
    spread = np.linalg.cholesky(np.linalg.inv(information)).T
    return Fit(gap.model_copy(update=fit_noise(misses, gap, len(airframe.rotors))), evidence, spread)


class _Problem:
    def __init__(self, airframe: Airframe, stretches: Sequence[Telemetry]) -> None:
        rows = [
            np.hstack([airframe.motor.speed_share(mix(part.actions, part.throttle[:, None])), part.gyro])
            for part in stretches
        ]
        cut = [own[max(end - PIECE, 0) : end] for own in rows for end in range(len(own), 0, SETTLE_TICKS - PIECE)[::-1]]
        if not (cut := [piece for piece in cut if len(piece) >= MIN_TICKS][-PIECES:]):
            raise InputError(f"telemetry: fitting the plant needs {MIN_TICKS} consecutive ticks")
        self.lengths = [len(piece) for piece in cut]
        padded = np.stack([np.pad(piece, ((0, PIECE - len(piece)), (0, 0)), "edge") for piece in cut], 1, dtype="f")
        self.pieces, self._airframe = _Pieces(padded[..., :-3], padded[..., -3:]), airframe

    def solve(self, figures: Floats) -> tuple[Floats, float, Floats]:
        """By Gauss and Newton: the figures, minus their log-likelihood, and their information."""
        low, high, usual, deviation, _ = _table(self._airframe)
        figures, steps = figures.clip(low, high), np.diag(deviation / 200)
        for _ in range(20):
            tried = self._misses(np.vstack([figures, figures + steps]))
            filters, cost = _whitening([each[:, 0] for each in tried])
            white = _whitened(tried, filters)
            slopes = (white[:, 1:] - white[:, :1]) / steps.diagonal()
            # Misses that are far from normal, as from a knock, count for less.
            weighted = slopes / np.sqrt(1 + (white[:, :1] / 3) ** 2)
            information = weighted.T @ slopes + np.diag(deviation**-2)
            pull = -weighted.T @ white[:, 0] - (figures - usual) / deviation**2
            free = ~((figures <= low) & (pull < 0) | (figures >= high) & (pull > 0))
            step = np.zeros_like(figures)
            step[free] = np.linalg.solve(information[np.ix_(free, free)], pull[free])
            trials = (figures + np.geomspace(1, 1 / 64, len(figures) + 1)[:, None] * step).clip(low, high)
            costs = 9 * np.sqrt(1 + (_whitened(self._misses(trials), filters) / 3) ** 2).sum(axis=0)
            figures = trials[np.argmin(costs + (((trials - usual) / deviation) ** 2).sum(axis=1) / 2)]
            if step @ pull < 10:
                break
        return figures, cost.sum(), information

    def balanced(self, figures: Floats) -> Floats:
        """With motor gains under which the misses do not drift. Whitening would take a steady drift for a long gust."""
        nudges = 0.01 * np.eye(len(figures))
        drifts = np.sum([each[-1] - each[0] for each in self._misses(np.vstack([figures, figures + nudges]))], axis=0)
        gains = slice(len(FIGURES), None)
        return figures - np.linalg.lstsq((drifts[1:] - drifts[0])[gains].T, drifts[0], rcond=None)[0] @ nudges[gains]

    def misses(self, figures: Floats) -> list[Floats]:
        """For each piece, the gyro less what its commands explain."""
        return [each[:, 0] for each in self._misses(np.tile(figures, (len(figures) + 1, 1)))]

    def _misses(self, figures: Floats) -> list[Floats]:
        """For each piece, [ticks, sets of figures, 3]."""
        gaps = [Gap.model_construct(**_keys(self._airframe, row)) for row in figures]
        dynamics = jax.tree.map(lambda *rows: np.array(rows), *(Dynamics.of(self._airframe, gap) for gap in gaps))
        timing = np.array([(gap.delay * RATE_LOOP_HZ, gap.gyro_filter * RATE_LOOP_HZ) for gap in gaps])
        return [
            np.asarray(_simulate(dynamics, timing, self.pieces.wanted[:, n], self.pieces.gyro[:, n]))[
                SETTLE_TICKS:length
            ]
            for n, length in enumerate(self.lengths)
        ]


@jax.jit
def _simulate(dynamics: Dynamics, timing: Any, wanted: Any, gyro: Any) -> Any:
    """The measured rates drive the damping and the coupling, so that no miss feeds on itself."""
    when = (jnp.arange(PIECE)[:, None] - timing[:, 0]).clip(0)
    whole, kept = when.astype(int), jnp.exp(-1 / timing[:, 1:])
    delayed = wanted[whole] + (when - whole)[..., None] * (wanted[(whole + 1).clip(0, PIECE - 1)] - wanted[whole])

    def tick(state: Any, inputs: Any) -> tuple[Any, Any]:
        (speeds, rates, read), (asked, measured) = state, inputs
        read = rates + kept * (read - rates)
        change = dynamics.speed_change(speeds, asked)
        return (speeds + change, rates + dynamics.rate_change(speeds + change, change, measured), read), measured - read

    start = jnp.broadcast_to(gyro[0], (len(timing), 3))
    return jax.lax.scan(tick, (delayed[:SETTLE_TICKS].mean(axis=0), start, start), (delayed, gyro))[1]


def _whitening(misses: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Each axis's filter [MEMORY + 2, 3], which makes its misses white with a σ of one, and their cost then."""
    changes = [np.diff(each, axis=0).astype(float) for each in misses]
    rows = np.concatenate([np.lib.stride_tricks.sliding_window_view(each, MEMORY + 1, axis=0) for each in changes])
    filters, costs = [], []
    for axis in rows[..., ::-1].transpose(1, 0, 2):
        taps = np.linalg.solve(axis.T @ axis / len(axis) + 1e-4 * np.eye(MEMORY + 1), np.eye(MEMORY + 1)[0])
        filters.append(np.convolve(taps / math.sqrt(taps[0]), [1, -1]))
        costs.append(-len(axis) * math.log(taps[0]) / 2)
    return np.array(filters).T, np.array(costs)


def _whitened(misses: Sequence[Floats], filters: Floats) -> Floats:
    """[ticks · 3, sets of figures]."""
    white = np.concatenate([fftconvolve(each, filters[:, None], "valid", axes=0) for each in misses])
    return white.transpose(0, 2, 1).reshape(-1, white.shape[1])


def _table(airframe: Airframe) -> Floats:
    return np.array(FIGURES + (MOTOR_GAIN,) * len(airframe.rotors)).T


def _keys(airframe: Airframe, figures: Floats) -> dict[str, Any]:
    delay, gyro_filter, lag, braking, lead, sag = figures[:6].tolist()
    gains = figures[len(FIGURES) :]
    return {
        "delay": min(delay, MAX_DELAY),
        "gyro_filter": gyro_filter,
        "motor_lag": float(np.clip(airframe.motor.lag * math.exp(lag), 0.002, 1)),
        "braking": math.exp(braking),
        "yaw_lead": lead,
        "battery_sag": sag,
        "inertia_scale": tuple(np.exp(figures[6:9]).tolist()),
        "damping": tuple(figures[9:12].tolist()),
        "motor_gains": tuple(np.exp(gains - gains.mean()).tolist()),
    }


def _figures(airframe: Airframe, gap: Gap) -> Floats:
    motor = gap.applied_to(airframe).motor
    timing = motor.delay, gap.gyro_filter, math.log(motor.lag / airframe.motor.lag), math.log(gap.braking)
    sizes = np.log(gap.inertia_scale), gap.damping, np.log(gap.gains_for(airframe))
    return np.hstack([*timing, motor.yaw_lead, gap.battery_sag, *sizes])
