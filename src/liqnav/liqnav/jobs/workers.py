"""Runs independent jobs on this machine's cores, or on a Ray cluster. A job whose worker dies is run again.

A job's result must follow from its item alone. The number of workers, and which of them die, then change nothing.
The pool is the standard library's: joblib's cannot fork to share a loaded scene, and gives up when a worker dies.
"""

import contextlib
import importlib.util
import itertools
import logging
import multiprocessing
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from liqnav_core.errors import InputError
from liqnav_core.remote import serve_parent

RETRIES = 3
QUEUED_PER_WORKER = 2  # results wait in memory, so few jobs are out at once

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_JOB: list[Callable[[Any], Any]] = []  # in a worker, which is handed it once

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workers:
    count: int | None = None  # None is one for each core
    ray: str | None = None  # a cluster's address

    def shares_out(self, jobs: int) -> bool:
        """Whether so many jobs would leave this process."""
        return bool(self.ray) or min(self.count or cores(), cores(), jobs) > 1

    def run(
        self, job: Callable[[ItemT], ResultT], items: Sequence[ItemT], fork: bool = False
    ) -> Iterator[tuple[int, ResultT]]:
        """Each item's index and result, as they finish.

        Forked workers share the scenes that this process has loaded. torch and CUDA do not survive a fork.
        """
        if self.ray:
            if importlib.util.find_spec("ray") is None:
                raise InputError('--ray needs Ray; in a checkout, run `make setup` or `pip install ".[cluster]"`')
            from liqnav.jobs.ray_workers import run_on_ray

            return run_on_ray(self.ray, job, items, RETRIES, QUEUED_PER_WORKER) if items else iter(())
        count = min(self.count or cores(), cores(), len(items))
        if count <= 1:
            return enumerate(map(job, items))
        return _run_on_cores(job, dict(enumerate(items)), count, "fork" if fork else "spawn")


def ahead(job: Callable[[ItemT], ResultT], items: Sequence[ItemT]) -> Generator[ResultT, None, None]:
    """The results in order, from one forked worker that keeps a little ahead of their reader."""
    with contextlib.closing(_run_on_cores(job, dict(enumerate(items)), 1, "fork")) as results:
        for _, result in results:
            yield result


def cores() -> int:
    return len(os.sched_getaffinity(0))


def _run_on_cores(
    job: Callable[[ItemT], ResultT], waiting: dict[int, ItemT], count: int, start: str
) -> Generator[tuple[int, ResultT], None, None]:
    fruitless = 0
    cv2.setNumThreads(0)  # its pool would not survive a fork, and gains nothing on pictures this small
    while waiting:
        others = set(multiprocessing.active_children())
        pool = ProcessPoolExecutor(count, multiprocessing.get_context(start), _serve_parent, (job,))
        queue, running = iter(list(waiting)), dict[Future[Any], int]()
        try:
            while waiting:
                for index in itertools.islice(queue, QUEUED_PER_WORKER * count - len(running)):
                    running[pool.submit(_do, waiting[index])] = index
                for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=running.__getitem__):
                    result, index, fruitless = future.result(), running.pop(future), 0
                    del waiting[index]
                    yield index, result
        except BrokenProcessPool as error:
            if (fruitless := fruitless + 1) > RETRIES:
                raise InputError("the workers keep dying; if memory is short, give a smaller --workers") from error
            logger.warning("a worker died; its work will be done again")
        finally:
            if waiting:  # or shutting down would wait for jobs that nobody wants
                for process in set(multiprocessing.active_children()) - others:
                    process.kill()
            pool.shutdown(cancel_futures=True)


def _do(item: Any) -> Any:
    return _JOB[0](item)


def _serve_parent(job: Callable[[Any], Any]) -> None:
    _JOB.append(job)
    threadpool_limits(1)  # each has a core
    serve_parent()
