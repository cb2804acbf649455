"""Frames a second on each schedule of cloning, in turns. Useful ones are not repeats from overlapping windows.

python benchmarks/cloning_speed.py DATASET [--rounds 3] [--threads 1]
"""

import argparse
import itertools
import statistics
import time
from pathlib import Path

from liqnav.dataset import Dataset
from liqnav.training.cloning.lessons import Lessons, frames_in
from liqnav.training.cloning.run import Cloning
from liqnav.training.memory import keep_freed_memory
from liqnav_core.settings import override
from liqnav_policy.paper_models import MODELS

QUICK_FRAMES, PAPER_BATCH = 1500, 8  # a round's; the paper's batch is worked through a window at a time anyway


def frames_a_second(cloning: Cloning, steps: int) -> float:
    """Without validation."""
    batches, began = [cloning.schedule.batch(step) for step in range(steps)], time.perf_counter()
    for batch in batches:
        cloning.learn(batch, 0.1, 0)
    return frames_in([*itertools.chain(*batches)]) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="from `liqnav collect`")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    keep_freed_memory()
    lessons, model = Lessons.end_to_end(Dataset(options.data)), override(MODELS["liquid"], {"batch": PAPER_BATCH})
    paper, quick = (Cloning(lessons, model, 0, "cpu", options.threads, frames) for frames in (None, QUICK_FRAMES))
    windows = lessons.split(model)[0]
    repeats = frames_in(windows) / sum(lessons.episodes[number].frames for number in {w.episode for w in windows})
    # The first round decodes the frames, which a training does only once.
    rounds = [
        (frames_a_second(paper, 1), frames_a_second(quick, quick.schedule.steps)) for _ in range(options.rounds + 1)
    ]
    slow, fast = map(statistics.median, zip(*rounds[1:], strict=True))
    print(f"paper: {slow:.0f} frames a second, of which {slow / repeats:.0f} are useful")
    print(
        f"quick: {fast:.0f}, which is {fast / slow:.1f} times as many, and {fast * repeats / slow:.1f} times the useful"
    )


if __name__ == "__main__":
    main()
