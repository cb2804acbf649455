"""When a policy's `arrived` and `lost` amount to saying so."""

from liqnav_core.observation import ARRIVED, LOST
from liqnav_policy.interface import Action

LOOKING_TIME = 15.0  # s for which it may be lost, which is two full turns
RECOVERY = 0.5  # of a second's doubt is taken back by each second without


class Claims:
    def __init__(self) -> None:
        self._doubted = 0.0

    @property
    def is_looking_around(self) -> bool:
        return self._doubted > 1.0

    def note(self, action: Action, dt: float) -> str:
        """ARRIVED, LOST, or nothing."""
        is_lost = (action.lost or 0) > 0.5
        self._doubted = max(self._doubted + (dt if is_lost else -RECOVERY * dt), 0)
        if self._doubted >= LOOKING_TIME:
            return LOST
        return ARRIVED if (action.arrived or 0) > 0.5 and not is_lost else ""
