"""Runs a policy over a stream of stamped images, keeping its state and δt."""

import numpy as np

from liqnav_core.geometry import Command, Floats, Pixels
from liqnav_policy.policy_file import Policy

MAX_GAP = 3.0  # s; after a longer gap the state describes some other flight
TRAINED_TARGET_SIZE = 0.2  # m across


def command_scales(target_size: float, velocity_scale: float) -> Floats:
    """What each of the policy's four outputs is multiplied by."""
    return velocity_scale * np.array([target_size / TRAINED_TARGET_SIZE] * 3 + [1.0])


class Pilot:
    """A larger target makes the whole flight larger, and `velocity_scale` faster. The pictures stay the same."""

    def __init__(self, policy: Policy, target_size: float = TRAINED_TARGET_SIZE, velocity_scale: float = 1.0) -> None:
        self.policy, self._pace = policy, velocity_scale
        self._scales = command_scales(target_size, velocity_scale)
        self.reset()

    def reset(self) -> None:
        self._state = self.state_before = self.policy.initial_state()
        self._stamp_ns: int | None = None
        self.dt = 0.0

    def resume(self, state: Floats, dt: float, stamp_ns: int) -> None:
        """Take up a recorded flight: the image with this stamp was met with this state and δt."""
        self._state = self.state_before = np.array(state, np.float32).reshape(1, self.policy.state_size)
        self._stamp_ns, self.dt = stamp_ns, dt

    def command(self, image: Pixels, stamp_ns: int) -> Command:
        """Time that jumps back, or far ahead, starts afresh. A repeated stamp takes the same step again."""
        if self._stamp_ns is None or not 0 <= stamp_ns - self._stamp_ns <= MAX_GAP * 1e9:
            self.reset()
        elif stamp_ns != self._stamp_ns:
            self.state_before, self.dt = self._state, (stamp_ns - self._stamp_ns) / 1e9
        self._stamp_ns = stamp_ns
        command, self._state = self.policy.step(image, self._pace * self.dt, self.state_before)
        if not np.isfinite(self._state).all():
            self.reset()  # NaN would stay in the state for ever
        return Command(*(command * self._scales).tolist())
