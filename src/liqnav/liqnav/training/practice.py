"""Many cheap flights side by side, for DAgger: the learner flies, and the expert says what it should have done."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from liqnav.training.frames import FramePainter
from liqnav.training.practice_vehicle import Fleet, PracticeVehicle
from liqnav.training.recipe import Recipe
from liqnav.training.targets import Shown
from liqnav_core.camera import POLICY_CAMERA
from liqnav_core.geometry import Floats, Pixels, wrap_angle, yaw_rotation
from liqnav_sim.course import MAX_NEXT_SLOPE
from liqnav_sim.expert import expert_commands, shows_in_frame
from liqnav_sim.judge import ARRIVAL_DISTANCES, TOO_CLOSE, TURN_ANGLE, Outcome, Situation
from liqnav_sim.rules import BALLS, Rules, load_rules
from liqnav_sim.starts import draw_start
from liqnav_sim.task import verdict

EXTRA_TURN = math.radians(25)  # turns run on past the rule's angle, which trains turning from memory
PATIENCE = 4.0  # s out of sight before a lost target is replaced
HIDDEN_SHARE = 0.01  # of frames show no target, as when something passes in front
NEW_SCENERY_SHARE = 0.2  # of frames; what misleads the eye tends to stay a while
LAST_SHARE = 0.06  # of targets have none after them, which trains stopping
LAID_OUT_SHARE = 0.3  # of flights have the next targets in sight


class PracticeFlight(ABC):
    """One vehicle, which keeps its targets in its own level frame."""

    targets: list[Shown]  # the current one first

    def __init__(self, rng: Generator, recipe: Recipe, fleet: Fleet) -> None:
        self._rng, self._shape, self._layout = rng, recipe.target_shape, load_rules(recipe.task_file).layout
        self._vehicle = PracticeVehicle(rng, recipe, fleet)
        self._in_sight = recipe.next_in_sight if rng.random() < LAID_OUT_SHARE else 0
        self._scenery: Pixels | None = None
        self._restart()
        self._blank_for = rng.uniform(0, 6) if rng.random() < 0.05 else 0.0

    @property
    def has_target(self) -> bool:
        return self._blank_for <= 0

    def picture(self, painter: FramePainter) -> Pixels:
        hidden = not self.has_target or self._rng.random() < HIDDEN_SHARE
        if self._scenery is None or self._rng.random() < NEW_SCENERY_SHARE:
            self._scenery = painter.scenery(self._rng)
        return painter.frame(self._rng, [] if hidden else self.targets, self._scenery)

    def fly(self, command: Floats, dt: float) -> None:
        moved = self._vehicle.fly(command, dt)
        if not self.has_target:
            self._blank_for -= dt
            return
        for target in self.targets:
            target.offset = (target.offset - moved[:3]) @ yaw_rotation(moved[3])
            target.facing -= moved[3]
        outcome = self._judge(dt, moved[3])
        if outcome is Outcome.PASSED and not self._is_last:
            self._show(self.targets[1:] or [self._after(self.targets[0])])
        elif outcome is not Outcome.PENDING:
            self._blank_for = self._rng.uniform(3, 9) if outcome is Outcome.PASSED else 0.0
            self._restart()

    @abstractmethod
    def _judge(self, dt: float, turned: float) -> Outcome: ...

    @abstractmethod
    def _begin_judging(self) -> None: ...

    def _restart(self) -> None:
        rng = self._rng
        offset = draw_start(rng, np.zeros(3), corner=rng.random() < 0.2).to_local(np.zeros(3))
        # Some start nearer or further, so that even short episodes at high frame rates hold turns.
        if rng.random() < 0.25:
            offset = rng.uniform(0.4, 0.9) * np.array([1, rng.normal(0, 0.1), rng.normal(0, 0.08)])
        elif rng.random() < 0.15 and not self._in_sight:
            offset = offset * 1.35
        self._show([Shown.random(rng, offset, math.atan2(offset[1], offset[0]), self._shape)])

    def _after(self, target: Shown) -> Shown:
        rng, layout = self._rng, self._layout
        if self._in_sight:
            heading, stop = target.facing, target.offset - layout.stop_distance * yaw_rotation(target.facing)[:, 0]
        else:
            heading, stop = self._passing_heading(target), np.zeros(3)
        heading += target.turn * layout.angle + rng.normal(0, 0.1)
        direction = np.array([math.cos(heading), math.sin(heading), rng.uniform(-1.5, 1.5) * MAX_NEXT_SLOPE])
        return Shown.random(rng, stop + rng.uniform(*layout.distances) * direction, heading, self._shape)

    def _passing_heading(self, target: Shown) -> float:
        return 0.0

    def _show(self, targets: list[Shown]) -> None:
        while len(targets) <= self._in_sight:
            targets.append(self._after(targets[-1]))
        self.targets, self._is_last = targets, not self._in_sight and self._rng.random() < LAST_SHARE
        self._begin_judging()


class PracticeHike(PracticeFlight):
    """The built-in task, judged loosely: a turn may have to run on, as it does after a late arrival."""

    def _begin_judging(self) -> None:
        extra = EXTRA_TURN if self._is_last else max(0.0, self._rng.uniform(-EXTRA_TURN, EXTRA_TURN))
        self._unseen_for, self._pass_angle = 0.0, TURN_ANGLE + extra

    def _judge(self, dt: float, turned: float) -> Outcome:
        target = self.targets[0]
        self._unseen_for = 0.0 if shows_in_frame(target.offset) else self._unseen_for + dt
        distance = math.hypot(*target.offset)
        if distance < ARRIVAL_DISTANCES[1] + 0.15 and -target.turn * self._passing_heading(target) > self._pass_angle:
            return Outcome.PASSED
        if distance < TOO_CLOSE:
            return Outcome.TOO_CLOSE
        return Outcome.LOST_TARGET if self._unseen_for > PATIENCE else Outcome.PENDING

    def _passing_heading(self, target: Shown) -> float:
        return math.atan2(target.offset[1], target.offset[0])


class JudgedFlight(PracticeFlight):
    """A user's own task. Its judge is asked once a frame."""

    def __init__(self, rng: Generator, recipe: Recipe, fleet: Fleet) -> None:
        self._rules, self._heading = load_rules(recipe.task_file), 0.0
        super().__init__(rng, recipe, fleet)

    def _begin_judging(self) -> None:
        self._referee, self._time = self._rules.judge(self.targets[0].turn), 0.0

    def _judge(self, dt: float, turned: float) -> Outcome:
        self._time, self._heading = self._time + dt, wrap_angle(self._heading + turned)
        target, (forward, left, _, yaw_rate) = self.targets[0], self._vehicle.velocity.tolist()
        along, beside, above = (-target.offset @ yaw_rotation(target.facing)).tolist()
        seen, speed = POLICY_CAMERA.sees(*target.offset), math.hypot(forward, left)
        distance, position = math.hypot(along, beside, above), (along, beside, above)
        now = Situation(self._time, distance, speed, seen, self._heading, yaw_rate, False, position)
        return verdict(self._referee, now)


def practice_flights(rng: Generator, recipe: Recipe, fleet: Fleet) -> list[PracticeFlight]:
    kind = JudgedFlight if recipe.task_file else PracticeHike
    return [kind(rng, recipe, fleet) for _ in range(recipe.episodes_per_round)]


def expert_labels(flights: list[PracticeFlight], rules: Rules = BALLS) -> Floats:
    offsets, turns = [flight.targets[0].offset for flight in flights], [flight.targets[0].turn for flight in flights]
    if rules is BALLS:
        commands = expert_commands(np.stack(offsets), turns)
    else:
        commands = np.array([rules.expert(offset, turn) for offset, turn in zip(offsets, turns, strict=True)], float)
    return commands * np.array([[flight.has_target] for flight in flights])
