"""Follows the adaptation node's status during a flight."""

import time
from typing import Any

from liqnav_adapt.settings import AdapterSettings

PATIENCE = 30.0  # s of one obstacle after the hike, such as a crashed vehicle or a line that is too noisy


class AdaptationWatch:
    def __init__(self, settings: AdapterSettings) -> None:
        self.settings = settings
        self.status: dict[str, Any] = {}
        self.swaps_in_hike = 0
        self._active, self._unhindered_at = "PID", time.monotonic()

    def note(self, status: dict[str, Any], hiking: bool) -> str:
        """Returns a few words for a progress bar."""
        active = status["active_graph"] or self._active
        self.swaps_in_hike += hiking and active != self._active
        self.status, self._active = status, active
        if hiking or not status["obstacle"]:
            self._unhindered_at = time.monotonic()
        return (
            f"{status['steps_done']}/{status['steps']} steps, {active} flies, {status['obstacle'] or status['state']}"
        )

    @property
    def over(self) -> bool:
        return bool(self.status) and (
            self.status["state"] == "done" or time.monotonic() - self._unhindered_at > PATIENCE
        )
