"""Jobs on a Ray cluster. Every node needs this liqnav, and the same files at the same paths."""

import contextlib
import itertools
import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import ray

from liqnav import __version__
from liqnav_core.errors import InputError

CONNECT_SECONDS = 5


def run_on_ray(
    address: str, job: Callable[[Any], Any], items: Sequence[Any], retries: int, queued_per_core: int
) -> Iterator[tuple[int, Any]]:
    _connect(address)
    task, shared = ray.remote(num_cpus=1, max_retries=retries)(_work), ray.put(job)
    queue, running = enumerate(items), dict[Any, int]()
    try:
        while True:
            room = queued_per_core * max(1, int(ray.cluster_resources().get("CPU", 1))) - len(running)
            for index, item in itertools.islice(queue, max(room, 0)):
                running[task.remote(shared, item, os.getcwd(), __version__)] = index
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            yield running.pop(done), _result(done)
    finally:
        for unwanted in running:
            ray.cancel(unwanted, force=True)
        ray.shutdown()  # now, since it prints the messages that it held back, and at exit they would follow the result


def _work(job: Callable[[Any], Any], item: Any, folder: str, version: str) -> Any:
    if version != __version__:
        raise InputError(f"a Ray node has liqnav {__version__}, and this machine has {version}")
    with contextlib.suppress(OSError):  # built-in scenes need no shared folder
        os.chdir(folder)
    return job(item)


def _result(done: Any) -> Any:
    try:
        return ray.get(done)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise InputError(f"on a Ray node: {error.cause}") from error
        raise
    except ray.exceptions.RayError as error:
        raise InputError(f"the Ray cluster lost a job again and again: {str(error).splitlines()[0]}") from error


def _connect(address: str) -> None:
    try:
        if address != "auto":
            # Ray itself would go on trying a wrong address for many minutes.
            parts = urlsplit(f"//{address}")
            if not parts.hostname or not parts.port:
                raise ValueError("an address is HOST:PORT, or auto")
            socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"--ray {address}: cannot join a cluster there: {error}") from error
