"""Uploads over a bad line, in simulated time:  python benchmarks/link_faults.py [--uploads 1000]"""

import argparse
import json
import math
from typing import Any

import numpy as np

from liqnav_adapt.graph import Graph
from liqnav_adapt.link.client import Link, LinkLostError
from liqnav_core.gap import RATE_LOOP_HZ
from liqnav_core.progress import progress_bar
from liqnav_firmware.uart import Noise
from rigs import KEY, Bench, random_graph

ARCHITECTURES = ((13, 32, 32, 4), (27, 32, 32, 4), (13, 8, 4), (13, 50, 50, 4))
MISHAPS = ("unplug", "restart the device", "restart the ground")
TRIAL_EVERY = 3  # so that uploads meet confirmed graphs, and graphs still on trial
MISHAPS_PER_SECOND, LONGEST_UNPLUGGING = 0.6, 8.0


class GroundRestartError(Exception):
    pass


class FaultyBench(Bench):
    """After every tick in which the active graph changes, it compares the slot with the file, byte for byte."""

    def __init__(self, loss: float, mishaps: bool, seed: int) -> None:
        super().__init__()
        self.offered: Graph | None = None
        self.were_active: dict[int, bytes] = {}  # a revert may bring one back
        self.counts = dict.fromkeys(("wrong graphs", "swaps", *MISHAPS), 0)
        self.uart.noise, self._rng = Noise(loss, seed), np.random.default_rng(seed)
        self._mishaps, self._plugged_at, self._active = mishaps, -math.inf, 0
        self.device.restart(self._rng.bytes(16))

    def tick(self) -> None:
        unplugged = self.port.now() < self._plugged_at
        if unplugged:
            self.wire.up.clear()
        super().tick()
        if unplugged:
            self.wire.down.clear()
        if (active := self.device.active_version) not in (0, self._active):
            self.counts["swaps"] += 1
            if self.offered and active == self.offered.version:
                self.were_active[active] = self.offered.file
            self.counts["wrong graphs"] += not self.device.holds(self.were_active.get(active, b"never offered"))
        self._active = active
        if self._mishaps and not unplugged and self._rng.random() < MISHAPS_PER_SECOND / RATE_LOOP_HZ:
            self._suffer(MISHAPS[self._rng.integers(len(MISHAPS))])

    def _suffer(self, mishap: str) -> None:
        self.counts[mishap] += 1
        if mishap == "unplug":
            self._plugged_at = self.port.now() + LONGEST_UNPLUGGING * self._rng.random() ** 3
        elif mishap == "restart the device":
            self.device.restart(self._rng.bytes(16))
        else:
            del self.wire.up[self._rng.integers(len(self.wire.up) + 1) :]  # in the middle of a frame
            raise GroundRestartError


def measure(uploads: int, loss: float, mishaps: bool, seed: int = 0) -> dict[str, Any]:
    """A push that gives up is started again, as a user would."""
    bench, gave_up, false_reports = FaultyBench(loss, mishaps, seed), 0, 0
    seconds: list[float] = []
    with progress_bar("uploading", uploads, "graph") as bar:
        while len(seconds) < uploads:
            graph = random_graph(seed + len(seconds), ARCHITECTURES[len(seconds) % len(ARCHITECTURES)])
            bench.offered = graph
            try:
                upload = bench.link.push(graph)
                seconds.append(upload.seconds)
                false_reports += graph.version not in bench.were_active
                bar.update()
                if len(seconds) % TRIAL_EVERY == 0:
                    bench.link.await_trial(upload)
            except LinkLostError:
                gave_up += 1
            except GroundRestartError:
                bench.link = Link(bench.port, KEY)
    times = {"median s": round(float(np.median(seconds)), 2), "longest s": round(max(seconds), 2)}
    return {"finished": len(seconds), "gave up": gave_up, "false reports": false_reports} | bench.counts | times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uploads", type=int, default=1000)
    count = parser.parse_args().uploads
    for name, case in {
        "1 byte in 1,000": (count, 0.001, False),
        "1 byte in 1,000, and mishaps": (count, 0.001, True),
        "1 byte in 100": (count // 10, 0.01, False),
    }.items():
        print(name, json.dumps(measure(*case)), flush=True)
