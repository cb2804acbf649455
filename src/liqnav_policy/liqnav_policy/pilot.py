"""Runs a policy over a stream of stamped images, keeping its state and δt."""

import numpy as np

from liqnav_core.geometry import Command, Pixels
from liqnav_policy.policy_file import Policy

MAX_GAP = 3.0  # s; after a longer gap the state describes some other flight


class Pilot:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.reset()

    def reset(self) -> None:
        self._state = self._state_before = self.policy.initial_state()
        self._stamp_ns: int | None = None
        self.dt = 0.0

    def command(self, image: Pixels, stamp_ns: int) -> Command:
        """Time that jumps back, or far ahead, starts afresh. A repeated stamp takes the same step again."""
        if self._stamp_ns is None or not 0 <= stamp_ns - self._stamp_ns <= MAX_GAP * 1e9:
            self.reset()
        elif stamp_ns != self._stamp_ns:
            self._state_before, self.dt = self._state, (stamp_ns - self._stamp_ns) / 1e9
        self._stamp_ns = stamp_ns
        command, self._state = self.policy.step(image, self.dt, self._state_before)
        if not np.isfinite(self._state).all():
            self.reset()  # NaN would stay in the state for ever
        return Command(*command.tolist())
