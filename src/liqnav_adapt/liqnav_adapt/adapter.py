"""Adapts a rate controller to a vehicle that it knows only by its telemetry."""

import contextlib
import copy
import itertools
from collections import deque
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from liqnav_adapt.controller import RateController
from liqnav_adapt.fleet import Flyer, throttle_range
from liqnav_adapt.flight import fly
from liqnav_adapt.forecast import Check, check_flight
from liqnav_adapt.gate import WIDER, Gate
from liqnav_adapt.learn import Agent, DivergenceError
from liqnav_adapt.learn.domain import Domain
from liqnav_adapt.learn.experience import Trajectory, transitions
from liqnav_adapt.learn.perceptron import Adam
from liqnav_adapt.merit import Merit
from liqnav_adapt.network import Network
from liqnav_adapt.plant import NO_GAP, RatePlant
from liqnav_adapt.refine import Group, lessons, merit_gradient
from liqnav_adapt.settings import AdaptSettings
from liqnav_adapt.sticks import AGGRESSIVE, GENTLE, TRAINING, draw_sticks
from liqnav_adapt.sysid.gap_fit import Fit, fit_gap
from liqnav_adapt.telemetry import SETTLE_TICKS, Telemetry, simulated_trajectory
from liqnav_adapt.trim import find_trim, without_trim
from liqnav_core.errors import InputError
from liqnav_core.gap import Gap
from liqnav_core.geometry import Floats

FITTED_STRETCHES = 16  # the newest ones
SIMULATED_TICKS = 512
SIMULATED_STICKS = (GENTLE, TRAINING, GENTLE, AGGRESSIVE)
REFINED_PLANTS, REFINEMENTS_AT_ONCE = 16, 20  # then the plants are drawn again
LAST_REFINEMENT_SHARE = 0.05
KEPT_TRANSITIONS = 8000  # of each domain, with an accepted controller


