"""Runs a policy over a stream of stamped observations, keeping its state and δt."""

from typing import Any

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.geometry import Command, Floats
from liqnav_core.observation import DT, IMAGE, PLACE, Observation
from liqnav_policy.interface import Action, BasePolicy

MAX_GAP = 3.0  # s; after a longer gap the state describes some other flight
TRAINED_TARGET_SIZE = 0.2  # m across


def command_scales(target_size: float, velocity_scale: float, inputs: tuple[str, ...] = ()) -> Floats:
    """What each of the policy's four outputs is multiplied by."""
    scales = velocity_scale * np.array([target_size / TRAINED_TARGET_SIZE] * 3 + [1.0])
    if (scales != 1).any() and (metric := [name for name in inputs if name not in (IMAGE, DT, PLACE)]):
        raise InputError(f"target_size and velocity_scale are for flight by sight alone, and cannot scale {metric[0]}")
    return scales


class Pilot:
    """A larger target makes the whole flight larger, and `velocity_scale` faster. The pictures stay the same."""

    def __init__(
        self, policy: BasePolicy, target_size: float = TRAINED_TARGET_SIZE, velocity_scale: float = 1.0
    ) -> None:
        self.policy, self._pace = policy, velocity_scale
        self._scales = command_scales(target_size, velocity_scale, policy.inputs)
        self._stamp_ns: int | None = None
        self._state: Any = None
        self.state_before: Any = None
        self.dt, self.action = 0.0, Action(np.zeros(4))

    def resume(self, state: Floats, dt: float, stamp_ns: int) -> None:
        """Take up a recorded flight: the frame with this stamp was met with this state and δt."""
        if len(state) != (size := self.policy.initial_state().size):
            raise InputError(f"a policy status is damaged: its state is not {size} numbers long")
        self._state = self.state_before = np.array(state, np.float32)[None]
        self._stamp_ns, self.dt = stamp_ns, dt

    def forget(self) -> None:
        """The next frame starts afresh."""
        self._stamp_ns = None

    def command(self, observation: Observation, stamp_ns: int) -> Command:
        """Time that jumps back, or far ahead, starts afresh. A repeated stamp takes the same step again."""
        if self._stamp_ns is None or not 0 <= stamp_ns - self._stamp_ns <= MAX_GAP * 1e9:
            self.state_before, self.dt = self.policy.initial_state(), 0.0
        elif stamp_ns != self._stamp_ns:
            self.state_before, self.dt = self._state, (stamp_ns - self._stamp_ns) / 1e9
        self._stamp_ns = None  # until the step has been taken
        timed = observation | {DT: np.array([self._pace * self.dt], np.float32)}
        self.action = self.policy.step(timed, self.state_before)
        command, self._state = self.action[:2]
        if not (isinstance(self._state, np.ndarray) and not np.isfinite(self._state).all()):  # NaN would stay for ever
            self._stamp_ns = stamp_ns
        return Command(*(command * self._scales).tolist())
