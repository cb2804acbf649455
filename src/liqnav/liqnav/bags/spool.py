"""Writes a bag in the background, so that a slow disk never holds up the taking of messages."""

import os
import threading
from collections.abc import Callable

from liqnav.bags.topic import Topic
from liqnav.bags.writer import BagWriter

FLUSH_INTERVAL = 0.2  # s; about the most that a kill loses
SYNC_INTERVAL = 1.0  # s
MAX_WAITING_BYTES = 256 << 20


class Spool:
    def __init__(self, writer: BagWriter) -> None:
        self.taken = self.dropped = 0
        self._writer = writer
        self._descriptor = os.open(writer.file, os.O_RDONLY)
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._topics: list[Topic] = []
        self._messages: list[tuple[Topic, int, bytes]] = []
        self._waiting_bytes = 0
        self._error: Exception | None = None
        # Syncing can take seconds, so it has a thread of its own.
        self._threads = [self._repeat(self._flush, FLUSH_INTERVAL), self._repeat(self._sync, SYNC_INTERVAL)]

    def add_topic(self, topic: Topic) -> None:
        with self._lock:
            self._topics.append(topic)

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
        if isinstance(self._error, OSError) and self._error.filename is None:
            self._error.filename = str(self._writer.file)
        if self._error:
            raise self._error

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self.check()
        self._flush()
        self._writer.close()
        self._sync()
        os.close(self._descriptor)  # last, since closing any descriptor gives up SQLite's locks

    def _flush(self) -> None:
        with self._lock:
            topics, messages = self._topics, self._messages
            self._topics, self._messages, self._waiting_bytes = [], [], 0
        for topic in topics:
            self._writer.add_topic(topic)
        for message in messages:
            self._writer.write(*message)
        if topics or messages:
            self._writer.flush()

    def _sync(self) -> None:
        os.fsync(self._descriptor)

    def _repeat(self, work: Callable[[], None], interval: float) -> threading.Thread:
        def loop() -> None:
            try:
                while not self._closing.wait(interval):
                    work()
            except Exception as error:
                self._error = error

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        return thread
