"""Writes a bag in the background, so that a slow disk never holds up the taking of messages."""

import os
import sqlite3
import threading
from collections.abc import Callable

from liqnav.bags.topic import Topic
from liqnav.bags.writer import BagWriter
from liqnav_core.errors import InputError

FLUSH_INTERVAL = 0.2  # s; about the most that a kill loses
SYNC_INTERVAL = 1.0  # s
MAX_WAITING_BYTES = 256 << 20


class Spool:
    def __init__(self, writer: BagWriter) -> None:
        self.taken = self.dropped = 0
        self._writer = writer
        self._descriptor = os.open(writer.file, os.O_RDONLY)
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._messages: list[tuple[Topic, int, bytes]] = []
        self._waiting_bytes = 0
        self._error: Exception | None = None
        # Syncing can take seconds, so it has a thread of its own.
        self._threads = [self._repeat(self._flush, FLUSH_INTERVAL), self._repeat(self._sync, SYNC_INTERVAL)]

    def put(self, topic: Topic, time_ns: int, data: bytes) -> None:
        with self._lock:
            if self._waiting_bytes >= MAX_WAITING_BYTES:
                self.dropped += 1
                return
            self._messages.append((topic, time_ns, data))
            self._waiting_bytes += len(data)
            self.taken += 1

    def check(self) -> None:
        """Raise what stopped the writing, such as a full disk."""
        if isinstance(self._error, OSError | sqlite3.Error):
            raise InputError(f"{self._writer.file}: the recording stopped: {self._error}") from self._error
        if self._error:
            raise self._error

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        for work in (self._flush, self._writer.close, self._sync):
            self._attempt(work)
        os.close(self._descriptor)  # last, since closing any descriptor gives up SQLite's locks
        self.check()

    def _flush(self) -> None:
        with self._lock:
            messages, self._messages, self._waiting_bytes = self._messages, [], 0
        for message in messages:
            self._writer.write(*message)
        if messages:
            self._writer.flush()

    def _sync(self) -> None:
        os.fsync(self._descriptor)

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            if not self._error:
                work()
        except Exception as error:
            self._error = error

    def _repeat(self, work: Callable[[], None], interval: float) -> threading.Thread:
        def loop() -> None:
            while not self._closing.wait(interval):
                self._attempt(work)

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        return thread
