"""Turns the first Ctrl-C or SIGTERM into one KeyboardInterrupt that is sure to arrive."""

import signal
import sys

RETRY_AFTER = 0.01  # s


class Interrupts:
    def __init__(self) -> None:
        self.seen = False
        sys.unraisablehook = self._retry_if_lost
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        if not self.seen:  # a second Ctrl-C must not cut the clean-up short
            self.seen = True
            raise KeyboardInterrupt

    def _retry_if_lost(self, lost: "sys.UnraisableHookArgs") -> None:
        """Python discards what is raised in a fork hook, a finaliser or a weak reference's callback."""
        if lost.exc_type is KeyboardInterrupt:
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, RETRY_AFTER)
        else:
            sys.__unraisablehook__(lost)
