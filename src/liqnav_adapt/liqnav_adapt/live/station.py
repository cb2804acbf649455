"""Keeps a link on a thread of its own, so that nothing else can stall the reading of telemetry."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from liqnav_adapt.link.client import Link, LinkLostError
from liqnav_adapt.live.recorder import Recorder

SILENCE = 1.0  # s without a status, which a device sends five times a second

T = TypeVar("T")


class Station:
    def __init__(self, link: Link) -> None:
        self.link, self.recorder = link, Recorder()
        self.fault: Exception | None = None  # what ended the thread
        link.on_block = self.recorder.add
        self._jobs: queue.SimpleQueue[tuple[Callable[[Link], Any], Future[Any]]] = queue.SimpleQueue()
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="link", daemon=True)
        self._thread.start()

    @property
    def connected(self) -> bool:
        return self.link.port.now() - self.link.heard_at < SILENCE

    def call(self, job: Callable[[Link], T]) -> T:
        """Runs `job` on the link's thread, after the jobs before it, and waits for its result."""
        future: Future[T] = Future()
        self._jobs.put((job, future))
        finished = threading.Event()
        future.add_done_callback(lambda _: finished.set())
        while not finished.wait(0.1):
            if not self._thread.is_alive():
                raise self.fault or LinkLostError("the link is closed")
        return future.result()

    def close(self) -> None:
        """The device stops exploring by itself, once it is no longer asked to."""
        self._closing = True
        self._thread.join(SILENCE)

    def _serve(self) -> None:
        try:
            while not self._closing:
                self.link.poll()
                if not self._jobs.empty():
                    self._run(*self._jobs.get())
        except Exception as error:
            self.fault = error

    def _run(self, job: Callable[[Link], T], future: "Future[T]") -> None:
        try:
            future.set_result(job(self.link))
        except Exception as error:
            future.set_exception(error)