class Adapter:
    """The learner goes on from step to step. The incumbent, which flies, is its last copy that was accepted."""

    def __init__(self, controller: RateController, settings: AdaptSettings, seed: int) -> None:
        self.incumbent, self.settings = controller, settings
        self.fit: Fit | None = None
        self.steps = 0
        self.doubt = 1.0  # multiplies the fit's own
        self._airframe, self._trim, self._rng = controller.airframe, controller.trim, np.random.default_rng(seed)
        self._gate = Gate(controller.airframe, controller.network(), settings, self._seed())
        self._stretches: deque[Telemetry] = deque(maxlen=FITTED_STRETCHES)
        self._restart_learner()

    def step(self, telemetry: Telemetry) -> str | None:
        """Learn from a flight, and give the objection to the candidate, if any. Bad telemetry only costs that."""
        self.steps += 1
        try:
            stretches = self._usable(telemetry)
            with threadpool_limits(1):  # BLAS threads wait for one another, which stalls when a core is busy
                if self.settings.needs_fit:
                    self._fit_plant(stretches)
                self._gather(stretches)
                self._learn()
        except DivergenceError as error:
            self._restart_learner()
            return str(error)
        except InputError as error:
            return str(error)
        if self.steps <= self.settings.warm_up_steps:
            return "only the critics have learned so far"
        return self._put_forward()

    def resume(self, steps: int, flown: Sequence[Telemetry]) -> None:
        """Go on after so many steps, with a plant that is fitted to `flown` alone, if one explains it."""
        self.steps, self.fit = steps, None
        self._stretches.clear()
        with contextlib.suppress(InputError):
            self._fit_plant([stretch for telemetry in flown for stretch in self._usable(telemetry)])

    def return_to(self, controller: RateController, accepted: Sequence[Flyer] = ()) -> None:
        """Make it the incumbent, and forget what was learned since. Those `accepted` that still stand bind the gate."""
        self.incumbent = controller
        self._gate.hold_to(accepted)
        self._restart_learner()

    def objection_beside_pid(self) -> str | None:
        """Why the incumbent should not fly in place of the firmware's PID, if there is a reason."""
        if not self.fit:
            return "no plant is fitted"
        return self._gate.beside_pid(self.incumbent.network(), self.fit, self._seed())

    def check(self, telemetry: Telemetry) -> Check:
        """How the incumbent flew, with no exploration, against the fitted plant's prediction."""
        assert self.fit
        return check_flight(self._airframe, self.fit, self.incumbent.network(), telemetry, self._seed())

    def _usable(self, telemetry: Telemetry) -> list[Telemetry]:
        telemetry.check(len(self._airframe.rotors))
        stretches = [stretch for stretch in telemetry.stretches() if len(stretch.ticks) > SETTLE_TICKS + 1]
        if not stretches:
            raise InputError(f"telemetry: no run of more than {SETTLE_TICKS + 1} consecutive ticks")
        return stretches

    def _seed(self) -> int:
        return int(self._rng.integers(2**32))

    def _restart_learner(self) -> None:
        self._learner: Agent = copy.deepcopy(self.incumbent.agent)
        self._learner.rng = np.random.default_rng(self._seed())
        thresholds = dict.fromkeys(("temporal_threshold", "spatial_threshold"), self.settings.smoothness_threshold)
        self._learner.settings = self._learner.settings.model_copy(update=thresholds)
        self._target = self._learner.anchor(self.settings.anchor_weight)
        self._refiner = Adam(self._learner.actor, self.settings.refinement_rate, "actor")

    def _fit_plant(self, stretches: list[Telemetry]) -> None:
        """Telemetry that speaks against the plant is dropped, lest it spoil later fits. Faint evidence adds up."""
        fit = fit_gap(self._airframe, [*self._stretches, *stretches], self.fit.gap if self.fit else None)
        self._stretches.extend(stretches)
        if fit.missed:
            if not min(fit.evidence) > 0:
                self._stretches.clear()
            self.fit = None
            raise InputError(
                f"the fitted plant misses the motion in {' and '.join(fit.missed)}, so it can test nothing"
            )
        self.fit = fit._replace(doubt=self.doubt)
        if self.settings.trim:
            self._trim = find_trim(self._airframe, fit.gap)

    def _gather(self, stretches: list[Telemetry]) -> None:
        for stretch in stretches:
            self._remember(self._target, stretch.trajectory(), self._trim)
        if not self.settings.updates:
            return
        if self.fit and self.settings.imagined_flights:
            self._simulate(self._target, self.fit.gap, self._trim, self.settings.imagined_flights)
        if self.settings.anchor_weight and self.settings.refreshed_flights:
            self._simulate(self._learner.source, NO_GAP, 0 * self._trim, self.settings.refreshed_flights)

    def _simulate(self, domain: Domain, gap: Gap, trim: Floats, flights: int) -> None:
        """The learner practises where a crash costs nothing: on every kind of stick, exploring as in training."""
        sticks = draw_sticks(SIMULATED_TICKS, np.resize(SIMULATED_STICKS, flights), self._rng)
        network, noise = Network.of(self._learner).trimmed(trim), self._learner.settings.exploration
        flight = fly(RatePlant(self._airframe, gap), network, sticks, self._seed(), noise)
        self._remember(domain, simulated_trajectory(flight), trim)

    def _remember(self, domain: Domain, trajectory: Trajectory, trim: Floats) -> None:
        learning = self._learner.settings
        domain.buffer.add(transitions(without_trim(trajectory, trim), learning.discount, learning.lookahead))

    def _learn(self) -> None:
        settings = self.settings
        progress = min((self.steps - 1) / max(settings.steps - 1, 1), 1)
        share = settings.final_rate_share**progress
        self._learner.set_rates(share * settings.actor_rate, settings.critic_rate)
        self._learner.update(settings.updates, critics_only=self.steps <= settings.warm_up_steps)
        if self.fit and self.steps > settings.warm_up_steps:
            self._refiner.rate = settings.refinement_rate * (1 - (1 - LAST_REFINEMENT_SHARE) * progress)
            for done in range(0, settings.refinements, REFINEMENTS_AT_ONCE):
                self._refine(self.fit, min(settings.refinements - done, REFINEMENTS_AT_ONCE))

    def _refine(self, fit: Fit, times: int) -> None:
        settings, trim, (low, hover, high) = self.settings, self._trim, throttle_range(self._airframe)
        plants = fit.plausible(self._airframe, REFINED_PLANTS, self._rng, WIDER)
        groups = [
            Group([(gap, hover) for gap in plants], trim, 16, 0.75),
            Group(list(itertools.product(plants, (low, high))), trim, 8, 0.1),
            # Few plausible plants make it oscillate, so it would seldom meet one by chance.
            Group(self._gate.hardest(Network.of(self._learner).trimmed(trim), fit, 6), trim, 8, 0.15),
        ]
        if settings.anchor_weight:
            groups.append(Group([(NO_GAP, hover)], 0 * trim, 8, settings.anchor_weight))
        merit = Merit(self._airframe.motor, settings.motor_threshold, settings.power_weight)
        for lesson in itertools.islice(lessons(self._airframe, groups, self._rng), times):
            gradient = merit_gradient(self._learner, merit, lesson).astype(float)
            # An oscillating flight gives a huge gradient, which Adam would remember for the rest of the run.
            if np.isfinite(size := np.linalg.norm(gradient)):
                self._refiner.ascend((gradient / (size + 1e-12)).astype(np.float32))

    def _put_forward(self) -> str | None:
        candidate, objection = RateController(self._learner, self._airframe, self._trim), None
        if self.settings.gate and self.fit:  # the gate keeps the best so far, so it gets a copy of the weights
            objection = self._gate.judge(candidate.network(), self.incumbent.network(), self.fit, self._seed())
        if objection is None:
            self.incumbent = RateController(self._learner.thinned(KEPT_TRANSITIONS), self._airframe, self._trim)
        return objection
