"""What a flight controller reports, and the transitions that can be trusted in it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liqnav_adapt.flight import Flight
from liqnav_adapt.learn.experience import Trajectory
from liqnav_adapt.loop import Observer, tracking_reward
from liqnav_adapt.plant import MAX_RATE
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

SETTLE_TICKS = 100  # after a gap, the observation's smoothed values need this long to be right again


class Telemetry(NamedTuple):
    """One row a tick: what was sensed, and the action that was then applied. Ticks may be missing."""

    ticks: NDArray[np.integer]  # [n]
    setpoints: Floats  # [n, 3], °/s
    gyro: Floats  # [n, 3], °/s
    actions: Floats  # [n, rotors], with exploration noise
    throttle: Floats  # [n]

    @classmethod
    def of_flight(cls, flight: Flight, throttle: float) -> "Telemetry":
        ticks = np.arange(len(flight.gyro))
        return cls(
            ticks, flight.setpoints[:, 0], flight.gyro[:, 0], flight.actions[:, 0], np.full(len(ticks), throttle)
        )

    def check(self, rotors: int) -> None:
        count = len(self.ticks)
        for name, shape, low, high in (
            ("setpoints", (count, 3), -MAX_RATE, MAX_RATE),
            ("gyro", (count, 3), -MAX_RATE, MAX_RATE),
            ("actions", (count, rotors), -1, 1),
            ("throttle", (count,), 0, 1),
        ):
            values = getattr(self, name)
            if values.shape != shape:
                raise InputError(f"telemetry: {name} has shape {values.shape}, not {shape}")
            wrong = ~((values >= low) & (values <= high))
            if wrong.any():
                tick = self.ticks[np.nonzero(wrong)[0][0]]
                raise InputError(f"telemetry: {name} is {values[wrong][0]:g} at tick {tick}, not {low:g} to {high:g}")

    def stretches(self) -> list["Telemetry"]:
        """The runs of consecutive ticks."""
        cuts = np.flatnonzero(np.diff(self.ticks) != 1) + 1
        return [Telemetry(*columns) for columns in zip(*(np.split(values, cuts) for values in self), strict=True)]

    def trajectory(self) -> Trajectory:
        """Of one stretch, less its first `SETTLE_TICKS`."""
        setpoints, gyro, actions = self.setpoints[:, None], self.gyro[:, None], self.actions[:, None]
        observe = Observer(setpoints[0], gyro[0], actions.shape[-1])
        observations = np.array([observe(*row) for row in zip(setpoints[1:], gyro[1:], actions, strict=False)])
        kept = slice(SETTLE_TICKS, None)
        return _unbroken(observations[SETTLE_TICKS - 1 :], actions[kept], (setpoints - gyro)[kept])


def simulated_trajectory(flight: Flight) -> Trajectory:
    """A simulated flight is rewarded by its true rates."""
    return _unbroken(flight.observations, flight.actions, flight.setpoints - flight.rates)


def _unbroken(observations: Floats, actions: Floats, errors: Floats) -> Trajectory:
    rewards = tracking_reward(errors[1:])
    never = np.zeros(rewards.shape, bool)
    return Trajectory(observations, actions[:-1], rewards, never, never)
