"""One row of the report, and timing that is fair to both sides of it."""

import math
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import numpy as np

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    value: float
    unit: str
    baseline: float | None = None
    baseline_label: str = ""

    @property
    def ratio(self) -> float | None:
        """How many times faster than the baseline, or for a rate how many times higher."""
        if self.baseline is None or self.unit in ("dB", "%"):
            return None
        return self.baseline / self.value if self.unit in ("ms", "s") else self.value / self.baseline

    def as_data(self) -> dict[str, Any]:
        return asdict(self) | {"ratio": self.ratio}

    def as_row(self) -> dict[str, str]:
        return {
            "Figure": self.label,
            "Ours": self._quantity(self.value),
            "Baseline": "" if self.baseline is None else f"{self._quantity(self.baseline)}: {self.baseline_label}",
            "Ratio": "" if self.ratio is None else f"{self.ratio:.3g}×",
        }

    def _quantity(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


def psnr(picture: np.ndarray, truth: np.ndarray) -> float:
    return 10 * math.log10(255**2 / max(float(np.mean((picture - truth.astype(float)) ** 2)), 1e-5))


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(rounds: int, measures: Mapping[Name, Callable[[], float]]) -> dict[Name, float]:
    """Each one's median. Taking turns lets a busy machine slow all alike."""
    results = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in measures}


def timed_in_turns(rounds: int, works: Mapping[Name, Callable[[], object]], per: int = 1) -> dict[Name, float]:
    """Milliseconds for each of `per` items, after one untimed round."""
    for work in works.values():
        work()
    return in_turns(rounds, {name: timer(work, per) for name, work in works.items()})


def timer(work: Callable[[], object], per: int = 1) -> Callable[[], float]:
    return lambda: 1e3 * seconds(work) / per
