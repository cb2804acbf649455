"""Whether a sensor's messages come often and evenly enough, with stamps that the nodes can use."""

import statistics
from typing import NamedTuple

import numpy as np

from liqnav_policy.preflight.finding import Finding
from liqnav_policy.readings import OLDEST_NS
from liqnav_policy.settings import GuardSettings

AHEAD = 0.05  # s that a stamp may lie in the future
STUTTERS = 0.1  # the share of gaps that may outlast the guard's time-out


class Arrival(NamedTuple):
    at: float  # s, on the clock that stamps should be on
    stamp: float


def check_stamps(name: str, arrivals: list[Arrival], guard: GuardSettings) -> Finding:
    name, stamps = f"{name} stamps", [each.stamp for each in arrivals]
    age = statistics.median(each.at - each.stamp for each in arrivals)
    if not any(stamps):
        return Finding(name, "there are none", "have its driver stamp each message when it is measured")
    if age < -AHEAD or age > min(guard.max_delay, OLDEST_NS / 1e9):
        remedy = "have its driver stamp by this computer's clock, and not its own or a simulator's"
        return Finding(
            name,
            f"{abs(age):.3g} s {'old' if age > 0 else 'in the future'} on arrival",
            f"{remedy}; shorten its queue" if 0 < age < 5 else remedy,
        )
    if (np.diff(stamps) <= 0).any():
        return Finding(
            name, "they repeat or go back", "leave one publisher on the topic, which stamps each message afresh"
        )
    return Finding(name, f"{age * 1000:.0f} ms old on arrival")


def check_rate(name: str, times: list[float], least: float, guard: GuardSettings, remedy: str) -> Finding:
    name, gaps = f"{name} rate", np.diff(times)
    if not len(gaps):
        return Finding(name, "only one message came", remedy)
    detail, timeout = (
        f"{1 / gaps.mean():.1f} Hz",
        max(guard.timeout_periods * float(np.median(gaps)), guard.min_timeout),
    )
    if 1 / gaps.mean() < least:
        return Finding(name, f"{detail}, and it needs {least:g}", remedy)
    if (gaps > timeout).mean() > STUTTERS:
        return Finding(
            name, f"{detail}, with gaps of up to {gaps.max():.2f} s, in which the vehicle would hover", remedy
        )
    return Finding(name, detail)
